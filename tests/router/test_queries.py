"""Live and stored answers."""

import socket
from base64 import b64decode

import pytest

from marshal_crawl.model.tables import TABLES
from tests.support.site import Reply, html, in_turn, redirect

CHILD_TABLES = [table.name for table in TABLES[1:]]
PARTS = (
    '<meta name="a" content="b"><link rel="stylesheet" href="/s.css">'
    '<script src="/s.js"></script><img src="/i.png">'
)
VARYING = ("LoadTime", "FetchedAt")


def small_site(**more):
    return {
        "/": html("Home", "/a", "/b", "/gone", "/old", "/doc.pdf", body=PARTS),
        "/a": html("A", "/", "/b", body=PARTS),
        "/b": Reply(html("Bé", "é", body=PARTS).encode("latin-1"), type="text/html;charset=latin1"),
        "/old": redirect("/new/"),
        "/new/": html("New", "../a", body='<img src="n.png">'),
        "/doc.pdf": Reply(b"%PDF-\0", type="application/pdf"),
        "/s.css": Reply("a{}", type="text/css"),
        "/s.js": Reply("1", type="text/javascript"),
        "/i.png": Reply(b"\x89PNG\0", type="image/png"),
    } | more


def steady(rows):
    return [{name: row[name] for name in row if name not in VARYING} for row in rows]


def test_marshals_pattern_gives_a_harvests_rows_with_its_requests(router, serve, product):
    site = serve(small_site())
    product.run("harvest", site.url(), "--tables", "all")
    of_harvest = sorted(site.paths())
    site.requests.clear()
    runs_before = len(router.product.sql("SELECT id FROM run"))

    peer = router.connect()
    pages = peer.ask(table="Page", connection=site.url())
    assert steady(pages.rows) == steady(product.export("Page"))
    for table in CHILD_TABLES:
        rows = []
        for url in pages.column("Url"):
            answer = peer.ask(table=table, connection=site.url(), where={"Url": url})
            assert answer.end["complete"] and answer.end["rows"] == len(answer.rows)
            rows += answer.rows
        assert rows and steady(rows) == steady(product.export(table))
        assert peer.ask(table=table, connection=site.url(), source="store").rows == rows
    assert sorted(site.paths()) == of_harvest
    assert len(router.product.sql("SELECT id FROM run")) == runs_before + 1


def test_child_queries_at_once_share_a_page_its_assets_and_one_run(router, serve):
    site = serve(small_site())
    runs_before = len(router.product.sql("SELECT id FROM run"))
    peer = router.connect()
    for path in ("/a", "/b"):
        for table in CHILD_TABLES:
            where = {"url": site.url(path + "#part")}
            peer.send(id=table + path, table=table, connection=site.url(), where=where)
    answers = peer.answers(12)
    assert all(answer.rows for answer in answers.values())
    assert b64decode(answers["Page-Image/b"].rows[0]["Original"]) == b"\x89PNG\0"
    assert sorted(site.paths()) == ["/a", "/b", "/i.png", "/s.css", "/s.js"]
    assert len(router.product.sql("SELECT id FROM run")) == runs_before + 1


def test_what_is_always_fetched_anew(router, serve):
    site = serve({"/": in_turn(*(html("", f"/{n}") for n in range(5)))})
    child = {"table": "Page-AHref", "connection": site.url()}
    where = {"Url": site.url()}
    assert router.ask(**child).column("Href") == ["/0"]
    assert router.ask(**child).column("Href") == ["/1"]
    assert router.ask(**child, where=where).column("Href") == ["/1"]
    assert "/2" in router.ask(table="Page", connection=site.url(), where=where).rows[0]["Content"]
    assert router.ask(**child, where=where).column("Href") == ["/2"]
    child["connection"] += ";fresh=true"
    assert router.ask(**child, where=where).column("Href") == ["/3"]


def test_a_page_is_reused_for_the_stated_time_only(start_router, serve):
    router = start_router(MARSHAL_LIMIT_REUSE_SECONDS="1")
    site = serve({"/": in_turn(html("", "/first"), html("", "/second"))})
    router.ask(table="Page", connection=site.url() + ";maxdepth=1")
    site.closing.wait(1.1)
    answer = router.ask(table="Page-AHref", connection=site.url(), where={"Url": site.url()})
    assert answer.column("Href") == ["/second"]


def test_callers_with_other_credentials_share_nothing(router, serve):
    def echo(request):
        who = f"{request.headers['Authorization']} {request.headers['User-Agent']}"
        return Reply(html(who, body=f'<meta name="who" content="{who}"><img src="/i">'))

    site = serve({"*": echo})
    callers = ["username=a;password=1", "username=a;password=2", "", "user_agent=other"]
    seen = set()
    for options in callers:
        ask = {"connection": f"{site.url()};{options}", "where": {"Url": site.url()}}
        seen.update(router.ask(table="Page-Meta", **ask).column("Content"))
        seen.update(router.ask(table="Page-Image", **ask).column("MD5"))
    assert len(seen) == 2 * len(callers)


def test_stored_rows_of_an_account_need_the_token(start_router, serve):
    site = serve({"/": html("Secret")})
    stored = {"table": "Page", "connection": site.url() + ";username=a", "source": "store"}
    router = start_router()
    assert router.ask(table="Page", connection=site.url() + ";username=a;password=hush").rows
    assert router.ask(**stored).code == "not_stored"
    router.close()
    router = start_router(MARSHAL_TOKEN="sesame")
    assert router.ask(**stored, token="sesame").column("Account") == ["a"]


