"""A frozen worker, and a database that restarts."""

import json
import os
import signal
import time

import pytest

from marshal_crawl.model.limits import Limits
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.counters import take_number
from marshal_crawl.store.db.database import ConnectionLost, writing_to
from marshal_crawl.store.db.postgres import address
from marshal_crawl.store.pages.changes import ChangeFilter, read_changes
from marshal_crawl.store.urls import add_urls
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


def test_a_frozen_transaction_is_ended_after_the_lease(postgres_store, monkeypatch):
    monkeypatch.setattr(address, "limits", lambda: Limits(lease_seconds=1))
    with open_store(postgres_store) as frozen, open_store(postgres_store) as other:
        with pytest.raises(ConnectionLost), frozen.transaction():
            take_number(frozen, "n")
            assert take_number(other, "n") == 1
        assert take_number(frozen, "n") == 2


def test_a_url_that_a_frozen_transaction_has_added_holds_up_no_other_site(postgres_store):
    shared = ["https://example.org/"]
    with open_store(postgres_store) as frozen, writing_to("one"), frozen.transaction():
        ids = add_urls(frozen, shared)
        with open_store(postgres_store) as other, writing_to("two"), other.transaction(wait=False):
            assert add_urls(other, shared) == ids


def test_a_run_frozen_in_a_transaction_holds_up_no_other_site(serve, product):
    routes = tangle(600)
    slow, other = serve(routes), serve(tangle(30))
    product.harvest(other.url())
    process = product.start("harvest", slow.url(), env={"MARSHAL_LIMIT_LEASE_SECONDS": "600"})
    writing = """SELECT CAST(backend_xid AS text) AS id FROM pg_stat_activity
        WHERE state = 'idle in transaction' AND backend_xid IS NOT NULL
        AND datname = current_database()"""

    def freeze_in_a_transaction():
        assert process.poll() is None
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.02)
        return product.sql(writing) or process.send_signal(signal.SIGCONT)

    wait_until(lambda: len(slow.requests) > 20)
    frozen = wait_until(freeze_in_a_transaction)
    try:
        other.routes["/1"] += "edited"
        product.harvest(other.url())
        assert product.sql(writing) == frozen
        with open_store(product.store) as db:
            seen = list(read_changes(db, ChangeFilter()))
    finally:
        process.send_signal(signal.SIGCONT)
    finish(process)
    assert (seen[-1].kind, seen[-1].url) == ("changed", other.url("/1"))
    with open_store(product.store) as db:
        seen += read_changes(db, ChangeFilter(), seen[-1].cursor)
    assert len(seen) == len({(change.kind, change.url) for change in seen}) == 600 + 30 + 1
