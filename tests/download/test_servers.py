import gzip
import itertools
import zlib

import brotli
import psutil
import pytest

from marshal_crawl.download.compression import zstd
from tests.support.site import Reply, html, in_turn

TEXT = html("Packed", body="x" * 5000).encode()


def robots(text):
    return Reply(text, type="text/plain")


def gaps(site):
    return [b.time - a.time for a, b in itertools.pairwise(site.requests[1:])]


@pytest.mark.parametrize("answer", [Reply("", 503), None])
def test_nothing_is_fetched_while_robots_txt_is_unreachable(serve, product, answer):
    site = serve({"/robots.txt": answer, "/": ""})
    assert "robots.txt could not be read" in product.harvest(site.url(), status=1).stderr
    assert site.paths() == []


def test_robots_txt_rules(serve, product):
    rules = (
        "\ufeffUser-agent: marshal-crawl\nDisallow: /a\nAllow: /ab\n\nUser-agent: *\nDisallow: /"
    )
    site = serve({"/robots.txt": robots(rules), "/": html("", "/a", "/ab"), "*": ""})
    assert list(product.harvest(site.url()).by_path()) == ["/", "/ab"]
    refused = product.harvest(site.url() + ";user_agent=Other/1", status=1)
    assert "robots.txt disallows the start page" in refused.stderr
    assert len(product.harvest(site.url() + ";ignore_robot_exclusion=true").rows) == 3
    site.routes["/robots.txt"] = Reply(rules, 404)
    assert len(product.harvest(site.url()).rows) == 3


def test_crawl_delay_holds_one_host_and_others_go_on(serve, product):
    slow = serve({"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.6"), "*": ""}, "127.0.0.2")
    links = [*(slow.url(f"/{n}") for n in range(4)), *(f"/{n}" for n in range(20))]
    site = serve({"/": html("", *links), "*": ""})
    product.harvest(site.url() + ";domains=127.0.0.2;max_connections_per_host=2")
    assert slow.requests[-1].time - slow.requests[1].time > 1.5
    assert site.requests[-1].time < slow.requests[-1].time


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_holds_the_host(serve, product, status):
    site = serve({"/": in_turn(Reply("", status, {"Retry-After": "1"}), html("Later"))})
    assert product.harvest(site.url()).rows[0]["Title"] == "Later"
    assert gaps(site)[0] >= 1


def test_delay_and_connections_per_host(serve, product):
    site = serve({"/": html("", *(f"/{n}" for n in range(8))), "*": Reply(delay=0.1)})
    product.harvest(site.url() + ";max_connections_per_host=3")
    assert 1 < site.most_at_once <= 3
    site.requests.clear()
    product.harvest(site.url() + ";delay=150")
    assert sum(gaps(site)) > 1


def test_odd_headers_keep_the_page(serve, product):
    odd = {
        "/20k": b"X-Big: " + b"a" * 20_000,
        "/200k": b"X-Big: " + b"a" * 200_000,
        "/name": b"X Odd(name)\xe9: 1",
        "/no-colon": b"no colon here\r\nX-After: 1",
        "/nul": b"X-Nul: a\0b",
        "/too-big": b"X-Big: " + b"a" * 300_000,
    }
    chunked = b"\r\nTransfer-Encoding: chunked\r\n\r\n11\r\n<title>Ok</title>\r\n0\r\n\r\n"
    start = b"HTTP/1.1 103 Early\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\n"
    site = serve(
        {"/": html("", *odd)} | {path: start + line + chunked for path, line in odd.items()}
    )
    rows = product.harvest(site.url(), status=3).by_path()
    assert "headers are too large" in rows.pop("/too-big")["Error"]
    assert [(row["Title"], row["ContentLength"]) for row in rows.values()][1:] == [("Ok", -1)] * 5
    names = product.sql("SELECT Name FROM page_header WHERE Url = ?", site.url("/no-colon"))
    assert [row["Name"] for row in names] == ["X-After", "Transfer-Encoding"]


