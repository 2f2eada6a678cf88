"""When rounds run."""

import os
import time
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.threads import request_round
from tests.schedule.board import (
    ITEM_THEME,
    Board,
    list_to_detail,
    log_of,
    rounds,
    start_scheduler,
    step,
    thread,
    write,
    write_crontab,
)
from tests.support.commands import wait_until
from tests.support.site import Reply, html

HOUR = 3600


def fetching(site, path="/", options=""):
    return step("harvest", connection=site.url(path) + options)


def pauses(found):
    return [(b["started_at"] - a["ended_at"]) / 1000 for a, b in pairwise(found)]


def wait_for_rounds(product, count, name=None):
    return wait_until(lambda: len(found := rounds(product, name)) >= count and found)


def next_round_of(product, name):
    return product.sql("SELECT next_at FROM thread WHERE name = ?", name)[0]["next_at"]


def stop(process):
    process.terminate()
    assert process.wait() == 0


def test_start_period_auto_and_run_now(product, serve):
    site = serve({"/held": Reply(delay=60), "*": Reply(html(), delay=0.2)})
    write_crontab(
        product,
        thread("held", fetching(site, "/held")),
        thread("often", fetching(site), period=0.3),
        thread("late", fetching(site, "/late"), start=1.5),
        thread("manual", fetching(site, "/manual"), auto="false", period=0),
    )
    process = start_scheduler(product)
    [late] = wait_for_rounds(product, 1, "late")
    [seen] = product.sql("SELECT rests_since FROM thread WHERE name = 'manual'")
    assert late["started_at"] - seen["rests_since"] >= 1500
    assert site.count("/manual") == 0
    with open_store(product.store) as db:
        request_round(db, "manual")
    wait_for_rounds(product, 1, "manual")
    often = wait_for_rounds(product, len(rounds(product, "often")) + 2, "often")
    assert min(pauses(often)) >= 0.299
    assert "running (harvest)" in product.run("status").stdout
    stop(process)
    assert (site.count("/manual"), site.count("/late")) == (1, 1)
    assert rounds(product, "held", ended=False)[0]["state"] == "interrupted"
    assert "Traceback" not in log_of(product)


def test_a_finished_round_keeps_its_pause_over_a_restart_unless_named(product, serve):
    site = serve({"*": html()})
    slow, tick = fetching(site, "/slow"), fetching(site, "/tick")
    write_crontab(product, thread("slow", slow, period=HOUR), thread("tick", tick, period=0.1))
    product.run("schedule", "--once")
    process = start_scheduler(product)
    wait_for_rounds(product, 4, "tick")
    [first] = rounds(product, "slow")
    assert next_round_of(product, "slow") == pytest.approx(first["ended_at"] + HOUR * 1000, abs=300)
    stop(process)
    start_scheduler(product, "--thread", "SLOW")
    wait_for_rounds(product, 2, "slow")


def test_two_schedulers_never_run_a_round_twice(product, serve):
    site = serve({"/": Reply(html(), delay=0.05)})
    write_crontab(product, thread("t", fetching(site), period=0.15))
    first, _ = start_scheduler(product), start_scheduler(product)
    wait_until(lambda: log_of(product).count("Running") == 2)
    found = wait_for_rounds(product, len(rounds(product)) + 8)
    assert min(pauses(found)) >= 0.149
    first.kill()
    wait_for_rounds(product, len(found) + 3)


