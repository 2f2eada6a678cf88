"""A frozen worker, and a database that restarts."""

import json
import os
import signal

import pytest

from marshal_crawl.model.limits import Limits
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.counters import take_numbers
from marshal_crawl.store.db.database import ConnectionLost
from marshal_crawl.store.db.postgres import address
from tests.support.commands import wait_until
from tests.support.site import Reply
from tests.workers.sites import (
    COLUMNS,
    SHORT_LEASE,
    Gate,
    assert_stored_once,
    claims_of,
    finish,
    hold_in_mid_harvest,
    tangle,
    workers_led_by,
)


@pytest.fixture
def store_kind():
    return "postgresql"


def test_a_frozen_workers_claims_pass_on_and_its_results_are_refused(serve, product):
    routes = tangle(200)
    site = serve({"*": (gate := Gate(routes))})
    process = product.start("harvest", site.url() + ";workers=2;retries=100", env=SHORT_LEASE)
    _, helper = workers_led_by(product, gate, 2)
    hold_in_mid_harvest(product, gate, helper)
    os.kill(helper["pid"], signal.SIGSTOP)
    try:
        # This page's retries keep the run from ending, and hold no connection.
        met = {row["url"] for row in product.sql("SELECT url FROM url")}
        last = [path for path in routes if site.url(path) not in met][-1]
        site.routes[last] = Reply("", 500)
        gate.open()
        wait_until(lambda: not claims_of(product, helper))
    finally:
        os.kill(helper["pid"], signal.SIGCONT)
    again = "SELECT 1 FROM worker WHERE pid = ? AND present = 1"
    wait_until(lambda: product.sql(again, helper["pid"]))
    site.routes[last] = routes[last]
    messages = finish(process)[1]
    assert "has been silent" in messages
    assert "its work has passed on" in messages
    assert_stored_once(product, site, routes)


@pytest.mark.parametrize(("mode", "workers"), [("fast", 1), ("immediate", 2)])
def test_postgresql_restarts_in_mid_harvest(serve, product, postgres, mode, workers):
    routes = tangle(400)
    site = serve({"*": (gate := Gate(routes, passes=40))})
    connection = f"{site.url()};workers={workers}"
    process = product.start("harvest", connection, "--columns", COLUMNS, "-o", "rows.jsonl")
    wait_until(lambda: gate.held)
    if workers > 1:
        workers_led_by(product, gate, workers)
    for more in (150, 150):
        asked = len(site.requests)
        gate.open(more)
        wait_until(lambda asked=asked: len(site.requests) > asked + 60)
        postgres.stop(mode)
        postgres.start()
    gate.open()
    assert "connecting again" in finish(process)[1]
    rows = [json.loads(line) for line in (product.folder / "rows.jsonl").read_text().splitlines()]
    assert rows == product.harvest(site.url(), "--columns", COLUMNS, "--store", "alone.db").rows
    assert_stored_once(product, site, routes)


def test_a_writer_that_freezes_in_a_transaction_holds_up_nobody(postgres_store, monkeypatch):
    monkeypatch.setattr(address, "limits", lambda: Limits(lease_seconds=1))
    with open_store(postgres_store) as frozen, open_store(postgres_store) as other:
        with pytest.raises(ConnectionLost), frozen.transaction():
            take_numbers(frozen, "n", 10)
            assert take_numbers(other, "n") == range(1, 2)
        assert take_numbers(frozen, "n") == range(2, 3)
