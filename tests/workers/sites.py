"""Sites that hold their answers until a crew is ready, and ways to look at the crew."""

import random
import threading
import time
from collections import Counter

from tests.support.commands import wait_until
from tests.support.site import html

COLUMNS = "Url,Title,StatusCode,MD5,Depth,ParentUrl,TitlePath"
SHORT_LEASE = {"MARSHAL_LIMIT_LEASE_SECONDS": "2"}


def tangle(pages):
    """Routes with many ways to each page, so that the order of arrival would show in the rows."""
    chance = random.Random(pages)
    routes = {}
    for n in range(pages):
        targets = [*range(3 * n + 1, min(3 * n + 4, pages)), *chance.sample(range(1, pages), 3)]
        links = [f"/{target}" for target in targets]
        routes[f"/{n or ''}"] = html(f"Page {n}", *links, body="<img src=/logo>")
    return routes


class Gate:
    """Answers `passes` requests, and holds the rest until it is opened."""

    def __init__(self, routes, passes=0):
        self.held = 0
        self._routes = routes
        self._passes = passes
        self._change = threading.Condition()

    def __call__(self, request):
        with self._change:
            self.held += 1
            self._change.wait_for(lambda: self._passes, 120)
            self._passes -= 1
            self.held -= 1
        return self._routes.get(request.path, self._routes.get("*", ""))

    @property
    def is_shut(self):
        return not self._passes

    def open(self, passes=10**9):
        with self._change:
            self._passes = passes
            self._change.notify_all()


def workers_led_by(product, gate, size):
    """Waits for so many workers to join, while the first request is held."""
    wait_until(lambda: gate.held)
    sql = "SELECT * FROM worker WHERE present = 1 AND work <> 'standby' ORDER BY id"
    return wait_until(lambda: len(crew := product.sql(sql)) == size and crew)


def claims_of(product, worker):
    """By its process, since a worker that joins anew has another id."""
    sql = """SELECT url FROM visit v JOIN url u ON u.id = v.url_id
        JOIN worker w ON w.id = v.worker_id WHERE state = 0 AND pid = ?"""
    return product.sql(sql, worker["pid"])


def hold_in_mid_harvest(product, gate, worker):
    """Lets pages through until the worker has stored some, and waits for more of its own."""

    def is_at_work():
        gate.open(2)
        wait_until(lambda: gate.is_shut and gate.held)
        time.sleep(0.02)
        stored = product.sql("SELECT 1 FROM worker WHERE pid = ? AND pages > 0", worker["pid"])
        return stored and claims_of(product, worker)

    wait_until(is_at_work)


def assert_stored_once(product, site, routes):
    wanted = Counter(site.url(path) for path in routes)
    for source in ("page", "page_header WHERE Position = 1"):
        assert Counter(row["Url"] for row in product.sql(f"SELECT Url FROM {source}")) == wanted
    assert Counter(row["url"] for row in product.sql("SELECT url FROM response")) == wanted


def finish(process, status=0):
    stdout, stderr = process.communicate(timeout=150)
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr, stderr
    return stdout, stderr
