"""Several workers on one harvest, on both stores."""

import os
import signal
from itertools import pairwise

import psutil
import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html, in_turn
from tests.workers.sites import (
    COLUMNS,
    Gate,
    assert_stored_once,
    finish,
    hold_in_mid_harvest,
    tangle,
    workers_led_by,
)

pytestmark = pytest.mark.both_stores


def test_the_rows_equal_those_of_one_worker(serve, product):
    routes = tangle(300)
    home = routes["/"]
    pages = {
        path: lambda request, page=page: page if request.headers["Cookie"] else Reply("", 403)
        for path, page in routes.items()
    }
    gate = Gate(pages | {"/": Reply(home, headers={"Set-Cookie": "visit=1"}), "/logo": "image"})
    site = serve({"*": gate})
    connection = site.url() + ";tables=all;max_pages=250;header=X-Key: hunter2"
    process = product.start("harvest", connection + ";workers=3", "--columns", COLUMNS, "-o", "-")

    crew = workers_led_by(product, gate, 3)
    shown = product.run("status").stdout
    assert all(f" {worker['pid']} " in shown for worker in crew)
    assert not any("hunter2" in " ".join(psutil.Process(w["pid"]).cmdline()) for w in crew[1:])
    hold_in_mid_harvest(product, gate, crew[1])
    gate.open()
    shared, _ = finish(process)

    assert len(product.sql("SELECT DISTINCT worker_id FROM visit WHERE state = 1")) > 1
    assert site.count("/logo") <= 3
    assert len(site.paths()) - len(set(site.paths())) <= 4
    assert not any(psutil.pid_exists(worker["pid"]) for worker in crew)
    assert "Worker" not in product.run("status").stdout
    alone = product.harvest(connection, "--columns", COLUMNS, "--store", "alone.db")
    assert (shared, len(alone.rows)) == (alone.stdout, 250)
    assert product.export("Page-Image", "--columns", "Url,MD5") == product.export(
        "Page-Image", "--columns", "Url,MD5", "--store", "alone.db"
    )


def test_a_killed_worker_costs_no_page(serve, product):
    routes = tangle(200)
    site = serve({"*": (gate := Gate(routes))})
    # Its death must be noticed without the lease.
    endless = {"MARSHAL_LIMIT_LEASE_SECONDS": "3600"}
    process = product.start("harvest", site.url() + ";workers=2", env=endless)
    _, helper = workers_led_by(product, gate, 2)
    hold_in_mid_harvest(product, gate, helper)
    os.kill(helper["pid"], signal.SIGKILL)
    gate.open()
    assert "is gone" in finish(process)[1]
    assert_stored_once(product, site, routes)


def test_workers_die_with_their_parent_and_the_run_resumes(serve, product):
    routes = tangle(200)
    site = serve({"*": (gate := Gate(routes))})
    process = product.start("harvest", site.url() + ";workers=2")
    _, helper = workers_led_by(product, gate, 2)
    hold_in_mid_harvest(product, gate, helper)
    process.kill()
    # The child holds the other end of these pipes for as long as it lives.
    process.communicate(timeout=25)
    gate.open()
    assert "Resuming run 1" in product.harvest(site.url() + ";workers=2").stderr
    assert_stored_once(product, site, routes)


def test_a_hosts_limits_hold_over_all_workers(serve, product):
    paths = [f"/{n}" for n in range(60)]
    page = Reply(html("Page"), delay=0.03)
    gate = Gate({"/": html("Home", *paths), "*": page})
    site = serve({"*": gate})
    process = product.start("harvest", site.url() + ";workers=3;max_connections_per_host=4")
    workers_led_by(product, gate, 3)
    gate.open(1)
    wait_until(lambda: gate.held == 4)
    gate.open()
    finish(process)
    assert site.most_at_once == 4
    assert len(product.sql("SELECT DISTINCT worker_id FROM visit")) > 1


def test_delay_and_retry_after_hold_over_all_workers(serve, product):
    paths = [f"/{n}" for n in range(14)]
    busy = in_turn(Reply("", 429, {"Retry-After": "2"}), html("At last"))
    gate = Gate({"/": html("Home", *paths), "/5": busy, "*": html("Page")})
    site = serve({"*": gate})
    process = product.start("harvest", site.url() + ";workers=3;delay=150")
    workers_led_by(product, gate, 3)
    gate.open()
    finish(process)

    assert len(product.sql("SELECT DISTINCT worker_id FROM visit")) > 1
    times = [request.time for request in site.requests[2:]]
    # On a busy machine a request may be late, and so nearer to the next.
    assert all(later - earlier > 0.15 * 4 for earlier, later in zip(times, times[6:], strict=False))
    assert max(later - earlier for earlier, later in pairwise(times)) > 1.5
