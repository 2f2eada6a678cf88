"""crontab.xml as people have it."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.errors import BadInput
from marshal_crawl.schedule.crontab.cron import Cron
from marshal_crawl.schedule.plan import read_plans

CLEAN = """<?xml version="1.0" encoding="UTF-8"?>
<crontab>
  <thread name="招标 board">
    <parameter><auto>true</auto><period>7200</period><minIdle>0.5</minIdle></parameter>
    <step name="crawl">
      <theme>招标列表</theme>
      <scrollWindowRatio>4</scrollWindowRatio>
      <depth>-1</depth>
    </step>
    <step name="harvest">
      <connection>http://127.0.0.1/?a=1&amp;b=2</connection>
    </step>
  </thread>
</crontab>
"""
GB2312 = CLEAN.replace("UTF-8", "GB2312")
SAME = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "GB2312": GB2312.encode("gb2312"),
    "GB2312, damaged first line": GB2312.replace("?xml", "? XML")
    .replace("g=", "g = ")
    .encode("gb2312"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "one line": CLEAN.replace("\n", " "),
    "blank lines first": "\n\n" + CLEAN,
    "letter case": CLEAN.replace("<crontab", "<CronTab")
    .replace("</period", "</PERIOD")
    .replace('name="crawl', 'Name="Crawl')
    .replace("true", "True"),
    "spaces": CLEAN.replace("</", " </ ").replace("name=", "name = "),
    "no-break spaces": CLEAN.replace("  ", "\xa0\u3000"),
    "curly quotes": CLEAN.replace('"招标 board"', "“招标 board”").replace('"crawl"', "”crawl”"),
    "no quotes": CLEAN.replace('"crawl"', "crawl"),
    "bare ampersand": CLEAN.replace("&amp;", "&"),
    "CDATA": CLEAN.replace("http:", "<![CDATA[http:").replace("&amp;b=2", "&b=2]]>"),
    "comments": CLEAN.replace("<depth>", "<!-- run --once <x> --><depth>"),
    "DOCTYPE": CLEAN.replace("<crontab>", '<!DOCTYPE crontab SYSTEM "crontab.dtd"><crontab>'),
    "published spelling": CLEAN.replace("scrollWindowRatio", "scroll1_wratio"),
    "empty element": CLEAN.replace("<depth>", "<width/><depth>"),
}


def read(text):
    return read_plans(Path("crontab.xml"), text if isinstance(text, bytes) else text.encode())


def problems_of(text):
    try:
        return "\n".join(str(each) for plan in read(text) for each in plan.problems)
    except BadInput as error:
        return str(error)


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_it_is_saved_reads_as_a_clean_one(name):
    [plan] = read(SAME[name])
    timing, crawl = plan.thread.timing, plan.steps[0].step.parameters
    assert (plan.name, plan.problems, plan.thread.idle) == ("招标 board", [], (0.5, 0.5))
    assert (timing.auto, timing.period) == (True, 7200)
    assert (crawl.theme, crawl.scroll_window_ratio, crawl.depth) == ("招标列表", 4, -1)
    assert plan.steps[1].understood == [("connection", "http://127.0.0.1/?a=1&b=2")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("7200", "2h", "line 4: period must be a number"),
        ("<auto>", "<cron>@daily</cron><auto>", "line 4: Give period or cron, not both"),
        ("<auto>", "<maxIdle>0.1</maxIdle><auto>", "line 4: maxIdle is less than minIdle"),
        ("depth>", "dept>", "line 8: Unknown parameter 'dept'. Did you mean depth?"),
        ("</depth>", "</depth><depth>2</depth>", "line 8: depth is given twice"),
        ('"crawl"', '"crawel"', "line 5: Unknown step 'crawel'. Did you mean crawl?"),
        ("<theme>招标列表</theme>", "", "line 5: theme is missing"),
        ("</theme>", "", "line 7: <theme> of line 6 is still open here. Close it with </theme>"),
        ("</depth>\n    </step>", "</depth>\n", "line 10: <step> of line 5 is still open"),
        ("</crontab>", "", "<crontab> of line 2 is still open"),
        ("b=2", "b=2;maxdept=1", "line 11: connection: Unknown option 'maxdept'"),
        ("7200", "${NO_SUCH}", "line 4: period: The environment variable NO_SUCH is not set"),
        (' name="招标 board"', "", "line 3: The thread has no name"),
        ("</crontab>", '<thread name="招标 BOARD"/></crontab>', "line 14: The thread of line 3"),
    ],
)
def test_an_error_gives_the_line_and_the_fix(old, new, expected):
    assert expected in problems_of(CLEAN.replace(old, new))


def test_text_in_another_encoding_than_the_one_named_is_refused():
    assert "line 3: This is not in the encoding" in problems_of(CLEAN.encode("gb2312"))


@pytest.mark.parametrize("entity", ['SYSTEM "file:///no/such/file"', '"&a;&a;&a;"'])
def test_entities_are_refused(entity):
    text = CLEAN.replace("<crontab>", f"<!DOCTYPE crontab [<!ENTITY a {entity}>]><crontab>")
    assert "line 2: Entities are not read" in problems_of(text.replace("7200", "&a;"))


def test_a_file_past_the_limit_is_refused():
    assert "MARSHAL_LIMIT_CRONTAB_BYTES" in problems_of(CLEAN + " " * 2**20)


@pytest.mark.parametrize(
    "password", ["hunter2", "a<hunter2", "a<hunter2>b", "a</hunter2>", "a&hunter2;", "hunter2\x01"]
)
@pytest.mark.parametrize(
    "step",
    [
        '<step name="uploadResult"><theme>t</theme><password>{}</password>',
        '<step name="uploadResult"><theme>t</theme><pasword>{}</pasword>',
        '<step name="uploadResult"><sliceSearchLoc>http://u:{}@h/</sliceSearchLoc>',
        '<step name="uploadResult"><sliceSearchLoc>http://u:a/{}@h/</sliceSearchLoc>',
        '<step name="harvest"><connection>http://u:{}@h/</connection>',
        '<step name="harvest"><connection>h;username=u;password={}</connection>',
        '<step name="harvest"><connection>h;header=X-Key: {}</connection>',
    ],
)
def test_no_password_is_shown(step, password):
    text = CLEAN.replace("</thread>", f"{step.format(password)}</step></thread>")
    shown = problems_of(text)
    if not shown.startswith("crontab.xml"):
        shown += repr([each.understood for each in read(text)[0].steps])
    assert "hunter2" not in shown


@given(
    st.integers(0, len(CLEAN)), st.integers(0, 30), st.text("<>/&\"'=!-?[ ${}\n\0a1", max_size=6)
)
def test_any_damage_gives_a_plan_or_a_line(start, length, inserted):
    problems = problems_of(CLEAN[:start] + inserted + CLEAN[start + length :])
    assert not problems or "line " in problems
    assert "unexpected" not in problems


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*/20 * * * *", "03-05 12:20"),
        ("0 12 * * *", "03-06 12:00"),
        ("0 9 * * 0", "03-07 09:00"),
        ("0 9 * * 7", "03-07 09:00"),
        ("0 9 * * 1-5", "03-08 09:00"),
        ("0 9 * * SAT-sun", "03-06 09:00"),
        ("0 9 20 * mon", "03-08 09:00"),
        ("0 9 6 * mon", "03-06 09:00"),
        ("@monthly", "04-01 00:00"),
        ("30 2 28 mar *", "03-28 03:30"),
    ],
)
def test_cron_as_cron_reads_it(text, expected):
    zone = ZoneInfo("Europe/Berlin")
    friday_noon = int(datetime(2027, 3, 5, 12, tzinfo=zone).timestamp()) * 1000
    following = datetime.fromtimestamp(Cron(text, zone).after(friday_noon) / 1000, zone)
    assert f"{following:%m-%d %H:%M}" == expected


@pytest.mark.parametrize(
    "text", ["* * * *", "60 * * * *", "0 0 31 2 *", "5-1 * * * *", "*/0 * * * *"]
)
def test_bad_cron(text):
    assert "cron must be" in problems_of(CLEAN.replace("period>7200</period", f"cron>{text}</cron"))
