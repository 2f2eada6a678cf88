from contextlib import closing
from functools import partial
from secrets import token_hex

import pytest

from marshal_crawl.store.db.connect import open_store
from tests.changes.sites import changes, validated
from tests.support.commands import wait_until
from tests.support.router import Router
from tests.support.site import Reply, html, in_turn, redirect

pytestmark = pytest.mark.both_stores


def test_a_change_below_a_start_page_that_answers_304_is_found(serve, product):
    pages = {"/": html("Home", "/a", "/moved"), "/a": html("A", "/b"), "/b": html("B", body="one")}
    site = serve(validated(pages | {"/target": html("Target")}))
    site.routes["/moved"] = Reply(status=301, headers={"Location": "/target"})
    first = product.harvest(site.url())
    assert set(changes(product, site).values()) == {"new"}

    site.routes |= validated({"/b": html("B", "/a", body="<p>two")})
    site.requests.clear()
    second = product.harvest(site.url()).by_path()
    assert [each.path for each in site.requests if getattr(each, "was_sent", False)] == ["/b"]
    times = {"LoadTime": 0, "FetchedAt": 0}
    for path in ("/", "/a", "/moved"):
        assert second[path] | times == first.by_path()[path] | times
    [change] = product.run("changes", "--site", site.url()).rows
    assert (change["change"], change["Url"]) == ("changed", site.url("/b"))
    assert change["diff"].split("\n")[1:] == ["-one", "+/a", "+two"]
    assert change["links_added"] == [site.url("/a")]
    assert product.run("export", "Page", "--run", 1, "-o", "-").stdout == first.stdout


def test_a_variant_has_its_own_validators_and_fresh_sends_none(serve, product):
    date = "Wed, 01 Jan 2020 00:00:00 GMT"

    def page(request):
        if request.headers["If-Modified-Since"] == date:
            return Reply(status=304, type=None)
        return Reply(html(request.headers["User-Agent"]), headers={"Last-Modified": date})

    site = serve({"/": page})
    for options in ("user_agent=one", "user_agent=two", "user_agent=one"):
        product.harvest(f"{site.url()};{options}")
    # The revalidated answer is the newest, though its response was stored first.
    assert product.sql("SELECT Title FROM page") == [{"Title": "one"}]
    assert changes(product, site) == {}
    product.harvest(site.url() + ";user_agent=one;fresh=true")
    asked = [each.headers["If-Modified-Since"] for each in site.requests if each.path == "/"]
    assert asked == [None, None, date, None]


def test_a_304_does_not_vouch_for_style_sheets_captures_or_scripts(serve, product):
    def assets(colour):
        script = f"onload = () => document.body.append('{colour}')"
        style = f"body {{ background: {colour} }}"
        return validated({"/s.css": style}, "text/css") | validated(
            {"/s.js": script}, "text/javascript"
        )

    page = "<link rel=stylesheet href=/s.css><script src=/s.js></script><img src=/i><p>Hello</p>"
    site = serve(validated({"/": page}) | validated({"/i": "GIF"}, "image/gif") | assets("red"))
    connection = site.url() + ";tables=all;javascript=true;columns=Url,Image;captureDelay=0"
    [first] = product.harvest(connection).rows
    site.routes |= assets("blue")
    site.requests.clear()
    [second] = product.harvest(connection).rows
    assert [each.was_sent for each in site.requests if each.path == "/"] == [False]
    assert False in [each.was_sent for each in site.requests if each.path == "/i"]
    assert first["Image"] != second["Image"]
    assert product.sql("SELECT File FROM page_link") == [{"File": b"body { background: blue }"}]
    assert product.sql("SELECT Original FROM page_image") == [{"Original": b"GIF"}]
    [change] = product.run("changes", "--site", site.url()).rows
    assert change["diff"].endswith("-red\n+blue")


def test_what_was_not_reached_is_not_gone(serve, product):
    hubs = {"/hub": html("Hub", "/leaf"), "/staff": html("Staff", "/desk")}
    site = serve({"/": html("Home", "/hub", "/staff", "/old"), "*": html("Leaf")} | hubs)
    connection = site.url() + ";retries=0"
    product.harvest(connection)
    site.routes |= {"/": html("Home", "/hub", "/staff"), "/hub": None}
    product.harvest(connection, status=3)
    assert changes(product, site) == {"/": "changed"}
    site.routes |= hubs
    product.harvest(connection + ";max_pages=2")
    assert changes(product, site) == {}
    assert [row["StatusCode"] for row in product.sql("SELECT StatusCode FROM page")] == [200] * 6

    site.routes["/staff"] = Reply(html("Sign in"), 403)
    product.harvest(connection)
    assert changes(product, site) == {"/staff": "changed", "/old": "gone"}
    shown = {row["Url"] for row in product.sql("SELECT Url FROM page")}
    assert site.url("/desk") in shown
    assert site.url("/old") not in shown


