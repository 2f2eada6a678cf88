"""`marshal-crawl scrape` and `marshal_crawl.scrape`, on sites that are served on loopback."""

import csv
import json
import os
import pty
import re
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

import marshal_crawl
from tests.support.commands import wait_until
from tests.support.site import Reply

COUNT, PER_PAGE = 12, 4
NAV = "<nav>" + "".join(f"<a href=/{word}>{word}</a>" for word in ("a", "b", "c")) + "</nav>"
# Richer than the list, and the same on every page.
FEATURED = "".join(
    f"<div class=pick><img src=/{n}.png><h2><a href=/pick/{n}>Our choice number {n} of this"
    f" year</a></h2><p>Many fine words in praise of choice {n}.</p><b>${n}.00</b></div>"
    for n in range(8)
)


@pytest.fixture(autouse=True)
def own_cache(product, tmp_path, monkeypatch):
    product.environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def card(n, price=None):
    return (
        f"<li class=job><h3><a href=/job/{n}>Job number {n}</a></h3>"
        f"<span class=price>{price or f'${n}.50'}</span> <time>{n + 13}.01.2030</time></li>"
    )


def board(extra="", prices=()):
    routes = {}
    for first in range(0, COUNT, PER_PAGE):
        number = first // PER_PAGE + 1
        cards = "".join(card(n, dict(prices).get(n)) for n in range(first, first + PER_PAGE))
        more = f"<a href=/jobs?page={number + 1}>Weiter</a>" * (first + PER_PAGE < COUNT)
        path = f"/jobs?page={number}" if first else "/jobs"
        routes[path] = f"{NAV}{extra}<ul>{cards}</ul><div class=pager>{more}</div>"
    for n in range(COUNT):
        routes[f"/job/{n}"] = (
            f"{NAV}<h1>Job number {n}</h1><dl><dt>Town</dt><dd>Town {n}</dd>"
            f"<dt>Hours</dt><dd>{20 + n}</dd></dl>"
        )
    return routes


def titles(rows):
    return [row["title"] for row in rows]


ALL = [f"Job number {n}" for n in range(COUNT)]