def test_untidy_status_lines_keep_the_page(serve, product):
    lines = [
        b"\r\nHTTP/1.1 200 OK",
        b"\n\n HTTP/1.1 200 OK",
        b"\xef\xbb\xbfHTTP/1.1 200 OK",
        b"http/1.1 200 OK",
        b"HTTP/1.1  200  OK",
        b"HTTP/1.1 200.1 OK",
    ]
    rest = b"\r\nContent-Length: 17\r\nConnection: close\r\n\r\n<title>Ok</title>"
    pages = {f"/{n}": line + rest for n, line in enumerate(lines)}
    site = serve({"/": html("", *pages, "/mail"), **pages, "/mail": b"220 Ready\r\n"})
    rows = product.harvest(site.url(";retries=0"), status=3).by_path()
    names = ("ProtocolVersion", "StatusCode", "StatusDescription", "Title")
    assert {tuple(map(rows[path].get, names)) for path in pages} == {("1.1", 200, "OK", "Ok")}
    assert rows["/mail"]["Error"] == "The server's answer is not HTTP"


def test_compressed_bodies_are_whole_or_an_error(serve, product):
    packed = {
        "gzip": gzip.compress(TEXT[:99]) + gzip.compress(TEXT[99:]),
        "deflate": zlib.compress(TEXT),
        "Deflate": zlib.compress(TEXT)[2:-4],
        "br": brotli.compress(TEXT),
        "zstd": zstd.compress(TEXT),
        "gzip,br": brotli.compress(gzip.compress(TEXT)),
    }
    routes = {"/short": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n<title>Cut</title>"}
    routes["/short-odd"] = routes["/short"].replace(b"OK\r\n", b"OK\r\nA: 1\r\nodd\r\n")
    for name, body in packed.items():
        routes[f"/whole/{name}"] = Reply(body, headers={"Content-Encoding": name})
        routes[f"/cut/{name}"] = Reply(body[:-6], headers={"Content-Encoding": name})
    routes["/whole/at-last"] = in_turn(routes["/short"], Reply(TEXT))
    site = serve({"/": html("", *routes)} | routes)
    rows = product.harvest(site.url(), status=3).by_path()
    for path in routes:
        if path.startswith("/whole"):
            assert rows[path]["Content"] == TEXT.decode(), path
        else:
            assert (rows[path]["StatusCode"], rows[path]["Content"]) == (None, None), path
            assert rows[path]["Error"]
            assert site.count(path) >= 3


def test_endless_and_exploding_bodies_end_in_bounded_memory(serve, product):
    def endless(piece, pause):
        def answer(request):
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while not site.closing.wait(pause):
                request.socket.sendall(piece)

        return answer

    bomb = gzip.compress(bytes(2**24)) * 256
    routes = {
        "/flood": endless(bytes(2**20), 0),
        "/declared": Reply("", headers={"Content-Length": 2**40}),
        **{f"/bomb{n}": Reply(bomb, headers={"Content-Encoding": "gzip"}) for n in range(6)},
    }
    site = serve({"/": html("", *routes)} | routes)
    options = ";retries=0;max_connections_per_host=16"
    process = product.start("harvest", site.url() + options)
    peak = 0
    while process.poll() is None:
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        site.closing.wait(0.02)
    assert process.returncode == 3
    assert peak < 250 * 2**20
    errors = [row["Error"] for row in product.sql("SELECT Error FROM page")]
    assert all("larger than max_page_size" in error for error in errors[1:])
    assert len(errors) == 9


def test_every_status_gives_a_row_and_only_pages_are_followed(serve, product):
    statuses = (204, 304, 403, 404, 500)
    routes = {f"/{n}": Reply(html("", "/hidden") if n > 400 else "", n) for n in statuses}
    site = serve({"/": html("", *routes)} | routes)
    assert [row["StatusCode"] for row in product.harvest(site.url(), status=3).rows] == [
        200,
        *statuses,
    ]
    assert (site.count("/404"), site.count("/500")) == (1, 3)
