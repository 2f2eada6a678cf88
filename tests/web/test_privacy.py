"""What was fetched with credentials shows to the administrator alone."""

from gzip import decompress
from urllib.parse import parse_qsl, urlencode

import pytest

from tests.support.web import WebServer, basic
from tests.web.scene import SECRET, own_links

STARTS = ["./", f"./?q={SECRET}+OR+harbour"]


def kind_of(address):
    """One address stands for all of its kind. Each page of the latest state is a kind."""
    path, _, query = address.partition("?")
    asked = dict(parse_qsl(query))
    subject = [asked.get(name) for name in ("table", "theme", "name", "q")]
    run = asked.get("run") if subject[0] in (None, "Page") else "run" in asked
    is_latest_page = not any(subject) and not run and "site" not in asked
    return path, *subject, run, is_latest_page and asked.get("at"), SECRET in address


def walk(scene, headers):
    """The answers at the addresses that links lead to, and at each table's download."""
    waiting, bodies, kinds = list(STARTS), {}, {kind_of("sign-in")}
    while waiting:
        address = waiting.pop(0)
        if kind_of(address) in kinds:
            continue
        kinds.add(kind_of(address))
        response = scene.get(address.removeprefix("./"), headers)
        bodies[address] = response.body
        if response.headers.get_content_type() == "text/html":
            waiting += own_links(response.body)
        if address.startswith("table?"):
            waiting.append(address.replace("table?", "download?all=1&", 1))
    return bodies


@pytest.mark.both_stores
def test_every_page_and_download(scene):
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
        elif address.startswith("./"):
            assert b"<mark>" + SECRET.encode() not in response.body
        else:
            is_empty = b'class="empty"' in response.body and b"<section" not in response.body
            assert response.status == 404 or is_empty, address
    assert len(walk(scene, None)) > 50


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
    assert set(own_links(page.body)) == {"./", "style.css", "sign-in?back=%3Fq%3Dword"}
    assert server.get("/style.css", afar).status == 200
    for path in ("data", "table", "row", "file", "download", "harvests", "changes", "threads"):
        assert server.get(f"/{path}", afar).status == 401
    server.close()