def test_one_command_gives_the_list_and_its_details_in_a_row_and_leaves_nothing(product, serve):
    site = serve(board(FEATURED))
    result = product.run("scrape", site.url("/jobs"), "--details", "-o", "jobs.csv")
    with (product.folder / "jobs.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert titles(rows) == ALL
    assert rows[5] == {
        "title": "Job number 5",
        "link": site.url("/job/5"),
        "price": "5.5",
        "date": "2030-01-18",
        "town": "Town 5",
        "hours": "25",
        "Url": site.url("/jobs?page=2"),
    }
    assert "List: li.job, 4 on the first page." in result.stderr
    assert "12 records from 3 pages and 12 detail pages" in result.stderr
    assert [path.name for path in product.folder.rglob("*") if path.is_file()] == ["jobs.csv"]

    number = re.search(r"--list (\d) would take div.pick, 8", result.stderr)[1]
    other = product.run("scrape", site.url("/jobs"), "--list", number, "--pages", "1")
    assert [row["price"] for row in other.rows] == list(range(8))


def test_a_value_on_a_late_page_keeps_its_column_as_text(product, serve):
    site = serve(board(prices={11: "on request"}))
    rows = product.run("scrape", site.url("/jobs"), "--save", "jobs").rows
    assert [row["price"] for row in rows[10:]] == ["$10.50", "on request"]
    assert 'price = "span.price"' in (product.folder / "themes/jobs.toml").read_text()


def test_a_late_value_that_a_number_would_change_keeps_a_saved_column_as_text(product, serve):
    site = serve(board(prices={n: f"1.{n + 1}" for n in range(COUNT)}))
    rows = product.run("scrape", site.url("/jobs"), "--save", "jobs").rows
    assert [row["price"] for row in rows] == [f"1.{n + 1}" for n in range(COUNT)]


def test_an_excerpt_that_is_always_the_whole_text_is_left_out(serve):
    texts = [f"Post {n} tells at some length what {n + 2} of us did that day." for n in range(4)]
    posts = [f"<h2><a href=/{n}>Title {n}</a></h2><p>{text}</p>" for n, text in enumerate(texts)]
    routes = {f"/{n}": f"<h1>Title {n}</h1><main><p>{t}</p></main>" for n, t in enumerate(texts)}
    site = serve(routes | {"/": "".join(f"<article>{post}</article>" for post in posts)})
    rows = list(marshal_crawl.scrape(site.url(), details=True))
    assert [row["text"] for row in rows] == texts
    assert list(rows[0]) == ["title", "link", "text", "Url"]


def test_a_saved_theme_and_its_thread_give_the_same_rows_and_hold_no_secret(product, serve):
    site = serve(board())
    connection = site.url("/jobs") + ";username=ann;password=s3cret"
    result = product.run("scrape", connection, "--details", "--save", "jobs")
    assert titles(result.rows) == ALL
    text = (product.folder / "themes/jobs.toml").read_text()
    assert "s3cret" not in text + result.stderr
    assert 'each = "li.job"' in text and 'key = ["link"]' in text

    secret = {"JOBS_PASSWORD": "s3cret"}
    thread = re.search("<thread.*</thread>", result.stderr, re.DOTALL)[0]
    (product.folder / "crontab.xml").write_text(f"<crontab>{thread}</crontab>")
    product.run("schedule", "--once", env=secret)
    with (product.folder / "results/jobs.csv").open(encoding="utf-8-sig") as file:
        assert [row["hours"] for row in csv.DictReader(file)] == [str(20 + n) for n in range(COUNT)]
    again = product.run("theme", "run", "jobs", "--details", "-o", "-", env=secret)
    assert again.rows == result.rows
    assert "0 new, 0 changed" in again.stderr

    site.routes["/job/2"] = site.routes["/job/2"].replace("Town 2", "Elsewhere")
    site.routes["/jobs"] = site.routes["/jobs"].replace(card(1), "")
    del site.routes["/job/1"]
    product.run("schedule", "--once", env=secret)
    with (product.folder / "results/jobs.csv").open(encoding="utf-8-sig") as file:
        assert [row["town"] for row in csv.DictReader(file)][:2] == ["Town 0", "Elsewhere"]

    refused = product.run("scrape", site.url("/jobs"), "--save", "jobs", status=2)
    assert "exists already" in refused.stderr


def test_a_page_with_no_list_gives_status_1_and_no_file(product, serve):
    site = serve({"/": f"{NAV}<h1>About</h1><p>We are a small firm.</p>"})
    result = product.run("scrape", site.url(), "-o", "rows.csv", status=1)
    assert "shows no list" in result.stderr
    assert not (product.folder / "rows.csv").exists()
    site.routes["/feed"] = Reply(f"<?xml version='1.0'?><rss>{FEATURED}</rss>", type="text/xml")
    assert "is XML" in product.run("scrape", site.url("/feed"), status=1).stderr


def test_a_failed_page_gives_the_rows_so_far_and_status_3(product, serve):
    site = serve(board() | {"/jobs?page=3": Reply(status=500)})
    result = product.run("scrape", site.url("/jobs") + ";retries=0", status=3)
    assert titles(result.rows) == ALL[:8]
    assert "Incomplete" in result.stderr


def test_after_a_kill_the_same_command_carries_on(product, serve):
    routes, released = board(), threading.Event()
    last = routes["/job/11"]
    routes["/job/11"] = lambda request: released.wait(60) and last
    site = serve(routes)
    process = product.start("scrape", site.url("/jobs"), "--details")
    wait_until(lambda: site.count("/job/11"))
    process.kill()
    process.communicate()
    released.set()
    rows = product.run("scrape", site.url("/jobs"), "--details").rows
    assert [row["hours"] for row in rows] == list(range(20, 32))
    assert site.count("/jobs?page=3") == 1


def test_a_terminal_shows_the_first_rows_and_examples_choose_the_columns(product, serve):
    site = serve(board())
    ours, theirs = pty.openpty()
    examples = ("--example", "job=Job number 1", "--example", "pay=$1.50")
    result = product.run("scrape", site.url("/jobs"), *examples, stdout=theirs)
    os.close(theirs)
    lines = os.read(ours, 65536).decode().splitlines()
    os.close(ours)
    assert lines[:2] == ["job           pay", "Job number 0  $0.50"]
    assert len(lines) == 11 and "12 records" in result.stderr


def api(way):
    def answer(request):
        query = parse_qs(urlsplit(request.path).query)
        first = int(query.get(way, ["0"])[0])
        items = [{"id": n, "title": ALL[n]} for n in range(first, min(first + PER_PAGE, COUNT))]
        after = first + PER_PAGE if first + PER_PAGE < COUNT else None
        if way == "after":
            body, headers = {"items": items, "end_cursor": after and str(after)}, {}
        else:
            body, headers = items, {"Link": f'</api?from={after}>; rel="next"'} if after else {}
        return Reply(json.dumps(body), type="application/json", headers=headers)

    return answer


@pytest.mark.parametrize("way", ["after", "from"])
def test_python_follows_a_cursor_and_a_link_header(serve, way):
    site = serve({"*": api(way)})
    rows = list(marshal_crawl.scrape(site.url("/api")))
    assert [(row["id"], row["title"]) for row in rows] == list(enumerate(ALL))


def test_json_booleans_stay_booleans(product, serve):
    items = [{"id": n, "title": ALL[n], "open": n == 1} for n in range(3)]
    site = serve({"/": Reply(json.dumps(items), type="application/json")})
    saved = product.run("scrape", site.url(), "--save", "jobs").rows
    for rows in (saved, marshal_crawl.scrape(site.url())):
        assert [repr(row["open"]) for row in rows] == ["False", "True", "False"]
    product.run("export", "--theme", "jobs", "-o", "results/")
    assert "<open>false</open>" in next(product.folder.glob("results/**/*.xml")).read_text()


def test_python_refuses_bad_input_at_the_call():
    with pytest.raises(marshal_crawl.BadInput, match="pages must be"):
        marshal_crawl.scrape("http://127.0.0.1/", pages=0)


LOADER = """<ul id=jobs>%s</ul>%s<script>
let next = %d;
async function more() {
  if (next >= 12) return;
  const first = next; next += 4;
  jobs.insertAdjacentHTML("beforeend", await (await fetch("/cards/" + first)).text());
  if (next >= 12) document.querySelector("button")?.remove();
}
%s</script>"""
FIRST_CARDS = "".join(map(card, range(PER_PAGE)))
TALL = "<style>li { height: 600px }</style>"
AT_THE_END = "innerHeight + scrollY > document.body.scrollHeight - 50 && more()"


@pytest.mark.parametrize(
    "html",
    [
        LOADER % (FIRST_CARDS, "<button onclick=more()>Load more</button>", 4, ""),
        LOADER % ("", TALL, 0, f"more(); addEventListener('scroll', () => {AT_THE_END})"),
    ],
    ids=["load more", "no list until scripts run, then endless"],
)
def test_the_browser_gets_what_only_scripts_show(product, serve, html):
    cards = {f"/cards/{n}": "".join(map(card, range(n, n + PER_PAGE))) for n in (0, 4, 8)}
    site = serve({"/": "<!doctype html>" + html, **cards})
    assert titles(product.run("scrape", site.url(), "--save", "jobs").rows) == ALL
    if TALL in html:
        site.routes["/cards/8"] = site.routes["/cards/8"].replace(card(9), "")
        assert titles(product.run("theme", "run", "jobs").rows) == ALL[:9] + ALL[10:]
