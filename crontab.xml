<?xml version="1.0" encoding="UTF-8"?>
<!-- These threads read the demo site. docs/first-schedule.md shows how to start it. -->
<crontab>
  <thread name="projects">
    <parameter>
      <auto>true</auto>
      <start>0</start>
      <period>60</period>
    </parameter>
    <step name="renewClue">
      <theme>project_list</theme>
    </step>
    <step name="crawl">
      <theme>project_list</theme>
      <dupRatio>80</dupRatio>
    </step>
    <step name="crawl">
      <theme>project</theme>
      <renew>true</renew>
    </step>
    <!-- With no sliceSearchLoc, these two use the local index. docs/search-server.md has the server form. -->
    <step name="uploadResult">
      <theme>project</theme>
    </step>
    <step name="indexHarvest">
      <theme>project</theme>
    </step>
    <step name="export">
      <theme>project</theme>
      <to>results/projects.csv</to>
    </step>
  </thread>

  <thread name="site">
    <parameter>
      <auto>false</auto>
      <cron>30 6 * * mon-fri</cron>
    </parameter>
    <step name="harvest">
      <connection>http://127.0.0.1:8765/;maxDepth=3</connection>
    </step>
    <step name="export">
      <table>Page</table>
      <columns>Url,StatusCode,Title</columns>
      <to>results/pages-{date}.csv</to>
    </step>
  </thread>
</crontab>
