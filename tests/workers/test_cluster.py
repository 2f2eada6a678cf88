"""`marshal-crawl worker`, in a folder of its own as if on another machine."""

import signal
from itertools import pairwise

import pytest

from tests.support.commands import Product, wait_until
from tests.support.site import html
from tests.workers.sites import (
    Gate,
    assert_stored_once,
    finish,
    hold_in_mid_harvest,
    tangle,
    workers_led_by,
)

PATIENT = {"MARSHAL_LIMIT_ANSWER_SECONDS": "120"}
THEME = """start = ["{url}"]
options = "header=X-Key: ${{KEY}}"
[fields]
title = "title"
"""
CRONTAB = """<crontab><thread name="t">
<parameter><auto>true</auto><period>0.2</period></parameter>
<step name="renewClue"><theme>home</theme></step><step name="crawl"><theme>home</theme></step>
</thread></crontab>"""


@pytest.fixture
def store_kind():
    return "postgresql"


@pytest.fixture
def start_worker(product, tmp_path_factory):
    elsewhere = Product(tmp_path_factory.mktemp("elsewhere"), product.store)

    def start(**env):
        worker = elsewhere.start("worker", env=env)
        assert "Waiting for work" in worker.stderr.readline()
        return worker

    yield start
    elsewhere.close()


def test_a_worker_joins_a_harvest_unless_it_has_a_literal_secret(
    serve, product, postgres, start_worker
):
    worker = start_worker(KEY="hunter2")
    postgres.stop()
    postgres.start()
    wait_until(lambda: "standing by" in product.run("status").stdout)
    routes = tangle(150)
    site = serve({"*": (gate := Gate(routes))})
    connection = site.url() + ";workers=2;header=X-Key: "

    process = product.start("harvest", connection + "${KEY}", env=PATIENT | {"KEY": "hunter2"})
    _, helper = workers_led_by(product, gate, 2)
    assert helper["pid"] == worker.pid
    hold_in_mid_harvest(product, gate, helper)
    assert b"${KEY}" in product.store.read_bytes()
    assert b"hunter2" not in product.store.read_bytes()
    gate.open()
    finish(process)
    assert_stored_once(product, site, routes)
    assert len(product.sql("SELECT DISTINCT worker_id FROM visit")) == 2
    assert {request.headers["X-Key"] for request in site.requests} == {"hunter2"}

    gate.open(0)
    process = product.start("harvest", connection + "hunter3", env=PATIENT)
    assert workers_led_by(product, gate, 2)[1]["pid"] != worker.pid
    assert b"hunter3" not in product.store.read_bytes()
    gate.open()
    assert "stay on this machine" in finish(process)[1]

    worker.send_signal(signal.SIGTERM)
    assert postgres.password not in finish(worker)[1]


def test_two_schedulers_hand_each_round_to_a_worker_once(serve, product, start_worker):
    site = serve({"/": html("Home")})
    (product.folder / "themes").mkdir()
    (product.folder / "themes" / "home.toml").write_text(THEME.format(url=site.url()))
    (product.folder / "crontab.xml").write_text(CRONTAB)
    worker = start_worker(KEY="the worker's")
    schedulers = [product.start("schedule", env=PATIENT | {"KEY": "theirs"}) for _ in range(2)]
    wait_until(lambda: site.count("/") >= 5)
    for process in (*schedulers, worker):
        process.send_signal(signal.SIGTERM)
        finish(process)

    rounds = product.sql("SELECT * FROM round WHERE state = 'done' ORDER BY id")
    assert site.count("/") - len(rounds) in (0, 1)
    assert all(b["started_at"] - a["ended_at"] >= 199 for a, b in pairwise(rounds))
    assert {request.headers["X-Key"] for request in site.requests} == {"the worker's"}


def test_a_round_that_the_worker_cannot_run_is_the_schedulers(serve, product, start_worker):
    site = serve({"/": html("Home")})
    (product.folder / "themes").mkdir()
    (product.folder / "themes" / "home.toml").write_text(THEME.format(url=site.url()))
    (product.folder / "crontab.xml").write_text(CRONTAB)
    worker = start_worker()
    product.start("schedule", env={"KEY": "mine", "MARSHAL_LIMIT_ANSWER_SECONDS": "1"})
    assert "KEY is not set" in worker.stderr.readline()
    wait_until(lambda: product.sql("SELECT Url FROM record"))
