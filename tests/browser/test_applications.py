"""Single-page applications: their routes, and their archives."""

from warcio.archiveiterator import ArchiveIterator

from tests.support.site import Reply, redirect

APP = """<link rel=canonical href=/><nav><a href="#/guide">Guide</a> <a href="#!/prices">Prices</a>
<a href="#top">Top</a> <a href="#/">Home</a> <a href="#/notes" id="/notes">Notes</a></nav>
<main></main><script>
const route = location.hash.replace(/^#!?\\/?/, "") || "home";
fetch("/text/" + route).then((answer) => answer.text()).then((text) => {
  document.title = route.split("?")[0];
  document.querySelector("main").innerHTML = text;
});</script>"""
TEXTS = {
    "/text/home": "Welcome",
    "/text/guide": '<a href="#/guide/setup#step-2">Read on</a>',
    "/text/guide/setup": "Unpack it",
    "/text/prices": "Ten euros",
}


def test_each_route_is_a_page_with_a_history_of_its_own(serve, product):
    site = serve({"/": Reply(APP, headers={"ETag": '"1"'}), **TEXTS})
    connection = site.url(";javascript=true")
    titles = {"/": "home", "/#/guide": "guide", "/#!/prices": "prices"}
    titles["/#/guide/setup"] = "guide/setup"
    rows = product.harvest(connection).rows
    assert [(row["Url"], row["Title"]) for row in rows] == [
        (site.url(path), title) for path, title in titles.items()
    ]
    assert site.count("/") == 1

    site.routes["/text/prices"] = "Eleven euros"
    product.harvest(connection)
    changes = product.run("changes", "--site", site.url()).rows
    changed = [(each["change"], each["Url"]) for each in changes if each["change"] != "new"]
    assert changed == [("changed", site.url("/#!/prices"))]
    found = product.run("search", "euros").stdout
    assert "/#!/prices" in found and "/#/guide" not in found


def test_a_heading_in_a_route_is_no_page_and_an_id_is(serve, product):
    guide = "<h2>First steps</h2><a href=#/guide?id=first-steps>Top</a><a href=#/guide?id=7>7</a>"
    site = serve({"/": APP, **TEXTS, "/text/guide": guide, "*": guide})
    paths = set(product.harvest(site.url(";javascript=true")).by_path())
    assert "/#/guide?id=7" in paths and "/#/guide?id=first-steps" not in paths


def test_each_route_is_a_document(serve, product):
    site = serve({"/": APP, **TEXTS})
    rows = product.run("documents", site.url(";javascript=true;workers=2"), "-o", "-").rows
    assert len(rows) == 4
    assert sum("Ten euros" in str(row) for row in rows) == 1


def test_a_route_is_the_start_page_even_after_a_redirect(serve, product):
    site = serve({"/old": redirect("/"), "/": APP, **TEXTS})
    rows = product.harvest(site.url("/old#/guide;javascript=true;maxdepth=2")).rows
    assert (rows[0]["Url"], rows[0]["Title"]) == (site.url("/old#/guide"), "guide")
    assert {row["Title"] for row in rows} == {"guide", "prices", "home", "guide/setup"}
    assert not any("#" in request.path for request in site.requests)


FILLED = """<body><a href=/moved>On</a><a href=#/route>Route</a><script>
const show = async (...request) => document.body.append(await (await fetch(...request)).text());
const ask = (body) => show("/ask", {method: "POST", body, headers: {"Content-Type": "text/plain"}});
show("/old-text").then(() => ask("one")).then(() => ask("two"))
  .then(() => show("/end", {headers: {Accept: "application/json"}}))
  .then(() => new FontFace("late", "url(/late.woff2)").load().catch(() => {}))
  .then(() => document.body.append(Object.assign(new Image(), {src: "/late.png"})));
</script>"""


def filled_site(serve):
    return serve(
        {
            "/": FILLED,
            "/old-text": redirect("/text", 308),
            "/text": Reply("Fetched", type="text/plain", headers={"Set-Cookie": "id=hush"}),
            "/ask": lambda request: Reply(b"Answer " + request.body, type="text/plain"),
            "/moved": redirect("/between", 301),
            "/between": redirect("/end", 307),
            "/end": lambda request: "{}" if "json" in request.headers["Accept"] else "The page",
            "*": Reply("bytes", type="image/png"),
        }
    )


def archived(product, site):
    """Return each record's path, status or method, and body."""
    product.run("export", "Page", "-o", "site.warc")
    with (product.folder / "site.warc").open("rb") as file:
        return [
            (
                record.rec_headers["WARC-Target-URI"].removeprefix(site.origin),
                record.http_headers.get_statuscode()
                if record.rec_type == "response"
                else record.http_headers.protocol,
                record.raw_stream.read().decode(),
            )
            for record in ArchiveIterator(file, check_digests="raise")
            if record.http_headers
        ]


def test_an_archive_holds_what_the_browser_fetched_and_each_redirect(serve, product):
    site = filled_site(serve)
    rows = product.harvest(site.url(";javascript=true")).by_path()
    assert rows["/moved"]["Content"] == "The page"
    assert sorted(each for each in archived(product, site) if "favicon" not in each[0]) == [
        ("/", "200", FILLED),
        ("/ask", "200", "Answer one"),
        ("/ask", "200", "Answer two"),
        ("/ask", "POST", "one"),
        ("/ask", "POST", "two"),
        ("/between", "307", ""),
        ("/end", "200", "The page"),
        ("/late.png", "200", "bytes"),
        ("/late.woff2", "200", "bytes"),
        ("/moved", "301", ""),
        ("/old-text", "308", ""),
        ("/text", "200", "Fetched"),
    ]


def test_a_signed_in_archive_holds_no_cookie_and_nothing_that_was_sent(serve, product):
    site = filled_site(serve)
    product.harvest(site.url(";javascript=true;maxdepth=1;header=X-Key: sesame"))
    paths = {path for path, *_ in archived(product, site)}
    assert site.count("/ask") and "/text" in paths and "/ask" not in paths
    archive = (product.folder / "site.warc").read_text()
    assert "hush" not in archive and "sesame" not in archive


def test_a_pop_up_is_closed_and_never_taken_for_a_tab(serve, product):
    opens = """<script>const opened = open(); open("/ad", "", "noopener");
    setInterval(() => document.title = location.pathname + " " + opened.closed, 20)</script>"""
    site = serve({"/": "<a href=/a></a><a href=/b></a>" + opens, "*": opens})
    rows = product.harvest(site.url(";javascript=true;captureDelay=1000")).rows
    assert [row["Title"] for row in rows] == ["/ true", "/a true", "/b true"]
    assert not site.count("/ad")
