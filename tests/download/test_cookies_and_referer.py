"""What a request takes over from earlier ones."""

import pytest

from marshal_crawl.download.cookies import Cookies
from marshal_crawl.model.fetch_result import FetchResult
from tests.support.commands import wait_until
from tests.support.site import Reply, html, redirect


def sent(*cookies, to="https://www.example.org/a/b", by="https://www.example.org/a/login"):
    jar = Cookies()
    jar.take_from(FetchResult(by, headers=[("Set-Cookie", cookie) for cookie in cookies]))
    return jar.header_for(to)


@pytest.mark.parametrize(
    "attributes",
    [
        "Domain=", "Domain", "Domain=.", "domain=.EXAMPLE.org", 'Path="/"', "Path=", "Path=x",
        "Path=/a", "Path=/x; Path=/a/", "Max-Age=soon", "Max-Age=", "Max-Age=1.5",
        f"Max-Age={'9' * 400}", "Expires=never", "Expires=0", "Expires=31 Feb", "Version=1",
        "Port=1", "Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT", ";; Secure=no; $x",
        "Expires=Fri, 31-Dec-9999 23:59:59 GMT", "Expires=Tue, 01-Jan-69 00:00:00 GMT",
    ],
)  # fmt: skip
def test_untidy_attributes_lose_no_cookie(attributes):
    assert sent(f"sid=1; {attributes}") == "sid=1"


@pytest.mark.parametrize(
    "attributes",
    [
        "Domain=org", "Domain=ample.org", "Domain=other.test", "Path=/a/bc", "Path=/a/b/",
        "Max-Age=0", "Max-Age=-1", "Expires=Thu, 01-Jan-70 00:00:01 GMT",
        "Expires=Sun Nov  6 08:49:37 1994",
    ],
)  # fmt: skip
def test_cookies_that_do_not_fit(attributes):
    assert sent(f"sid=1; {attributes}") is None


def test_names_values_order_and_scope():
    cookies = ('expires="a b"; Path=/', " b = x=y ", "bare", "empty=", "gone=1", "gone=; Max-Age=0")
    assert sent(*cookies) == 'b=x=y; bare; empty=; expires="a b"'
    assert sent("a=1", to="https://sub.www.example.org/a/") is None
    assert sent("a=1; Secure", to="http://www.example.org/a/") is None
    shop = "https://shop.example.co.uk/"
    assert sent("a=1; Domain=co.uk", "b=2; Domain=example.co.uk", by=shop, to=shop) == "b=2"
    assert sent("a=1; Domain=localhost", by="http://localhost/", to="http://localhost/") == "a=1"


def cookies_as_title(request):
    script = "<script>fetch('/api').then(r => r.text()).then(t => document.title += t)</script>"
    return html(request.headers["Cookie"], body=script)


@pytest.mark.parametrize("options", ["", ";javascript=true"])
def test_no_row_depends_on_the_pages_before_it(serve, product, options):
    def setting(cookie, page):
        return Reply(page, headers={"Set-Cookie": cookie})

    links = ("/a?lang=fr", "/switch", "/gate", "/b", "/back")
    site = serve(
        {
            "/": redirect("/home", **{"Set-Cookie": "hop=1"}),
            "/home": setting("start=1", html("", *links)),
            "/a?lang=fr": lambda seen: setting("lang=fr", cookies_as_title(seen)),
            "/switch": redirect("/b", **{"Set-Cookie": "lang=de"}),
            "/gate": lambda seen: (
                cookies_as_title(seen)
                if "gate" in seen.headers["Cookie"]
                else redirect("/gate", **{"Set-Cookie": "gate=1"})
            ),
            "/back": redirect("/b"),
            "/b": cookies_as_title,
            "/api": lambda seen: Reply("|" + seen.headers["Cookie"].replace("hop=1; start=1", "")),
        }
    )
    rows = product.harvest(f"{site.url()};max_connections_per_host=1{options}").by_path()
    titles = [rows[path]["Title"].removeprefix("hop=1; start=1") for path in links]
    if options:
        assert titles == ["|; lang=fr", "; lang=de|; lang=de", "; gate=1|; gate=1", "|", "|"]
    else:
        assert titles == ["", "; lang=de", "; gate=1", "", ""]


def test_files_get_the_referer_and_at_need_the_cookies_of_their_page(serve, product):
    def guarded(header, wanted):
        return lambda seen: Reply("x", 200 if seen.headers[header] == wanted else 403, type="a/b")

    site, other = serve(), serve(host="127.0.0.2")
    images = ["/own", "/moved", "/by-cookie", other.url("/cdn"), other.url("/no-hot-links")]
    page = html("", "/file.pdf", body="".join(f"<img src={url}>" for url in images))
    quiet = f"<meta name=referrer content=no-referrer><img src={other.url('/quiet')}>"
    site.routes |= {
        "/": html("", "/page?id=1", "/quiet"),
        "/page?id=1": Reply(page, headers={"Set-Cookie": "pass=1"}),
        "/quiet": html(body=quiet),
        "/own": guarded("Referer", site.url("/page?id=1")),
        "/moved": redirect(other.url("/behind")),
        "/by-cookie": guarded("Cookie", "pass=1"),
        "/file.pdf": guarded("Referer", site.url()),
    }
    other.routes |= dict.fromkeys(["/cdn", "/behind"], guarded("Referer", site.url()))
    other.routes |= dict.fromkeys(["/no-hot-links", "/quiet"], guarded("Referer", None))
    rows = product.harvest(f"{site.url()};tables=Page-Image").rows
    assert [row["StatusCode"] for row in rows] == [200] * 4
    assert [row["StatusCode"] for row in product.export("Page-Image")] == [200] * 6
    assert [seen.headers["Referer"] for seen in site.requests[:2]] == [None, None]
    assert other.count("/quiet") == 1


def test_a_resumed_run_has_the_start_pages_cookies(serve, product):
    def stalls_once(seen):
        if site.count("/a") == 1:
            site.closing.wait(60)
        return html(seen.headers["Cookie"])

    site = serve({"/": Reply(html("", "/a"), headers={"Set-Cookie": "s=1"}), "/a": stalls_once})
    process = product.start("harvest", site.url())
    wait_until(lambda: site.count("/a") and product.sql("SELECT Url FROM page"))
    process.kill()
    process.communicate()
    result = product.harvest(site.url())
    assert "Resuming" in result.stderr and result.by_path()["/a"]["Title"] == "s=1"