def test_a_server_that_never_finishes_an_answer(product, serve):
    board = Board(serve, product.folder, 2)

    def drip(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
        while not board.site.closing.wait(0.05):
            request.socket.sendall(b" ")

    board.interfere = drip
    steps = list_to_detail(loadTimeout=0.3, resumePageLoad="false")
    write_crontab(product, thread("t", *steps, period=0.2))
    start_scheduler(product)
    failed = wait_for_rounds(product, 2)
    assert [each["state"] for each in failed[:2]] == ["failed", "failed"]
    assert product.sql("SELECT failures FROM thread")[0]["failures"] >= 2
    board.interfere = lambda request: False
    wait_until(lambda: rounds(product)[-1]["state"] == "done" and board.site.count("/item/1"))
    assert min(pauses(rounds(product))) >= 0.199
    wait_until(lambda: product.sql("SELECT failures FROM thread") == [{"failures": 0}])


def test_edits_take_effect_and_broken_ones_leave_the_last_good_running(product, serve):
    Board(serve, product.folder, 1)
    steps = list_to_detail(updateClue="true")
    write_crontab(product, thread("t", *steps, period=HOUR))
    start_scheduler(product)
    wait_for_rounds(product, 1)
    write_crontab(product, thread("t", *steps, period=0.1))
    wait_for_rounds(product, 2)
    theme = product.folder / "themes/item.toml"
    for path, text, told in [
        (product.folder / "crontab.xml", "<crontab><thread", "crontab.xml, line 1"),
        (product.folder / "crontab.xml", f"<crontab>{thread('t', 'x')}</crontab>", "no step"),
        (theme, "[fields", "item.toml, line 1"),
    ]:
        write(path, text)
        wait_until(lambda told=told: told in log_of(product))
        wait_for_rounds(product, len(rounds(product)) + 2)
    assert {each["state"] for each in rounds(product)} == {"done"}
    assert "The last good version runs on" in product.run("status").stdout
    write(theme, ITEM_THEME + 'again = "h1"')
    export = step("export", theme="item", to="out.csv")
    write_crontab(product, thread("u", *steps, export))
    wait_for_rounds(product, 1, "u")
    assert "Item 1,Item 1" in (product.folder / "out.csv").read_text()
    assert product.sql("SELECT timing, problem FROM thread ORDER BY name") == [
        {"timing": "removed", "problem": None},
        {"timing": "once", "problem": None},
    ]


def test_an_edit_waits_for_the_theme_that_it_names(product, serve):
    Board(serve, product.folder, 1)
    write_crontab(product, thread("t", *list_to_detail(), period=0.1))
    start_scheduler(product)
    wait_for_rounds(product, 1)
    write_crontab(product, thread("t", *list_to_detail(), step("crawl", theme="new"), period=0.1))
    wait_until(lambda: "t: The last good version runs on" in log_of(product))
    write(product.folder / "themes/new.toml", ITEM_THEME)
    wait_until(lambda: "t: crawl new" in log_of(product))
    assert {each["state"] for each in rounds(product)} == {"done"}


@pytest.fixture
def set_clock(product):
    """Moves the wall clock of the product's processes, as an administrator would."""
    library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")
    file = product.folder / "clock"
    write(file, "+0")
    # libfaketime 0.9.10 makes time.sleep raise, and a wait for the store's lock calls that.
    write(
        product.folder / "startup/sitecustomize.py",
        "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)\n",
    )
    product.environment["PYTHONPATH"] += os.pathsep + str(product.folder / "startup")
    product.environment |= {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    return lambda seconds: write(file, f"{seconds:+d}")


def test_the_clock_goes_back_an_hour_then_forward_ten_years(product, serve, set_clock):
    site = serve({"*": html()})
    write_crontab(
        product,
        thread("often", fetching(site), period=0.4),
        thread("daily", fetching(site, "/daily"), period=24 * HOUR),
        thread("cron", fetching(site, "/cron"), cron="0 0 29 2 *"),
    )
    start_scheduler(product)
    wait_for_rounds(product, 1, "daily")
    set_clock(-HOUR)
    found = wait_for_rounds(product, len(rounds(product, "often")) + 3, "often")
    assert found[-1]["started_at"] / 1000 < time.time() - HOUR / 2
    assert (site.count("/daily"), site.count("/cron")) == (1, 0)
    assert next_round_of(product, "daily") / 1000 < time.time() + 23 * HOUR + 1
    set_clock(10 * 365 * 24 * HOUR)
    wait_for_rounds(product, 2, "daily")
    wait_for_rounds(product, 1, "cron")
    wait_for_rounds(product, len(rounds(product, "often")) + 3, "often")
    assert (site.count("/daily"), site.count("/cron")) == (2, 1)
    times = [request.time for request in site.requests if request.path == "/"]
    assert sum(b - a < 0.4 for a, b in pairwise(times)) <= 1


def test_a_round_dated_in_the_future_does_not_hold_up_a_restart(product, serve, set_clock):
    write_crontab(product, thread("t", fetching(serve({"/": html()})), period=0.3))
    set_clock(10 * 365 * 24 * HOUR)
    product.run("schedule", "--once")
    set_clock(0)
    start_scheduler(product)
    wait_for_rounds(product, 2)


def test_rounds_that_index_leave_no_threads_behind(product, serve):
    Board(serve, product.folder, 1)
    steps = (*list_to_detail(), step("indexHarvest", theme="item"))
    write_crontab(product, thread("t", *steps, period=0))
    scheduler = psutil.Process(start_scheduler(product).pid)
    wait_for_rounds(product, 3)
    before = scheduler.num_threads()
    wait_for_rounds(product, len(rounds(product)) + 25)
    assert scheduler.num_threads() < before + 15
