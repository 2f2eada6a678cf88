"""A failure stays where it is: one page, section or host keeps no crawl from the rest."""

import threading
import time

import pytest

from tests.support.site import Reply, html, in_turn
from tests.support.themes import ITEM

GOOD = html("Good", body="<h1>Good</h1>")
LONG_WAIT = Reply("", 503, {"Retry-After": "3600"})


def paths(name, count):
    return [f"/{name}/{n}" for n in range(count)]


def limited(requests, seconds, answer):
    """Refuses all for some seconds after so many requests, and does not say for how long."""
    times = []

    def route(request):
        times.append(request.time)
        is_over = len(times) > requests and request.time < times[requests] + seconds
        return Reply("Slow down", 429) if is_over else answer(request)

    return route


def test_a_harvest_outlasts_a_rate_limit(serve, product):
    pages = {"/": html("Good", *paths("page", 12))}
    site = serve({"*": limited(8, 2, lambda request: pages.get(request.path, GOOD))})
    rows = product.harvest(site.url() + ";retries=1;max_connections_per_host=1").rows
    assert [row["Title"] for row in rows] == ["Good"] * 13


def test_a_list_longer_than_a_rate_limit_is_read_to_its_end(serve, themes):
    def page(request):
        number = int(request.path[1:])
        return f"<h1>{number}</h1>" + (f'<a href="/{number + 1}">' if number < 6 else "")

    site = serve({"*": limited(4, 1.5, page)})
    options = f'start = "{site.url("/1")}"\noptions = "retries=1"\nnext_page = "a::attr(href)"\n'
    themes.write("item", options + ITEM)
    assert themes.crawl("item").state == "done"
    assert sorted(themes.values("item", "title")) == list("123456")


@pytest.mark.parametrize("status", [429, 503])
def test_a_page_that_was_too_busy_is_asked_for_again_at_the_end(serve, product, themes, status):
    others, busy = paths("page", 8), Reply("", status)
    site = serve({"/": html("Good", "/busy", *others), "*": GOOD})
    site.routes["/busy"] = in_turn(busy, busy, GOOD)
    rows = product.harvest(site.url() + ";retries=1").rows
    assert [row["Title"] for row in rows] == ["Good"] * 10
    assert site.paths()[-1] == "/busy"
    site.routes["/busy"] = in_turn(busy, busy, GOOD)
    themes.write("item", f'options = "retries=1"\n{ITEM}')
    themes.add("item", *map(site.url, ["/busy", *others]))
    assert themes.crawl("item").new == 9


def test_a_broken_section_gives_errors_and_the_rest_is_fetched(serve, product, themes):
    broken, good = paths("broken", 120), paths("good", 150)
    images = "".join(f'<img src="{path}">' for path in [*paths("image", 120), "/logo"])
    site = serve({"/": html("", *broken, *good, body=images), "*": Reply("", 502)})
    site.routes |= dict.fromkeys([*good, "/logo"], GOOD)
    result = product.harvest(site.url() + ";retries=0;tables=Page-Image", status=None)
    assert [row["StatusCode"] for row in result.rows[1:]] == [502] * 120 + [200] * 150
    assert all(site.count(path) == 1 for path in paths("image", 120))
    themes.write("item", f'options = "retries=0"\n{ITEM}')
    themes.add("item", *map(site.url, broken + good))
    assert themes.crawl("item").state == "incomplete"
    assert themes.states("item") == {"failed": 120, "extracted": 150}


def test_a_dead_second_host_does_not_stop_a_harvest(serve, product):
    dead = serve({"*": None}, "127.0.0.2")
    site = serve({"/": html("", *map(dead.url, paths("page", 80)), "/a"), "/a": html("", "/b")})
    site.routes["/b"] = GOOD
    result = product.harvest(site.url() + ";domains=127.0.0.2;retries=0", status=3)
    assert len(result.rows) == 83 and result.by_path()["/b"]["Title"] == "Good"
    assert len(set(dead.paths())) < 70


@pytest.mark.parametrize("option", ["", ";fresh=true"])
@pytest.mark.both_stores
def test_one_url_that_demands_an_hour_stops_only_one_harvest(serve, product, option):
    site = serve({"/": html("", "/wait", "/a"), "/wait": LONG_WAIT, "/a": html("", "/b")})
    site.routes["/b"] = GOOD
    connection = site.url() + ";max_connections_per_host=1"
    assert "demands a wait" in product.harvest(connection, status=3).stderr
    assert site.paths() == ["/", "/wait"]
    rows = product.harvest(connection + option, status=3).by_path()
    assert rows["/b"]["Title"] == "Good" and "demands a wait" in rows["/wait"]["Error"]


def test_one_clue_that_demands_an_hour_stops_only_one_crawl(serve, themes):
    site = serve({"/wait": LONG_WAIT, "*": GOOD})
    themes.write("item", f'options = "max_concurrent_connections=1"\n{ITEM}')
    themes.add("item", *map(site.url, ["/wait", *paths("page", 5)]))
    assert "demands a wait" in themes.crawl("item").message
    assert site.paths() == ["/wait"]
    themes.again("item")
    assert themes.states("item") == {"failed": 1, "extracted": 5}


def test_a_whole_host_that_still_demands_an_hour_is_left_alone(serve, themes):
    site = serve({"*": None})
    themes.write("item", f'options = "max_concurrent_connections=1;retries=0"\n{ITEM}')
    themes.add("item", *map(site.url, paths("page", 20)))
    themes.crawl("item")
    site.routes["*"] = LONG_WAIT
    site.requests.clear()
    assert "demands a wait" in themes.crawl("item").message
    assert len(site.paths()) == 2


def test_slow_waiting_and_unresolvable_hosts_keep_no_theme_from_good_ones(serve, themes):
    finished = threading.Event()
    good_paths = paths("page", 100)

    def good_page(request):
        if len(set(good.paths())) == len(good_paths):
            finished.set()
        return GOOD

    good = serve({"*": good_page})
    slow = serve({"*": lambda _: GOOD if finished.wait(20) else None}, "127.0.0.2")
    waiting = serve({"*": LONG_WAIT}, "127.0.0.3")
    themes.write("item", f'options = "retries=0"\n{ITEM}')
    for origin in (slow.origin, waiting.origin, "http://unresolvable.test"):
        themes.add("item", *(origin + path for path in paths("page", 300)))
        time.sleep(0.002)
    themes.add("item", *map(good.url, good_paths))
    outcome = themes.crawl("item")
    assert (outcome.new, outcome.exit_status) == (400, 3)
    assert len(waiting.paths()) <= 4 and themes.states("item")["start"] > 450
