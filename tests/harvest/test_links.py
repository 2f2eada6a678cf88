import itertools
from datetime import date, timedelta

from tests.support.site import Reply, html, redirect


def test_links_resolve_as_in_a_browser(serve, product):
    routes = {
        "/": html("", "/base", "/bad", "/d/p", "/deep", "/long", "/frames"),
        "/base": f'<!-- {"x" * 6000} --><base href="/sub/"><a href="leaf">',
        "/bad": html("", "http://[bad/", "http://a:port/", "/good"),
        "/d/p": html("", "  /spaced  ", "/new\nline", "\\c\\d", "?q=1", "../up#part"),
        "/deep": "<div>" * 3000 + '<a href="/inside">' + "</div>" * 3000 + '<a href="/after">',
        "/long": "x" * 20_000_000 + '</html><a href="/last">',
        "/frames": '<frame src="/f"><iframe src="/i"></iframe><area href="/area">',
        "*": html(),
    }
    site = serve(routes)
    found = product.harvest(site.url(), "--tables", "Page-AHref", "--columns", "Url").by_path()
    leaves = "/sub/leaf /good /spaced /newline /c/d /d/p?q=1 /up /inside /after /last /f /i /area"
    assert set(found) == set(routes) - {"*"} | set(leaves.split())
    anchors = product.sql("SELECT * FROM page_ahref WHERE Url = ?", site.url("/bad"))
    assert [(row["Href"], row["AbsoluteUrl"]) for row in anchors] == [
        ("http://[bad/", None),
        ("http://a:port/", None),
        ("/good", site.url("/good")),
    ]


def test_urls_that_look_alike_are_different_pages_and_sent_unchanged(serve, product):
    paths = ["/Ab", "/ab", "/a%26b", "/a&b", "/?s=1&s=2", "/?s=2&s=1", "/a%7eb?x=%2f", "/a|b?[]={}"]
    site = serve({"/": html("", *paths), "*": lambda request: html(request.path)})
    rows = product.harvest(site.url()).by_path()
    assert [rows[path]["Title"] for path in paths] == paths


def test_meta_refresh_is_a_link_except_in_noscript(serve, product):
    site = serve(
        {
            "/": html("", "/a", "/b", "/c"),
            "/a": '<title>A</title><meta http-equiv="refresh" content="30; url=/late">',
            "/b": '<meta content="0;URL=\'/reversed\'" http-equiv="Refresh">',
            "/c": '<noscript><meta http-equiv="refresh" content="0;url=/never"></noscript>',
            "*": html(),
        }
    )
    rows = product.harvest(site.url()).by_path()
    assert list(rows) == ["/", "/a", "/b", "/c", "/late", "/reversed"]
    assert rows["/a"]["Title"] == "A"


def test_depth_follows_the_shortest_path_though_a_longer_one_is_faster(serve, product):
    routes = {
        "/": html("Home", "/slow", "/a"),
        "/a": html("A", "/b"),
        "/b": html("B", "/x"),
        "/x": html("X", "/leaf"),
        "/leaf": html("Leaf", "/too-deep"),
    }
    site = serve(routes)

    def after_x_was_fetched_ahead(request):
        while not site.count("/x") and not site.closing.wait(0.01):
            pass
        return html("Slow", "/x")

    routes["/slow"] = after_x_was_fetched_ahead
    result = product.harvest(site.url() + ";maxDepth=4")
    rows = result.by_path()
    assert list(rows) == ["/", "/slow", "/a", "/x", "/b", "/leaf"]
    assert (rows["/x"]["Depth"], rows["/x"]["ParentUrl"]) == (3, site.url("/slow"))
    assert rows["/leaf"]["TitlePath"] == "Home/Slow/X/Leaf"
    assert rows["/leaf"]["TitlePathRoot"] == "Home/Slow/X"
    assert sorted(site.paths()) == sorted(rows)
    assert "depth 1" in result.stderr


def test_a_trap_ends_and_is_named(serve, product):
    same = html("Same", "/")
    site = serve(
        {
            "/": html("Home", "/lost/", "/real", "/copy/of/real", "/index.html"),
            "/index.html": html("Home", "/lost/", "/real", "/copy/of/real", "/index.html"),
            "/real": same,
            "/copy/of/real": same,
            "*": html("Anything", "a/", "b/"),
        }
    )
    result = product.harvest(site.url())
    assert set(result.by_path()) == {"/", "/lost/", "/real", "/copy/of/real", "/index.html"}
    assert "trap 2" in result.stderr
    assert product.export("skipped") == [
        {"Url": site.url(f"/lost/{name}/"), "Reason": "trap", "ParentUrl": site.url("/lost/")}
        for name in "ab"
    ]


