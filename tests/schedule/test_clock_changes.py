import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from marshal_crawl.schedule.crontab.cron import Cron


@pytest.fixture
def machine_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


def rounds(cron, start, count):
    """The next times, in UTC, if each round takes five seconds."""
    moment, times = int(datetime.fromisoformat(start + "Z").timestamp()) * 1000, []
    for _ in range(count):
        moment = cron.after(moment) + 5000
        times.append(f"{datetime.fromtimestamp(moment / 1000, UTC):%d %H:%M}")
    return times


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3", None])
@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("30 2 * * *", "2027-10-30T12:00", ["31 00:30", "01 01:30"]),
        ("30 2 * * *", "2027-10-31T01:10", ["01 01:30"]),
        ("30 2 * * *", "2027-03-27T12:00", ["28 01:30", "29 00:30"]),
        ("30 * * * *", "2027-10-30T23:00", ["30 23:30", "31 00:30", "31 01:30", "31 02:30"]),
        ("0,30 2,3 * * *", "2027-03-27T12:00", ["28 01:00", "28 01:30", "29 00:00"]),
    ],
)
def test_a_change_of_the_clocks_adds_and_loses_no_round(machine_zone, zone, text, start, expected):
    machine_zone(zone or "UTC")
    cron = Cron(text, None if zone else ZoneInfo("Europe/Berlin"))
    assert rounds(cron, start, len(expected)) == expected


def test_a_zone_given_as_an_offset(machine_zone):
    machine_zone("JST-9")
    assert rounds(Cron("0 9 * * *"), "2027-03-05T12:00", 2) == ["06 00:00", "07 00:00"]
