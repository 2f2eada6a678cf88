"""Rounds against a growing board, while the process is killed and the server fails."""

import os
import random
import threading

import pytest

from tests.schedule.board import (
    Board,
    list_to_detail,
    log_of,
    start_scheduler,
    stored_titles,
    thread,
    write_crontab,
)
from tests.support.commands import wait_until
from tests.support.site import Reply

KILLS = 8
FAILURES = (
    None,
    Reply(status=500),
    "<h1>Back soon</h1>",
    b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n<ul><li><a href='/item/1'>",
)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_every_item_ends_up_stored_once(product, serve, seed):
    chance, weather = random.Random(seed), random.Random(-seed - 100)
    board = Board(serve, product.folder, 10)
    write_crontab(product, thread("t", *list_to_detail(resumeMaxCount=1), period=0))
    time_is_up = threading.Event()
    requests_left = failures = 0

    def interfere(request):
        nonlocal requests_left, failures
        if (requests_left := requests_left - 1) <= 0:
            time_is_up.set()
        # Items also arrive during a walk, and push others on to the next page.
        board.items += weather.random() < 0.1
        if weather.random() > 0.12:
            return False
        failures += 1
        return weather.choice(FAILURES)

    board.interfere = interfere
    for _ in range(KILLS):
        board.items += chance.randrange(15)
        requests_left = chance.randrange(1, 45)
        time_is_up.clear()
        process = start_scheduler(product)
        assert time_is_up.wait(60), log_of(product)
        threading.Event().wait(chance.uniform(0, 0.01))
        process.kill()
        process.wait()

    board.interfere = lambda request: False
    write_crontab(product, thread("t", *list_to_detail(resumeMaxCount=1), period=0.2))
    start_scheduler(product)
    count = "SELECT count(*) AS n FROM record WHERE Theme = 'item'"
    wait_until(lambda: product.sql(count)[0]["n"] >= board.items, 120)
    assert stored_titles(product) == board.titles()
    assert "goes on" in log_of(product)
    assert "Traceback" not in log_of(product)
    assert failures > KILLS
