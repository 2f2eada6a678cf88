"""Each parameter of the crawl step that needs no browser, by its effect."""

from itertools import pairwise

import pytest

from marshal_crawl.model.times import now_ms
from marshal_crawl.store.themes import clues
from tests.support.site import Reply, in_turn
from tests.support.themes import ITEM


def requests_of(site, crawl):
    site.requests.clear()
    crawl()
    return site.paths()


def test_list_to_detail(themes, board):
    listed = themes.crawl("list")
    assert (listed.state, listed.pages, listed.new, listed.clues) == ("done", 3, 15, 15)
    assert themes.states("item") == {"start": 15}
    themes.crawl("item")
    assert sorted(themes.records("item"), key=lambda row: row["Url"])[0] == {
        "title": "Item 1",
        "Url": board.site.url("/item/1"),
    }
    assert themes.states("item") == {"extracted": 15}
    assert requests_of(board.site, lambda: (themes.crawl("list"), themes.crawl("item"))) == []


@pytest.mark.parametrize(
    ("ratio", "new", "pages"),
    [(80, 0, 1), (80, 1, 2), (79, 1, 1), (80, 7, 3), (0, 7, 2), (100, 0, 3)],
)
def test_dup_ratio(themes, board, ratio, new, pages):
    themes.crawl("list", dup_ratio=ratio)
    board.count += new
    assert len(requests_of(board.site, lambda: themes.again("list", dup_ratio=ratio))) == pages
    assert len(themes.records("list")) == 15 + new


def test_dup_ratio_counts_records_where_there_are_no_clues(themes, board):
    text = (themes.folder / "list.toml").read_text()
    themes.write("list", text.partition("[[clues]]")[0])
    themes.crawl("list")
    assert requests_of(board.site, lambda: themes.again("list", dup_ratio=80)) == ["/list"]


def test_depth_and_a_shallow_walk_vouches_for_no_deeper_one(themes, board):
    assert requests_of(board.site, lambda: themes.crawl("list", depth=1)) == ["/list"]
    assert themes.again("list", depth=2, dup_ratio=80).pages == 2
    assert themes.again("list", depth=2, dup_ratio=80).pages == 1
    assert themes.again("list", dup_ratio=80).pages == 3
    assert len(themes.records("list")) == 15


def test_a_repaired_next_page_reaches_the_older_items(themes, board):
    good = (themes.folder / "list.toml").read_text()
    themes.write("list", good.replace("a.next", "a.nxt"))
    themes.crawl("list", dup_ratio=80)
    themes.write("list", good)
    themes.again("list", dup_ratio=80)
    assert len(themes.records("list")) == 15


def test_width_takes_the_longest_waiting_first_even_when_all_are_renewed(themes, board):
    themes.crawl("list")
    turns = [requests_of(board.site, lambda: themes.again("item", width=5)) for _ in range(3)]
    assert [sorted(int(path[6:]) for path in turn) for turn in turns] == [
        [11, 12, 13, 14, 15],
        [6, 7, 8, 9, 10],
        [1, 2, 3, 4, 5],
    ]


@pytest.mark.parametrize(("update", "states"), [(False, {"extracted": 15}), (True, {"start": 15})])
def test_update_clue(themes, board, update, states):
    themes.crawl("list")
    themes.crawl("item")
    themes.again("list", update_clue=update)
    assert themes.states("item") == states


def test_renew_and_period(themes, board, monkeypatch):
    themes.crawl("list")
    assert themes.crawl("list", renew=True, period=3600).pages == 0
    monkeypatch.setattr(clues, "now_ms", lambda: now_ms() + 3601_000)
    assert themes.crawl("list", period=3600).pages == 0
    assert themes.crawl("list", renew=True, period=3600).pages == 3
    # The clock is put right, so that the clue now seems to come from the future.
    monkeypatch.undo()
    assert themes.crawl("list", renew=True, period=3600).pages == 3
    assert themes.crawl("list", renew=True, period=3600).pages == 0


def test_load_timeout_replaces_the_themes(themes, serve):
    site = serve({"/": Reply("<h1>Late</h1>", delay=0.4)})
    themes.write("item", f'start = "{site.url()}"\noptions = "timeout=30;retries=0"\n{ITEM}')
    outcome = themes.crawl("item", load_timeout=0.1)
    assert (outcome.state, themes.states("item")) == ("failed", {"failed": 1})
    assert themes.crawl("item").pages == 1


@pytest.mark.parametrize(
    ("parameters", "attempts"),
    [
        ({}, 2),
        ({"resume_page_load": False, "resume_max_count": 4}, 1),
        ({"resume_page_load": True}, 3),
        ({"resume_page_load": True, "resume_max_count": 4}, 4),
    ],
)
def test_attempts(themes, serve, parameters, attempts):
    site = serve({"/": Reply(status=500)})
    themes.write("item", f'start = "{site.url()}"\noptions = "retries=1"\n{ITEM}')
    themes.crawl("item", **parameters)
    assert site.count("/") == attempts


def test_a_later_attempt_gives_the_record(themes, serve):
    site = serve({"/": in_turn(Reply(status=500), "<h1>Here</h1>")})
    themes.write("item", f'start = "{site.url()}"\n{ITEM}')
    themes.crawl("item", resume_page_load=True, resume_max_count=2)
    assert themes.values("item", "title") == ["Here"]


def test_idle_is_a_random_pause_after_each_page(themes, board):
    themes.crawl("list")
    board.site.requests.clear()
    board.site.most_at_once = 0
    themes.crawl("item", min_idle=0.02, max_idle=0.12)
    times = [request.time for request in board.site.requests if "item" in request.path]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert board.site.most_at_once == 1
    assert len(gaps) == 14 and min(gaps) > 0.019 and max(gaps) - min(gaps) > 0.02


def test_max_pages_is_exact(themes, board):
    themes.crawl("list")
    themes.write("item", f'options = "max_pages=4"\n{ITEM}')
    themes.crawl("item")
    assert themes.states("item") == {"extracted": 4, "start": 11}


def test_link_rules_apply_to_clues(themes, board):
    text = (themes.folder / "list.toml").read_text()
    themes.write("list", f'options = "skip_link_with_matching_url=item/1."{text}')
    assert themes.crawl("list").skipped == {"rules": 6}
    assert themes.states("item") == {"start": 9}
