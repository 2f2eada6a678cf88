"""Rules and signing in over TCP, in themes and in the browser."""

import asyncio

import pytest

from tests.documents.members import PASSWORD, Members, numbered
from tests.documents.test_cookies import export
from tests.documents.test_rules import NEWS
from tests.support.router import Router
from tests.support.site import Reply, html
from tests.support.themes import Themes

APP = """<title>Loading</title><body><script>
fetch("/data").then((answer) => answer.text()).then((text) => { document.body.innerText = text; });
</script>"""


@pytest.fixture(scope="module")
def router(new_product):
    router = Router(new_product("router"))
    yield router
    router.close()


@pytest.fixture
def themes(product):
    themes = Themes(product.folder, product.store)
    yield themes
    themes.db.close()


def write_theme(themes, name, members, *paths):
    options = f"login=/login;username=ann;password={PASSWORD}"
    start = [members.site.url(path) for path in paths]
    themes.write(name, f'start = {start}\noptions = "{options}"\n[fields]\ntitle = "title"')


def test_rules_over_tcp(serve, router):
    connection = f"{serve(NEWS).url()};store_with_matching_content=rain"
    answer = router.ask(table="Page", connection=connection, columns=["Title"])
    assert answer.column("Title") == ["Shop", "One"]
    assert answer.end["skipped"] == {"store_rules": 5}


def test_documents_over_tcp_leave_later_queries_their_bodies(serve, router):
    site = serve(NEWS)
    where = {"Url": site.url("/shop/")}
    assert len(router.ask(table="documents", connection=site.url()).rows) == len(NEWS)
    anchors = router.ask(table="Page-AHref", connection=site.url(), where=where)
    assert anchors.column("Href") == ["/shop/1"]
    one = router.ask(table="documents", connection=site.url(), where=where)
    assert one.column("Content") == ["/shop/1rain"]
    assert router.ask(table="documents", connection=site.url(), source="store").code == "not_stored"


def test_a_refused_password_is_tried_once_over_tcp(serve, router):
    members = Members(serve, numbered(1))
    members.password = "another"
    for table in ("Page-Meta", "Page-Meta", "Page"):
        assert (
            "refused"
            in router.ask(table=table, connection=members.connection).end["error"]["message"]
        )
    assert len(members.posts) == 1


def test_themes_share_one_session(serve, themes):
    members = Members(serve, numbered(4))
    write_theme(themes, "a", members, "/0", "/1")
    write_theme(themes, "b", members, "/2", "/3")

    async def both(network):
        await asyncio.gather(*(themes.prepare(name, network).run() for name in "ab"))

    themes.run(both)
    assert (
        sorted(themes.values("a", "title") + themes.values("b", "title")) == list(members.pages)[1:]
    )
    assert len(members.posts) == 1


def test_later_rounds_do_not_try_a_refused_password(serve, themes):
    members = Members(serve, numbered(2))
    members.password = "another"
    write_theme(themes, "a", members, "/0", "/1")
    assert [themes.crawl("a").exit_status for _ in range(2)] == [1, 1]
    assert len(members.posts) == 1


def test_the_browser_signs_in_again_when_the_session_ends_under_a_page(serve, product):
    def last_use(request):
        members.sessions.clear()
        return APP

    members = Members(
        serve, {"/": html(), "/app": last_use, "/data": Reply("Secret", type="text/plain")}
    )
    connection = members.connection.replace("/;", "/app;")
    [row] = product.run("documents", f"{connection};javascript=true").rows
    assert row["Content"] == "Secret" and len(members.posts) == 2


def test_the_browser_has_the_files_cookies(serve, product):
    members = Members(serve, {"/": APP, "/data": Reply("Secret", type="text/plain")})
    connection = export(product, members, "given")
    [row] = product.run("documents", f"{connection};javascript=true").rows
    assert row["Content"] == "Secret"
