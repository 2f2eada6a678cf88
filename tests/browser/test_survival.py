"""Pages that hang, and processes that die."""

import itertools
import json
import signal
import threading
from contextlib import suppress

import psutil
import pytest

from tests.browser.looking import BLUE, COLUMNS, block, colours, image_of, page, square
from tests.support.commands import wait_until
from tests.support.site import Reply, html

PATHS = [f"/{number}" for number in range(6)]


def test_pages_that_hang_have_an_error_and_the_rest_finish(serve, product):
    bad = {
        "/loop": "<script>while (true);</script>",
        "/dialogs": "<script>while (true) alert(1)</script>",
    }
    good = {
        "/one-dialog": "<script>confirm('Sure?')</script>",
        "/clings": "<script>onpagehide = () => { while (true); }</script>",
        **dict.fromkeys(PATHS, ""),
    }
    site = serve({path: page(block(9, "blue") + body) for path, body in (good | bad).items()})
    site.routes["/"] = html("", *bad, *good)
    rows = product.harvest(site.url(";timeout=12"), "--columns", COLUMNS, status=3).by_path()
    assert "did not respond" in rows["/loop"]["Error"]
    assert "dialog" in rows["/dialogs"]["Error"]
    for path in good:
        assert rows[path]["Error"] is None
        assert BLUE in colours(image_of(rows[path]))


def test_a_page_with_an_image_that_never_comes_is_captured_as_it_stands(serve, product):
    slowly = itertools.count()
    # Each hop is in time; the whole is not.
    hop = lambda _: Reply(status=302, headers={"Location": f"/{next(slowly)}"}, delay=1)  # noqa: E731
    site = serve({"/": page(block(9, "blue") + "<img src=/never.png>"), "*": hop})
    (row,) = product.harvest(site.url(";timeout=5"), "--columns", COLUMNS, status=3).rows
    assert "still loading" in row["Error"]
    assert BLUE in colours(image_of(row))


class Midway:
    """A harvest that is held while one of its pages is in the browser."""

    def __init__(self, serve, product):
        self.go_on = threading.Event()
        self.site = serve({"/": html("", *PATHS), "*": page("<img src=/blue.png>")})
        self.site.routes |= {"/blue.png": square(BLUE), "/held.png": self._hold}
        self.site.routes[PATHS[-1]] = page("<img src=/held.png>")
        self.process = product.start(
            "harvest", self.site.url(), "--columns", COLUMNS, "-o", "out.jsonl"
        )
        wait_until(lambda: self.site.count("/held.png"))
        self.family = self.children()

    def children(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def wait_for_the_end(self):
        self.go_on.set()
        while self.process.poll() is None:
            self.family += [each for each in self.children() if each not in self.family]
            threading.Event().wait(0.1)
        wait_until(lambda: not any(map(is_alive, self.family)))
        return self.process.communicate()[1]

    def _hold(self, _request):
        self.go_on.wait(100)
        return Reply(square(BLUE).body, type="image/png")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def role_of(process):
    with suppress(psutil.NoSuchProcess):
        command = " ".join(process.cmdline())
        if "--type=" in command:
            return "renderer" if "--type=renderer" in command else None
        if "--remote-debugging-pipe" in command:
            return "browser"
        return "driver" if "run-driver" in command else None
    return None


def assert_all_captured(rows):
    assert [row["Error"] for row in rows] == [None] * (1 + len(PATHS))
    assert all(BLUE in colours(image_of(row)) for row in rows[1:])


@pytest.mark.parametrize("role", ["renderer", "browser", "driver"])
def test_a_killed_part_is_started_again(serve, product, role):
    run = Midway(serve, product)
    victims = [each for each in run.family if role_of(each) == role]
    assert victims
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    messages = run.wait_for_the_end()
    assert (run.process.returncode, "Traceback" in messages) == (0, False), messages
    assert_all_captured([*map(json.loads, (product.folder / "out.jsonl").read_text().splitlines())])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_harvest_leaves_no_process_and_resumes_with_every_capture(serve, product, number):
    run = Midway(serve, product)
    run.process.send_signal(number)
    run.process.wait(100)
    assert "Traceback" not in run.wait_for_the_end()
    resumed = product.harvest(run.site.url(), "--columns", COLUMNS)
    assert "Resuming" in resumed.stderr
    assert_all_captured(resumed.rows)
