"""Drive the browser. Chromium draws; every byte it loads comes through a Session."""
