"""What was fetched with credentials shows to the administrator alone."""

from gzip import decompress
from urllib.parse import parse_qsl, urlencode

from tests.pages.scene import SECRET, build, own_links
from tests.support.commands import Product
from tests.support.web import WebServer, basic

STARTS = ["./", f"./?q={SECRET}+OR+harbour"]


def walk(scene, headers):
    """The answer at every address that links lead to, and at each table's download."""
    waiting, bodies, kinds = list(STARTS), {}, set()
    while waiting:
        address = waiting.pop()
        path, _, query = address.partition("?")
        # One page or row stands for the others, unless it is private.
        kind = (path, *(k if k in ("url", "at", "row") else (k, v) for k, v in parse_qsl(query)))
        if address in bodies or path == "sign-in" or (kind in kinds and SECRET not in address):
            continue
        kinds.add(kind)
        response = scene.get(address.removeprefix("./"), headers)
        bodies[address] = response.body
        if response.headers.get_content_type() == "text/html":
            waiting += own_links(response.body)
        if path == "table":
            waiting.append(f"download?{query}&all=1")
    return bodies


def check_every_page(scene):
    scene.server.search("harbour")
    everything = walk(scene, basic())
    telling = {
        each.partition("?")[0] for each, body in everything.items() if SECRET.encode() in body
    }
    assert telling >= {"./", "data", "table", "row", "file", "download", "harvests", "harvest"}
    assert telling >= {"changes", "site-changes", "theme-changes", "held", "threads", "thread"}
    for address in everything:
        response = scene.server.get("/" + address.removeprefix("./"))
        assert response.status in (200, 404), address
        if SECRET not in address:
            assert SECRET.encode() not in response.body, address
        elif address.startswith("download"):
            assert response.status == 404 or response.body.count(b"\n") == 1, address
        elif address in STARTS:
            assert b"<mark>" + SECRET.encode() not in response.body
        else:
            assert response.status == 404 or b"No rows" in response.body, address
    assert len(walk(scene, None)) > 50


def test_every_page_and_download(scene):
    check_every_page(scene)


def test_every_page_and_download_on_postgresql(tmp_path, postgres_store):
    scene = build(Product(tmp_path, postgres_store), with_captures=False)
    try:
        check_every_page(scene)
    finally:
        scene.close()


def test_an_archive_and_a_near_name_tell_nothing(scene):
    for headers, is_shown in ((None, False), (basic(), True)):
        archive = decompress(scene.get("download", headers, format="warc.gz").body)
        assert (SECRET.encode() in archive) is is_shown
    assert SECRET.encode() not in scene.get("table", status=404, theme=SECRET[:-1]).body


def test_the_public_may_search_and_no_more(product):
    server = WebServer(product, "--public-search")
    afar = {"X-Forwarded-For": "192.0.2.1", "Accept": "text/html"}
    page = server.get("/?" + urlencode({"q": "word"}), afar)
    assert page.status == 200
    assert set(own_links(page.body)) == {"./", "style.css", "sign-in"}
    assert server.get("/style.css", afar).status == 200
    for path in ("data", "table", "row", "file", "download", "harvests", "changes", "threads"):
        assert server.get(f"/{path}", afar).status == 401
    server.close()