def test_credentials_stay_with_the_site_when_the_page_is_on_another_domain(router, serve):
    other = serve({"/": html("Other")}, host="127.0.0.2")
    connection = f"{serve().url()};domains=127.0.0.2;username=a;password=hush"
    assert router.ask(table="Page-Header", connection=connection, where={"Url": other.url()}).rows
    assert not any(request.headers["Authorization"] for request in other.requests)


def test_a_failed_start_page_is_an_error_but_a_failed_parent_page_is_not(router, serve):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /no", "/drop": None})
    connection = site.url() + ";retries=0"
    for table in ("Page", "Page-Header"):
        answer = router.ask(table=table, connection=connection)
        assert answer.code == "run_failed" and "404" in answer.end["error"]["message"]

    def ask(path):
        return router.ask(table="Page-Header", connection=connection, where={"Url": site.url(path)})

    assert ask("/gone").end["complete"]
    assert ask("/no").end["skipped"] == {"robots": 1}
    assert ask("/drop").end["complete"] is False
    site.routes["/drop"] = html("Back")
    assert ask("/drop").end["complete"]


def test_a_child_table_with_a_depth_describes_every_page(router, serve):
    site = serve(small_site())
    connection = site.url() + ";maxdepth=2"
    urls = router.ask(table="page-meta", connection=connection).column("Url")
    assert urls == [site.url(path) for path in ("/", "/a", "/b")]
    assert (
        len(router.ask(table="Page-Meta", connection=connection, where={"Url": urls[1]}).rows) == 1
    )


@pytest.mark.parametrize("source", ["live", "store"])
def test_where_on_a_column_that_is_not_asked_for(router, serve, source):
    site = serve(small_site())
    ask = {"table": "Page", "connection": site.url(), "columns": ["url"]}
    router.ask(**ask)
    for status in (404, "404"):
        answer = router.ask(**ask, source=source, where={"statuscode": status, "Depth": 2})
        assert answer.rows == [{"Url": site.url("/gone")}]


def test_limit_fetches_no_page_beyond_it(router, serve):
    site = serve({"*": html("", *(f"/{n}" for n in range(50)))})
    answer = router.ask(table="Page", connection=site.url(), limit=3)
    assert (len(answer.rows), answer.end["stopped"], len(site.paths())) == (3, "limit", 3)


def test_limit_stops_an_endless_site(router, serve):
    site = serve({"*": lambda request: html(request.path, f"/{len(site.requests)}")})
    answer = router.ask(table="Page-AHref", connection=site.url() + ";maxdepth=999999", limit=4)
    assert (len(answer.rows), answer.end["complete"]) == (4, False)


@pytest.mark.parametrize("limit", [1, 2, 3, 7])
def test_cursors_give_each_stored_row_once(router, serve, limit):
    site = serve(small_site())
    router.ask(table="Page", connection=site.url() + ";tables=all")
    requests = len(site.requests)
    for table, where in [("Page", {}), ("Page-AHref", {}), ("Page-AHref", {"Href": "/b"})]:
        ask = {"table": table, "connection": site.url(), "source": "store", "where": where}
        answers = [router.ask(**ask, limit=limit)]
        while not answers[-1].end["complete"]:
            assert len(answers[-1].rows) == limit
            answers.append(router.ask(**ask, limit=limit, after=answers[-1].end["cursor"]))
        assert [row for answer in answers for row in answer.rows] == router.ask(**ask).rows
        assert router.ask(**ask, after=answers[-1].end["cursor"]).rows == []
    assert len(site.requests) == requests


def test_what_was_never_stored(router, serve):
    site = serve(small_site())
    assert router.ask(table="Page", connection=site.url(), source="store").code == "not_stored"
    router.ask(table="Page", connection=site.url())
    assert router.ask(table="Page-Meta", connection=site.url(), source="store").code == "not_stored"


def test_a_client_that_closes_its_sending_side_gets_the_whole_answer(router, serve):
    site = serve({"/": Reply(html("Slow", "/a"), delay=1.2), "/a": html("A")})
    peer = router.connect()
    peer.socket.sendall(b'{"table": "Page", "connection": "%s"}' % site.url().encode())
    peer.socket.shutdown(socket.SHUT_WR)
    assert peer.answer().column("Title") == ["Slow", "A"]
    assert peer.read() is None


def test_tables_and_columns(router):
    assert router.ask(op="tables").column("name") == [table.name for table in TABLES]
    columns = router.ask(op="columns", table="page-header").rows
    assert columns[1] == {"name": "Position", "type": "integer", "nullable": False, "key": True}
    assert len(columns) == 4


def test_documents_leave_no_empty_pages_for_child_queries(router, serve):
    site = serve(small_site())
    connection = site.url() + ";maxdepth=2"
    assert "A" in router.ask(table="documents", connection=connection).column("Title")
    answer = router.ask(table="Page-Meta", connection=connection, where={"Url": site.url("/a")})
    assert answer.column("Name") == ["a"]


def test_documents_with_where_and_limit(router, serve):
    site = serve(small_site())
    ask = {"table": "documents", "connection": site.url(), "columns": ["Title"]}
    titles = router.ask(**ask).column("Title")
    assert router.ask(**ask, limit=2).column("Title") == titles[:2]
    for where in ({"Url": site.url("/a")}, {"Title": "A"}):
        assert router.ask(**ask, where=where).column("Title") == ["A"]
    assert router.ask(**ask, source="store").code == "not_stored"
