"""A default harvest fetches every page, and few of the links that only vary one."""

import json
import random
import sqlite3
import time
from itertools import count, permutations
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from marshal_crawl.model.queries import without_sessions, without_tracking
from marshal_crawl.model.urls import key_of
from tests.support.commands import wait_until
from tests.support.site import Reply, html, in_turn

FACETS = {
    "sort": ["new", "old", "title", "votes"],
    "state": ["open", "closed"],
    "label": ["bug", "idea", "docs"],
    "owner": ["1", "2", "3"],
    "due": ["soon", "late", "never"],
}
ISSUES = range(1, 46)


def anchor(href, text="more", rel=""):
    return f'<p><a rel="{rel}" href="{href}">{text}</a>'


class Tracker:
    """45 issues in a list with 960 settings, which it echoes and shuffles. It counts visitors."""

    def __init__(self, slowest=0):
        self.visitors, self.slowest = count(1000), slowest

    def __call__(self, request):
        path, query = urlsplit(request.path)[2:4]
        given = dict(parse_qsl(query))
        title, body = path, anchor("/issues", "Issues")
        if path == "/issues":
            body += self.list(given)
        elif path.startswith("/issues/"):
            body += f"<p>Lamp {path[8:]} is broken"
        if path == "/login":
            body += "<p>Name and password"
        else:
            body += f"<p>Visitor {next(self.visitors)}"
        body += anchor("/login?" + urlencode({"next": request.path}), "Sign in")
        body += f"<p>Page: {random.randrange(99)}ms"
        return Reply(html(title, body=body), delay=random.random() * self.slowest)

    def list(self, given):
        page = int(given.pop("page", 1))
        # Only a filter leads to the closed ones.
        shown = [n for n in ISSUES if (n > 33) == (given.get("state") == "closed")]
        for name in given.keys() & {"label", "owner", "due"}:
            shown = [n for n in shown if FACETS[name][n // len(name) % 3] == given[name]]
        shown = shown[::-1] if given.get("sort") in ("old", "votes") else shown
        body = f"<p>{len(shown)} issues with {' and '.join(given.values())}"
        for name, values in FACETS.items():
            body += "".join(anchor("?" + urlencode(given | {name: v}), v) for v in values)
        body += "".join(anchor(f"/issues/{n}", f"Lamp {n}") for n in shown[page * 5 - 5 : page * 5])
        if page * 5 < len(shown):
            shuffled = random.sample(list(given.items()), len(given))
            body += anchor("?" + urlencode([("page", page + 1), *shuffled]), "Next")
        return body


def blog(comments=2):
    routes = {"/": html("Blog", *(f"/post{n}/" for n in range(30)))}
    for n in range(30):
        replies = [f"/post{n}/?reply={n * 10 + c}" for c in range(comments)]
        body = f"<link rel=canonical href=/post{n}/><p>Report {n}"
        for c, reply in enumerate(replies):
            body += f"<p>Reader{n}x{c} says so" + anchor(reply, "Reply to this", "nofollow")
        routes[f"/post{n}/"] = html(f"Post {n}", body=body)
        for c, reply in enumerate(replies):
            routes[reply] = html(f"Post {n}", body=f"{body}<p>Reply to Reader{n}x{c}")
    return routes


def places(result):
    return [(row["Url"], row["Depth"], row["ParentUrl"]) for row in result.rows]


@pytest.mark.sqlite_only
def test_a_blog_has_no_copies_and_its_earlier_copies_are_not_gone(serve, product):
    site = serve(blog())
    assert len(product.harvest(site.url() + ";variants=all").rows) == 91
    # As if a release without the option had stored them, under the identity of the defaults.
    product.run("harvest", site.url(), "--store", "other.db")
    with sqlite3.connect(product.folder / "other.db") as other:
        [(identity,)] = other.execute("SELECT identity FROM run")
    with sqlite3.connect(product.store) as db:
        db.execute("UPDATE run SET identity = ?", (identity,))
        db.execute("UPDATE reached SET harvest = ?", (key_of(identity),))
    site.requests.clear()
    result = product.harvest(site.url())
    assert list(result.by_path()) == ["/", *(f"/post{n}/" for n in range(30))]
    assert len(site.paths()) < 45
    assert "variant 60" in result.stderr
    assert "(reply); variants=all" in result.stderr
    assert product.run("changes", "--site", site.url()).rows == []


@pytest.mark.both_stores
def test_filters_end_with_the_same_rows_after_a_kill_and_with_workers(serve, product):
    site = serve({"*": Tracker()})
    first = product.harvest(site.url())
    assert {f"/issues/{n}" for n in ISSUES} <= set(first.by_path())
    assert {f"/issues?page={n}" for n in range(2, 8)} <= set(first.by_path())
    assert len(site.paths()) < 250
    assert len(site.paths()) == len(set(site.paths()))

    site.routes["*"] = Tracker(slowest=0.02)
    site.requests.clear()
    process = product.start("harvest", site.url())
    wait_until(lambda: len(site.requests) > 70)
    process.kill()
    process.communicate()
    again = product.harvest(site.url() + ";workers=2")
    assert "Resuming" in again.stderr
    assert places(again) == places(first)


def test_ids_and_paging_are_followed_whatever_marks_they_have(serve, product):
    routes, starts = {}, []

    def add(path, title, body="", canonical=None):
        head = f"<meta name=robots content=noindex><link rel=canonical href={canonical}>"
        routes[path] = html(title, body=(head if canonical else "") + body)

    for name in ("id", "p", "title", "topic_id"):
        for n in range(12):
            starts.append(f"/show?{name}={n}")
            add(starts[-1], "The same", "<p>The same", "/show")
    for n in range(30):
        # Under other names, their content tells. The first few have been deleted.
        starts += [f"/article?nr={n}", f"/price?code={n}"]
        if n > 5:
            add(f"/article?nr={n}", f"Article {n}", canonical="/article")
        add(f"/price?code={n}", "Price", f"<p>It costs {n % 7}.{n % 5}")
    for paging in ("page={}", "cursor=x{}", "sort=new&page={}", "kind=a&seite={}"):
        starts.append("/list?" + paging.format(0))
        for n in range(12):
            more = anchor("?" + paging.format(n + 1), rel="nofollow") if n < 11 else ""
            entry = f"<p>Entry {n}" + anchor(f"/entry{n}") if "seite" in paging else ""
            add("/list?" + paging.format(n), "List", entry + more, "/list")
    # Two parameters that multiply, and each page has figures of its own.
    for year in range(6):
        for ward in range(6):
            others = [f"?year={n}&ward={ward}" for n in range(6)]
            others += [f"?year={year}&ward={n}" for n in range(6)]
            figure = f"<p>Population {1000 + year * 6 + ward}"
            add(f"/census?year={year}&ward={ward}", "Census", figure + "".join(map(anchor, others)))
    # A filter that shows nothing on most pages is still tried on each.
    for n in range(20):
        add(f"/project{n}", "Project", anchor("?state=closed"))
        add(f"/project{n}?state=closed", "Project", anchor("/closed") if n == 18 else "<p>None")
    add("/closed", "Closed")
    plain = ["/census?year=0&ward=0", *(f"/project{n}" for n in range(20))]
    routes["/"] = html("Home", *plain, body="".join(anchor(url, rel="nofollow") for url in starts))
    rows = product.harvest(serve(routes).url()).by_path()
    assert set(routes) - set(rows) == set()


def test_max_pages_and_rules(serve, product):
    items = [f"/?item={n}" for n in range(300)]
    site = serve({"/": html("Home", *items)} | {url: html(url) for url in items})
    assert list(product.harvest(site.url() + ";max_pages=20").by_path()) == ["/", *items[:19]]
    assert len(site.paths()) < 40
    site = serve(blog(comments=1))
    for option in ("keys=reply", "follow_link_with_matching_url=post"):
        assert len(product.harvest(f"{site.url()};{option}").rows) == 61


def test_tracking_and_sessions_give_one_row_and_no_change(serve, product):
    sessions = count(10**9)

    def page(request):
        cookie = request.headers["Cookie"] or f"PHPSESSID=s{next(sessions)}"
        links = [f"/a?{cookie}", f"/b?id=1&{cookie}", "/a?utm_source=x", "/c?gclid=7&utm_term=y"]
        body = "".join(map(anchor, [*links, *([f"/d?{cookie}"] * (request.path == "/c"))]))
        headers = {} if request.headers["Cookie"] else {"Set-Cookie": cookie}
        return Reply(html(request.path, body=body), headers=headers)

    site = serve({"*": page})
    for _ in range(2):
        result = product.harvest(site.url())
        assert list(result.by_path()) == ["/", "/a", "/b?id=1", "/c", "/d"]
    assert "utm_source" in result.stderr
    assert product.run("changes", "--site", site.url()).rows == []


@pytest.mark.sqlite_only
def test_a_page_of_an_earlier_release_gets_its_canonical_after_a_304(serve, product):
    page = Reply(html("Home", body="<link rel=canonical href=/home>"), headers={"ETag": "1"})
    site = serve({"/": in_turn(page, Reply(status=304))})
    product.harvest(site.url())
    with sqlite3.connect(product.store) as db:
        db.execute("UPDATE visit SET canonical = NULL")
        db.execute("UPDATE run SET description = json_remove(description, '$.variants')")
    assert product.harvest(site.url()).rows[0]["Canonical"] == site.url("/home")


def test_only_tracking_and_a_sessions_id_are_cut():
    assert without_tracking("http://h/?utm_x=1&a=utm_y&autm_z=2") == "http://h/?a=utm_y&autm_z=2"
    long = "0123456789abcdef"
    cookies = [("lang", "en"), ("board_sid", long), ("seen", long[::-1])]
    kept = ["http://h/?lang=en", f"http://h/?id={long[::-1]}", f"http://h/?sid={long}0"]
    assert without_sessions([*kept, f"http://h/?t=1&sid={long}"], cookies) == [
        *kept,
        "http://h/?t=1",
    ]


def wiki(request):
    """Twelve articles. Each tool is noindex, names its page, and links to tools for more names."""
    path, query = urlsplit(request.path)[2:4]
    given = dict(parse_qsl(query))
    name = given.get("title", path.rpartition("/")[2])
    if path == "/":
        body = "".join(anchor(f"/index?view=article&title=Topic{n}") for n in range(12))
        return html("Wiki", "/wiki/Wanted", body=body)
    tools = anchor(f"/index?title={name}&action=info") + anchor(f"/index?page=/{name}", "Sign in")
    if given.get("view"):
        return html(name, body=f"<p>All about {name}{tools}")
    wanted = range(200 if name == "Wanted" else 1)
    tools += "".join(anchor(f"/index?title={name}_{n}&action=edit", "Create") for n in wanted)
    head = '<meta name=robots content="noindex,nofollow">'
    return html(f"Tool for {name}", body=f"{head}<p>{name} has {len(request.path)} bytes{tools}")


def test_actions_on_ever_new_ids_end_and_articles_with_settings_do_not(serve, product):
    site = serve({"*": wiki})
    rows = product.harvest(site.url()).by_path()
    assert {f"/index?view=article&title=Topic{n}" for n in range(12)} <= set(rows)
    assert len(requests := site.paths()) < 80
    for rule in ("", ";store_with_matching_url=view="):
        site.requests.clear()
        documents = product.run("documents", site.url() + rule).rows
        assert sum("view=" in each["Url"] for each in documents) == 12
        assert len(site.paths()) < len(requests) + 10


class Table:
    """A list of trees that can be sorted and filtered, with each view as JSON too."""

    def __init__(self):
        self.girths = {n: 100 + n for n in range(30)}

    def __call__(self, request):
        path, query = urlsplit(request.path)[2:4]
        given = dict(parse_qsl(query))
        if path.startswith("/trees/"):
            return html(f"Tree {path[7:]}", body=f"<p>Its girth is {self.girths[int(path[7:])]}")
        shown = [n for n in self.girths if given.get("ward", str(n % 2)) == str(n % 2)]
        random.Random(given.get("_sort", 0)).shuffle(shown)
        if path.endswith(".json"):
            answer = {"rows": [self.girths[n] for n in shown], "query_ms": random.random()}
            return Reply(json.dumps(answer), type="application/json")
        choices = [("_sort", f"column{n}") for n in range(12)] + [("ward", 0), ("ward", 1)]
        body = "".join(anchor("/trees?" + urlencode(given | {k: v}), "By") for k, v in choices)
        body += anchor("/trees.json?" + urlencode(given | {"_labels": "on"}), "JSON")
        body += "".join(f"<p><a href=/trees/{n}>Tree {n}</a> {self.girths[n]}" for n in shown)
        return html(f"Trees {query}", body=body)


def test_a_lists_exports_are_no_news_and_its_variants_get_no_lines(serve, product):
    site = serve({"*": (table := Table())})
    assert {f"/trees/{n}" for n in range(30)} <= set(product.harvest(site.url("/trees")).by_path())
    assert len(site.paths()) < 80
    product.harvest(site.url("/trees"))
    assert product.run("changes", "--site", site.url()).rows == []
    table.girths[7] = 999
    rows = product.harvest(site.url("/trees")).by_path()
    changed = [row["Url"] for row in product.run("changes", "--site", site.url()).rows]
    assert changed[0] == site.url("/trees/7")
    sorted_views = {site.url(path) for path in rows if "_sort" in path}
    assert sorted_views
    assert not sorted_views & set(changed)
    hits = {hit["url"] for hit in product.run("search", "999", "--limit", 100).rows}
    assert sorted_views & hits


def test_a_link_to_a_place_in_a_page_is_a_copy_but_a_viewer_with_other_data_is_not(serve, product):
    routes = {"/": html("Home", "/topic", "/viewer")}
    posts = ["?post=1", "?post=2"]
    for query in ("", *posts):
        routes[f"/topic{query}"] = html("Topic", *posts, body=f"<input value='{query}'>")
        routes[f"/viewer{query}"] = html("Viewer", *posts, body=f"<script>d='{query}'</script>")
    rows = product.harvest(serve(routes).url()).by_path()
    assert set(routes) - set(rows) == {"/topic?post=1", "/topic?post=2"}


def test_a_new_topic_is_reported_though_it_names_another_url_and_a_style(serve, product):
    def forum(topics):
        urls = {n: f"/index?f=2&t={n}&style=3" for n in topics}
        head = "<link rel=canonical href=/index?t={}>"
        return {"/index?f=2": html("Forum", body="".join(map(anchor, urls.values())))} | {
            url: html(f"Lamp {n} - Forum", body=f"{head.format(n)}<p>Lamp{n} is out")
            for n, url in urls.items()
        }

    site = serve(forum(range(8)))
    product.harvest(site.url("/index?f=2"))
    site.routes |= forum(range(9))
    product.harvest(site.url("/index?f=2"))
    first = product.run("changes", "--site", site.url()).rows[0]
    assert (first["change"], first["Url"]) == ("new", site.url("/index?f=2&t=8&style=3"))


@pytest.mark.both_stores
def test_real_pages_behind_empty_or_deleted_ones_are_found_on_every_run(serve, product):
    routes = {}
    for n in range(14):
        gone = "<meta name=robots content=noindex><p>No longer available"
        routes[f"/a?view=article&id={n}"] = html("Article", body=gone if n < 9 else f"<p>Text{n}")
    for year in range(2015, 2025):
        for ward in range(8):
            figure = f"Population {year * 31 + ward}" if year > 2018 else "No data"
            routes[f"/table?ward=w{ward}&year={year}"] = html("Table", body=f"<p>{figure}")
    for home, away in permutations(["ajax", "lyon", "porto", "roma", "basel", "celtic"], 2):
        table = f"<table><tr><td>{home}<td>{len(away) % 2}<tr><td>{away}<td>won</table>"
        routes[f"/match?home={home}&away={away}"] = html("Match", body=table)
    real = {path for path, page in routes.items() if "No " not in page}
    site = serve(routes | {"/": html("Home", body="".join(map(anchor, routes)))})
    first = product.harvest(site.url())
    assert real <= set(first.by_path())
    left_out = product.run("export", "skipped", "-o", "-").rows
    assert len(left_out) + len(first.rows) == len(routes) + 1
    assert f"variant {len(left_out)}." in first.stderr
    assert places(product.harvest(site.url() + ";workers=2")) == places(first)


def test_a_calendar_ends_and_gives_the_events_that_follow_empty_months(serve, product):
    events = {"2027-08": "Regatta", "2028-06": "Lantern parade", "2026-02": "Carnival"}

    def calendar(request):
        month = request.path.partition("=")[2] or "2027-01"
        number = int(month[:4]) * 12 + int(month[5:]) - 1
        others = [f"{n // 12}-{n % 12 + 1:02}" for n in (number + s for s in (-12, -1, 1, 12))]
        body = "".join(anchor(f"/?month={other}") for other in others)
        return html(month, body=f"<h1>{month}</h1><p>{events.get(month, 'No events')}{body}")

    rows = product.harvest(serve({"*": calendar}).url()).by_path()
    assert {f"/?month={month}" for month in events} <= set(rows)
    assert len(rows) < 70


def test_a_reply_link_that_disowns_its_page_in_every_way_gets_no_row(serve, product):
    post = "<link rel=canonical href=/post><p>Report" + anchor("/post?to=68", rel="nofollow")
    form = f"<meta name=robots content=noindex>{post}<p>Cancel your answer"
    routes = {"/post": html("Post", body=post), "/post?to=68": html("Post", body=form)}
    site = serve(routes | {"/": html("Blog", "/post")})
    assert list(product.harvest(site.url()).by_path()) == ["/", "/post"]


@pytest.mark.parametrize("command", [("harvest", ""), ("documents", ";markdown=true")])
def test_a_setting_that_every_link_hands_on_and_doubles_ends(serve, product, command):
    def page(request):
        path, _, query = request.path.partition("?")
        size = int(query.partition("=")[2] or 60)
        links = [f"/{n}?{query}".rstrip("?") for n in range(10)]
        links += [f"/?count={size * 2}", f"/?count={size // 2}"] if path == "/" else []
        return html(path, body=f"<p>Log of {path}" + "".join(map(anchor, links)))

    site = serve({"*": page})
    rows = product.run(command[0], site.url() + command[1], "-o", "-").rows
    assert {site.url(f"/{n}") for n in range(10)} <= {row["Url"] for row in rows}
    assert len(site.paths()) < 100


def test_every_page_of_a_version_is_read_though_few_differ(serve, product):
    def page(request):
        path, sign, query = request.path.partition("?")
        n = int(path[1:] or 0)
        links = [f"/{child}{sign}{query}" for child in range(3 * n + 1, min(3 * n + 4, 60))]
        text = f"<p>Manual {query[2:] or 1}<p>Part {n}" + "<p>New" * (request.path == "/51?v=3")
        return html(f"Chapter {n}", body=text + "".join(map(anchor, [*links, "/?v=2", "/?v=3"])))

    rows = product.harvest(serve({"*": page}).url()).by_path()
    assert {f"/{n}?v=3" for n in range(1, 60)} <= set(rows)


def test_nofollow_on_every_page_says_nothing(serve, product):
    def page(request):
        name = dict(parse_qsl(urlsplit(request.path).query)).get("f")
        links = [f"/?a=blob&f={name}&hb={n}&w={n}&x={n}" for n in "12"] if name else files
        body = f"<meta name=robots content=nofollow><p>{name or ' '.join(files)}"
        return html(name or "Tree", body=body + "".join(map(anchor, links)))

    files = [f"/?a=blob&f=n{n}.txt" for n in range(30)]
    assert set(files) <= set(product.harvest(serve({"*": page}).url()).by_path())


def test_an_items_way_back_to_its_list_is_cut():
    for way_back in ("url=/notes/?page%3D2", "returnTo=%2Fsearch"):
        url = without_tracking(f"http://h/notes/details/?id=6&{way_back}")
        assert url == "http://h/notes/details/?id=6"
    for kept in ("view?id=1&url=/docs/a", "view?id=1&url=/", "in?back=/a", "f?id=1&back=red"):
        assert without_tracking(f"http://h/{kept}") == f"http://h/{kept}"


def test_no_sample_opens_the_form_that_locks_a_page(serve, product):
    def page(n):
        forms = anchor(f"/wiki?id={n}&do=edit") + anchor(f"/wiki?action=delete&id={n}")
        return html(f"Page {n}", body=forms + anchor("/sandbox?do=edit", rel="nofollow"))

    routes = {f"/wiki?id={n}": page(n) for n in range(3)}
    # This form is all that there is of its record.
    routes |= {"/admin?action=edit&id=9": html("Record"), "/help?mode=edit": html("How to edit")}
    site = serve(routes | {"/": html("Home", *routes)})
    result = product.harvest(site.url())
    assert set(site.paths()) - {"/", "/robots.txt"} == set(routes)
    assert "(do, action)" in result.stderr


def views(extra):
    """Ten articles, each with three views that show the same, and `extra(path)` on every page."""

    def answer(request):
        path = urlsplit(request.path).path
        if path == "/":
            body = "".join(anchor(f"/a{n}", f"Article {n}") for n in range(10))
        else:
            body = f"<p>Text of {path}" + anchor("?tab=main", "Main")
            body += "".join(anchor(f"?sort={way}", way) for way in ("up", "down"))
        return html(path, body=extra(request.path) + body)

    return {"*": answer}


@pytest.mark.parametrize(
    "source", ["/count?id=7&amp;{}", "/count.gif?t={}123", "/captcha?r=0.{}&size=2"]
)
def test_an_image_that_dodges_the_cache_makes_no_view_a_new_page(serve, product, source):
    seconds = count(int(time.time()))
    site = serve(views(lambda _: f'<img src="{source.format(next(seconds))}">'))
    assert list(product.harvest(site.url()).by_path()) == ["/", *(f"/a{n}" for n in range(10))]


@pytest.mark.parametrize("mark", ["class='top breadcrumbs'", "aria-label=Breadcrumb"])
def test_a_trail_of_the_last_visits_makes_no_view_a_new_page(serve, product, mark):
    visited = []

    def trail(path):
        visited.append(urlsplit(path).path)
        crumbs = (f"• <a class=breadcrumbs href={each}>{each}</a>" for each in visited[-30:])
        return f"<nav {mark}>Trace: {' '.join(crumbs)}</nav>"

    site = serve(views(trail))
    assert list(product.harvest(site.url()).by_path()) == ["/", *(f"/a{n}" for n in range(10))]


@pytest.mark.parametrize(
    "own",
    [
        "<img src='/camera?time={recent}'>",
        "<img src='/camera?time={old}'>",
        "<p class=breadcrumb><a href=/>Home</a> / Folder {old}</p>",
        "<p class=breadcrumb><a href=/>Home</a> / <a href='{path}'>Folder {old}</a></p>",
        "<div class=has-breadcrumbs><a href=/>Folder {old}</a></div>",
    ],
)
def test_a_page_that_differs_only_in_its_image_or_its_own_crumb_is_kept(serve, product, own):
    now = int(time.time())
    paths = [f"/show?at={now - n}" for n in range(12)]
    routes = {
        path: html(
            "Show",
            body=f"<p>Our town{own}".format(path=path, recent=now - n, old=1_600_000_000 + n),
        )
        for n, path in enumerate(paths)
    }
    links = "".join(anchor(path, rel="nofollow") for path in paths)
    site = serve(routes | {"/": html("Show", body=links)})
    assert list(product.harvest(site.url()).by_path()) == ["/", *paths]