def test_a_trap_that_puts_its_path_in_the_title_ends(serve, product):
    site = serve({"/": html("Home", "/lost/", "/real"), "/real": html("Real")})
    site.routes["*"] = lambda request: html(f"No {request.path}", "a/", "b/page", "c/")
    limit = {"MARSHAL_LIMIT_NESTED_COPIES": "20"}
    result = product.harvest(site.url(), "--columns", "Url", env=limit, status=3)
    assert "/real" in result.by_path()
    assert len(result.rows) < 100
    assert "ever longer paths" in result.stderr


def test_more_urls_than_are_kept_in_memory_are_each_met_once(serve, product):
    unwanted = [f"/no{n}" for n in range(125_000)]
    routes = {
        "/": html("", *unwanted, "/a"),
        "/a": html("", "/", *unwanted[::1000], "/no-new", "/b?cut=1"),
        "/b": html("", "/", "/a", "/a?cut=2", "/no-new", "/c"),
        "/c": html("", *unwanted[::20], "/b"),
    }
    site = serve(routes)
    result = product.harvest(site.url() + ";skip_link_with_matching_url=/no;keys=")
    assert list(result.by_path()) == site.paths() == list(routes)
    assert "125,001" in result.stderr


def test_one_shell_at_every_path_is_no_trap(serve, product):
    site = serve({"*": html("App", "/en/", "/en/a/b")})
    assert list(product.harvest(site.url()).by_path()) == ["/", "/en/", "/en/a/b"]


def test_an_endless_calendar_ends_with_every_other_page(serve, product):
    def calendar(request):
        day = date.fromisoformat(request.path[-10:])
        return html(day, *(f"/calendar?d={day + timedelta(days)}" for days in (1, 30, 365)))

    site = serve({"/": html("", "/calendar?d=2020-01-01", "/a"), "/a": html("", "/b"), "/b": ""})
    site.routes["*"] = calendar
    rows = product.harvest(site.url(), "--columns", "Url,Depth").by_path()
    assert {"/a", "/b"} < set(rows)
    assert max(row["Depth"] for row in rows.values()) == 25


def test_too_many_query_variants_make_the_run_incomplete(serve, product):
    site = serve({"/": html("", *(f"/p?n={n}" for n in range(9)), "/other?n=1"), "*": html()})
    result = product.harvest(site.url(), env={"MARSHAL_LIMIT_QUERY_VARIANTS": "5"}, status=3)
    assert len(result.rows) == 7
    assert "query_variants 4" in result.stderr


def test_keys_cut_other_parameters_and_leave_the_kept_untouched(serve, product):
    site = serve({"/": html("", "/p?id=a%20b&q=1&id=2", "/p?q=2&id=a%20b&id=2", "/r?q=1"), "*": ""})
    assert list(product.harvest(site.url() + ";keys=id").by_path())[1:] == [
        "/p?id=a%20b&id=2",
        "/r",
    ]
    assert list(product.harvest(site.url() + ";keys=").by_path())[1:] == ["/p", "/r"]


def test_max_pages_is_exact_and_fetches_no_more(serve, product):
    counter = itertools.count()
    site = serve({"*": lambda request: html("", *(f"/{next(counter)}" for _ in range(5)))})
    site.routes["/robots.txt"] = Reply("User-agent: *\nDisallow: /1$", type="text/plain")
    result = product.harvest(site.url() + ";max_pages=12")
    assert len(result.rows) == len(site.paths()) == 12
    assert "max_pages" in result.stderr


def test_other_hosts_are_followed_only_by_domains(serve, product):
    other = serve({"/": html("Other", "/more"), "/more": ""}, host="127.0.0.2")
    other_port = serve({"/": ""})
    site = serve({"/": html("", other.url(), other_port.url(), "mailto:a@b.test")})
    assert len(product.harvest(site.url()).rows) == 1
    assert other.requests == []
    assert len(product.harvest(site.url() + ";domains=127.0.0.2").rows) == 3
    assert other_port.requests == []


def test_a_url_is_downloaded_once_whatever_leads_to_it(serve, product):
    shared = '<link rel="stylesheet" href="/s.css"><img src="/i.png#a"><img src="/p1">'
    pages = [f"/p{n}" for n in range(300)]
    site = serve(
        {
            "/": html("", "/old", "/older", *pages, "/i.png", "/new"),
            "/old": redirect("/new"),
            "/older": redirect("/new"),
            "*": lambda request: html(request.path, body=shared),
        }
    )
    rows = product.harvest(site.url(), "--tables", "all").by_path()
    assert len(site.paths()) == len(set(site.paths())) == 306
    assert [rows[path]["Title"] for path in ("/old", "/older", "/new")] == ["/new"] * 3
    assert product.sql("SELECT DISTINCT StatusCode FROM page_image") == [{"StatusCode": 200}]
