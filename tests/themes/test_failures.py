"""Kills, outages and crawls side by side lose nothing and double nothing."""

import asyncio
import threading

import pytest

from marshal_crawl.model.times import now_ms
from marshal_crawl.store.themes import clues
from marshal_crawl.store.themes.clues import renew_clues
from tests.support.commands import wait_until
from tests.support.site import Reply, in_turn, redirect
from tests.support.themes import ITEM, LIST


def test_five_new_pages_killed_on_the_second(themes, board, product):
    themes.crawl("list", dup_ratio=80)
    board.count += 25
    board.site.routes["/list?page=2"] = Reply(delay=60)
    renew_clues(themes.db, "list")
    arguments = ("theme", "-a", "theme=list", "-a", "dupRatio=80")
    process = product.start("crawl", *arguments, module="scrapy")
    wait_until(lambda: themes.db.scalar("SELECT count(*) FROM staged_page"))
    process.kill()
    process.communicate()
    del board.site.routes["/list?page=2"]
    board.site.requests.clear()
    product.scrapy(*arguments)
    assert themes.states("item") == {"start": 40}
    assert len(board.site.paths()) == 6


@pytest.mark.parametrize("trouble", [Reply(status=500), Reply(status=404), "<h2>Back soon</h2>"])
def test_trouble_on_a_later_page_leaves_no_gap(themes, board, trouble):
    board.site.routes["/list?page=2"] = in_turn(trouble, board.answer)
    assert themes.crawl("list", dup_ratio=80, resume_page_load=False).state == "incomplete"
    themes.crawl("list", dup_ratio=80)
    assert len(themes.records("list")) == 15


def test_a_maintenance_notice_for_one_round(themes, board):
    board.site.routes["/item/3"] = in_turn("<h2>Down for maintenance</h2>", board.answer)
    themes.crawl("list")
    outcome = themes.crawl("item")
    assert outcome.exit_status == 3 and "required field title" in outcome.message
    assert themes.states("item") == {"extracted": 14, "unknownschema": 1}
    themes.crawl("item")
    assert "Item 3" in themes.values("item", "title")


def test_a_page_that_stops_fitting_keeps_its_record(themes, serve):
    site = serve({"/": in_turn("<h1>Good</h1>", "<p>Sorry")})
    themes.write("item", f'start = "{site.url()}"\n{ITEM}')
    themes.crawl("item")
    assert themes.again("item").exit_status == 1
    assert themes.values("item", "title") == ["Good"]


def test_pauses_grow_and_a_changed_theme_ends_them(themes, serve, monkeypatch):
    site = serve({"/": "<h2>Other</h2>", "/gone": Reply(status=404)})
    themes.write("item", ITEM)
    themes.add("item", site.url(), site.url("/gone"))
    began, counts = now_ms(), []
    for second in range(15):
        monkeypatch.setattr(clues, "now_ms", lambda second=second: began + 1000 * (second + 1))
        themes.crawl("item")
        counts.append(site.count("/"))
    assert counts == [1, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 5]
    assert site.count("/gone") == 1
    themes.write("item", "# A comment changes nothing.\n" + ITEM)
    assert themes.crawl("item").errors == 0
    themes.write("item", ITEM.replace("h1", "h2"))
    themes.crawl("item")
    assert themes.values("item", "title") == ["Other"]


def test_a_host_that_is_down_stops_the_crawl_and_the_rest_wait(themes, serve):
    site = serve({"*": None})
    themes.write("item", f'options = "retries=0"\n{ITEM}')
    themes.add("item", *(site.url(f"/{n}") for n in range(200)))
    assert "in a row" in themes.crawl("item").message
    assert themes.states("item")["start"] > 100
    site.routes["*"] = "<h1>Up</h1>"
    themes.crawl("item")
    assert themes.states("item") == {"extracted": 200}


def test_two_crawls_of_one_theme_fetch_each_clue_once(themes, board):
    themes.crawl("list")

    async def both(network):
        return await asyncio.gather(*(themes.prepare("item", network).run() for _ in range(2)))

    assert sum(outcome.new for outcome in themes.run(both)) == 15
    assert all(board.site.count(f"/item/{n}") == 1 for n in range(1, 16))


def test_cancelling_keeps_what_was_read_and_frees_the_theme(themes, board):
    async def cancelled(network):
        crawl = themes.prepare("list", network, min_idle=60)
        task = asyncio.create_task(crawl.run())
        while not crawl.outcome.pages:
            await asyncio.sleep(0.001)
        assert crawl.seconds_without_progress == 0
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert themes.run(cancelled)
    assert (len(themes.records("list")), themes.states("list")) == (5, {"start": 1})
    assert themes.crawl("list", dup_ratio=80).new == 10


def test_a_renewal_during_a_walk_is_not_lost(themes, board):
    renewed = threading.Event()
    board.site.routes["/list?page=2"] = lambda request: renewed.wait(60) and board.answer

    async def main(network):
        crawl = themes.prepare("list", network)
        task = asyncio.create_task(crawl.run())
        while not crawl.outcome.pages:
            await asyncio.sleep(0.001)
        renew_clues(themes.db, "list")
        renewed.set()
        return await task

    assert themes.run(main).pages == 3
    assert themes.states("list") == {"start": 1}


def test_paging_stops_when_a_page_repeats(themes, serve):
    def same_items(request):
        return f'<li><a href="/item/1">1</a></li><a class="next" href="{request.path}x">'

    site = serve({"*": same_items})
    themes.write_board(site)
    assert themes.crawl("list").state == "done"
    assert site.paths() == ["/list", "/listx"]


def test_a_theme_that_gives_clues_to_itself_ends(themes, serve):
    site = serve({"*": lambda r: f'<h1>x</h1><a href="/{(int(r.path[1:]) + 1) % 4}">'})
    themes.write("ring", f'start = "{site.url("/0")}"\n{ITEM}[[clues]]\ntheme = "ring"\ncss = "a"')
    themes.crawl("ring", update_clue=True)
    assert site.paths() == ["/0", "/1", "/2", "/3"]


def test_a_url_taken_out_of_start_is_left_alone(themes, board):
    themes.crawl("list")
    themes.write("list", LIST.format(url=board.site.url("/list?page=3")))
    themes.crawl("list")
    board.site.requests.clear()
    themes.again("list")
    assert board.site.paths() == ["/list?page=3"]


def test_credentials_and_redirects_stay_on_the_site(themes, serve, product):
    other = serve({"*": "<h1>Other</h1>"}, host="127.0.0.2")
    links = (other.url("/clue"), "/own", "/away", "/logout")
    page = "".join(f'<li><a href="{link}">x</a>' for link in links)
    site = serve({"/list": page, "/own": "<h1>Own</h1>", "/away": redirect(other.url("/moved"))})
    themes.write_board(site)
    themes.write("item", f'options = "username=ann;password=s3cret"\n{ITEM}')
    themes.crawl("list")
    themes.crawl("item")
    assert sorted(themes.values("item", "title")) == ["Other", "Own"]
    assert other.paths() == ["/clue"] and site.count("/logout") == 0
    assert not any(request.headers["Authorization"] for request in other.requests)
    assert all(r.headers["Authorization"] for r in site.requests if r.path == "/own")
    assert not any(
        b"s3cret" in file.read_bytes() for file in product.folder.glob("marshal.db*[bl]")
    )