def test_a_link_that_moves_while_a_run_is_down_is_not_gone(serve, product):
    site = serve({"/": html("Home", "/hub"), "/hub": html("Hub", "/leaf"), "/leaf": html("Leaf")})
    product.harvest(site.url())
    site.routes["/hub"] = Reply(delay=60)
    process = product.start("harvest", site.url())
    wait_until(lambda: site.count("/hub") == 2)
    process.kill()
    process.communicate()
    site.routes |= {"/": html("Home", "/hub", "/leaf"), "/hub": html("Hub")}
    product.harvest(site.url())
    assert changes(product, site) == {"/hub": "changed"}


def test_the_router_pages_through_changes_and_its_queries_hide_none(serve, product):
    site = serve({"/": html("Home", "/a", "/b"), "*": html("Old")})
    product.harvest(site.url())
    product.harvest(site.url() + ";username=ann;password=secret")
    with closing(Router(product)) as router:
        ask = partial(router.ask, op="changes", connection=site.url() + ";maxDepth=2")
        first = ask(limit=2)
        rest = ask(after=first.end["cursor"])
        assert first.column("Url") + rest.column("Url") == [site.url(p) for p in ("/", "/a", "/b")]
        site.routes["/a"] = Reply("", 410)
        router.ask(table="Page", connection=site.url())
        later = ask(after=rest.end["cursor"])
        assert [(row["change"], row["Title"]) for row in later.rows] == [("gone", "Old")]
        assert ask(after=later.end["cursor"]).rows == []
        assert ask(after="soon").code == "bad_request"
        assert ask(connection="http://never.test").code == "not_stored"
    product.harvest(site.url())
    assert changes(product, site) == {"/a": "gone"}
    assert len(product.run("changes", "--site", site.url(), "--since", "1h").rows) == 7
    refused = product.run("changes", "--site", site.url(), "--since", "Monday", status=2)
    assert "--since must be a time" in refused.stderr


def test_a_cursor_past_the_end_of_the_log_is_refused(serve, product):
    site = serve({"/": html("Home")})
    product.harvest(site.url())
    command = ("changes", "--site", site.url(), "--after")
    assert product.run(*command, 1).rows == []
    assert "past the end of the log, which is 1" in product.run(*command, 2, status=2).stderr
    with closing(Router(product)) as router:
        assert router.ask(op="changes", site=site.url(), after="2").code == "bad_request"


@pytest.mark.sqlite_only
def test_a_cursor_of_another_store_is_refused(serve, product):
    site = serve({"/": html("Home", "/a"), "/a": html("A")})
    stored = {"table": "Page", "connection": site.url(), "source": "store", "limit": 1}
    changes = {"op": "changes", "site": site.url(), "limit": 1}
    product.harvest(site.url(), "--store", "other.db")
    with closing(Router(product, "--store", "other.db")) as router:
        cursors = [router.ask(**ask).end["cursor"] for ask in (stored, changes)]
    assert int(cursors[1]) > 10**14
    product.harvest(site.url())
    # Two random bases may be equal, which would fail this test now and then.
    with open_store(product.store) as db:
        db.execute("UPDATE store SET cursor_base = ?", (int(cursors[1]) - 1 - 10**11,))
    with closing(Router(product)) as router:
        for ask, cursor in zip((stored, changes), cursors, strict=True):
            assert "from another store" in router.ask(**ask, after=cursor).end["error"]["message"]


def test_the_summary_of_a_recrawl_counts_its_changes(serve, product):
    site = serve({"/": html("Home", "/a"), "/a": html("A", body="one")})
    assert "Changes" not in product.harvest(site.url()).stderr
    site.routes["/a"] = html("A", body="two")
    assert "Changes: 0 new, 1 changed, 0 gone." in product.harvest(site.url()).stderr


def test_gone_under_a_store_rule(serve, product):
    hubs = {"/": html("", "/a", "/x", "/y"), "/a": html("", "/b"), "/b": html("", "/z")}
    site = serve(hubs | {"*": html("wanted")})
    connection = site.url() + ";store_with_matching_content=wanted"
    product.harvest(connection)
    site.routes |= {"/": html("", "/a", "/x"), "/x": Reply("", 404), "/a": Reply("", 403)}
    product.harvest(connection)
    assert changes(product, site) == {"/x": "gone", "/y": "gone"}


SHOP = {
    "/": html("Home", "/about", "/shop", body="<p>Welcome"),
    "/about": html("About", body="<p>Who we are"),
    "/shop": html("Shop", "/shop/lamp", body="<p>Wares"),
    "/shop/lamp": html("Lamp", body="<p>Bright"),
}


def notice(*links):
    return lambda request: html("Shop", *links, body=f"<p>Back soon. Ray 1{token_hex(4)}")


@pytest.mark.parametrize(
    ("down", "status"),
    [
        ({path: notice() for path in SHOP}, 1),
        ({path: notice("/about") for path in SHOP}, 1),
        ({path: notice("/admin") for path in SHOP} | {"/admin": html("Log in")}, 1),
        ({path: redirect("/down") for path in SHOP} | {"/down": notice()}, 1),
        ({path: Reply(status=503) for path in SHOP} | {"/": notice()}, 1),
        (None, 1),
        ({"/shop": notice(), "/shop/lamp": notice()}, 0),
    ],
    ids=[
        "everywhere",
        "with a menu",
        "with a link",
        "by redirect",
        "and 503",
        "for a moment",
        "in a section",
    ],
)
def test_pages_behind_a_maintenance_notice_are_not_gone(serve, product, down, status):
    site = serve(dict(SHOP))
    connection = site.url() + ";retries=0"
    product.harvest(connection)
    site.routes |= down or {"/": in_turn(notice(), SHOP["/"])}
    told = "pages that differed now give one" if status else "seems to have shown a notice"
    assert told in product.harvest(connection, status=status).stderr
    assert "gone" not in changes(product, site).values()
    assert {row["Url"] for row in product.sql("SELECT Url FROM page")} >= set(map(site.url, SHOP))


def test_pages_that_now_lead_to_the_start_page_are_gone(serve, product):
    site = serve(dict(SHOP))
    product.harvest(site.url())
    site.routes = {"/": html("Home", "/about"), "/about": SHOP["/about"], "*": redirect("/")}
    product.harvest(site.url())
    assert changes(product, site) == {"/": "changed", "/shop": "gone", "/shop/lamp": "gone"}


def test_the_pages_of_a_sitemap_that_is_not_found_are_asked_for(serve, product):
    site = serve({"/": html("Home"), "/a": html("A", "/b"), "/b": html("B"), "/c": html("C")})
    site.routes["/sitemap.xml"] = Reply(f"{site.url('/a')}\n{site.url('/c')}", type="text/plain")
    product.harvest(site.url() + ";sitemaps=true")
    site.routes |= {"/sitemap.xml": Reply(html("Blocked"), 403), "/c": Reply(status=404)}
    product.harvest(site.url() + ";sitemaps=true")
    assert changes(product, site) == {"/c": "gone"}


def test_a_token_in_a_link_is_no_change_of_its_page(serve, product):
    def page(video):
        link = "https://example.org/watch?v={}&_wpnonce={}"
        return lambda request: f'<a href="{link.format(video, token_hex(5))}">Watch</a>'

    site = serve({"/": html("Home", "/a", "/b"), "/a": page("aaaaaaaa1"), "/b": page("bbbbbbbb1")})
    product.harvest(site.url())
    site.routes["/b"] = page("bbbbbbbb2")
    product.harvest(site.url())
    assert changes(product, site) == {"/b": "changed"}


def test_a_last_modified_that_was_not_yet_past_is_not_trusted(serve, product):
    def page(year, text):
        dates = {"Date": 2020, "Last-Modified": year}
        headers = {name: f"01 Jan {year} 00:00:00 GMT" for name, year in dates.items()}
        return lambda request: (
            Reply(status=304, type=None)
            if request.headers["If-Modified-Since"]
            else Reply(text, headers=headers)
        )

    years = {"/past": 2019, "/now": 2020, "/future": 2021}
    site = serve({"/": html("Home", *years)})
    for text in ("one", "two"):
        site.routes |= {path: page(year, text) for path, year in years.items()}
        product.harvest(site.url())
    assert changes(product, site) == {"/now": "changed", "/future": "changed"}
