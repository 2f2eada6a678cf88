import base64

import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.model.job import read_job
from marshal_crawl.model.tables import PAGE
from tests.support.site import Reply, html, redirect

SECRETS = ["pa55;word", "t0ken-value", "c00kie-value", "pr0xy-word", "l0cation-word"]
BASIC = base64.b64encode(b"ann:pa55;word").decode()


def test_credentials_go_to_the_site_alone(serve, product):
    other_host, other_port = serve({"*": ""}, host="127.0.0.2"), serve({"*": ""})
    body = (
        f'<img src="{other_host.url("/i")}"><iframe src="{other_host.url()}"></iframe><img src=/r>'
    )
    site = serve({"/": html("", "/r", body=body), "/r": redirect(other_port.url())})
    options = ';username=ann;password="pa55;word";header=X-Key: ${KEY};domains=127.0.0.2;tables=all'
    rows = product.harvest(site.url() + options, env={"KEY": "k"}).rows
    assert rows[0]["Account"] == "ann"
    for request in site.requests:
        assert (request.headers["Authorization"], request.headers["X-Key"]) == (
            f"Basic {BASIC}",
            "k",
        )
    assert sorted(other_host.paths()) == ["/", "/i"]
    assert other_port.paths() == ["/"]
    for request in other_host.requests + other_port.requests:
        assert (request.headers["Authorization"], request.headers["X-Key"]) == (None, None)


def test_no_secret_reaches_a_log_the_store_or_an_output(serve, product):
    proxy = serve(
        {
            "http://site.test/": Reply(
                html("", "/drop", "/moved"), headers={"Set-Cookie": "id=c00kie-value; Path=/"}
            ),
            "http://site.test/drop": None,
            "http://site.test/moved": redirect("http://u:l0cation-word@other.test/"),
        }
    )
    url = "http://ann:pa55%3Bword@site.test/"
    options = ["header=X-Key: t0ken-value", f"proxy=http://u:pr0xy-word@127.0.0.1:{proxy.port}"]
    options += ["tables=all", "delay=0", "retries=0"]
    arguments = [part for option in (f"url={url}", *options) for part in ("-a", option)]
    results = [
        product.scrapy("page-header", *arguments, "-L", "DEBUG", "-O", "headers.csv", status=3),
        product.harvest(";".join([url, *options]), status=3),
        product.run("status"),
    ]
    last = proxy.requests[-1].headers
    assert (last["Authorization"], last["Cookie"]) == (f"Basic {BASIC}", "id=c00kie-value")
    assert last["Proxy-Authorization"]
    written = [path.read_bytes() for path in product.folder.rglob("*") if path.is_file()]
    everything = b"".join(written + [(r.stdout + r.stderr).encode() for r in results])
    assert b"id=***; Path=/" in everything
    assert [s for s in [*SECRETS, "pa55", BASIC] if s.encode() in everything] == []


@pytest.mark.parametrize(
    "connection",
    [
        "a.test;username=u;password=s3cret;s3cret=s3cret",
        "a.test;username=u;password=s3cret;s3cret",
        'a.test;username=u;password="s3cret',
        "a.test;header=s3cret",
        "a.test;proxy=ftp://u:s3cret@h",
        "http://u:s3cret@[bad",
    ],
)
def test_errors_do_not_quote_secrets(product, connection):
    assert "s3cret" not in product.harvest(connection, status=2).stderr


def test_a_key_in_the_start_url_is_sent_and_never_kept(serve, product):
    key, sent = "k3y/val+ue", "k3y/val%2Bue"
    start, second = (f"/v1/t0ken-in-path/?api_key={sent}&lang=en{more}" for more in ("", "&p=2"))
    other = serve({"*": html()}, host="127.0.0.2")
    links = (second.replace("&", "&amp;"), "/old", "/x?${HOME}", other.url(f"/?k={sent}"))
    site = serve(
        {
            start: html("First", *links, body=f"<p lang=en>Often. Your key is {key}</p>"),
            "/old": redirect(second, **{"Set-Cookie": f"key={sent}"}),
            second: html("Second"),
            "/x?${HOME}": html("Third"),
        }
    )
    env = {"PORT": str(site.port), "V": "v1", "TOKEN": "t0ken-in-path", "KEY": key, "L": "en"}
    url = "http://127.0.0.1:${PORT}/${V}/${TOKEN}/?api_key=${KEY}&amp;lang=${L}"
    (product.folder / "crontab.xml").write_text(
        f"""<crontab><thread name="t"><parameter><period>9</period></parameter>
        <step name="harvest"><connection>{url};domains=127.0.0.2</connection><to>rows.csv</to>
        </step></thread></crontab>"""
    )
    results = [
        product.run(*command.split(), env=env)
        for command in ("schedule --once", "status", "search key", "export Page -o a.warc")
    ]
    rows = product.export("Page")
    assert [row["Title"] for row in rows] == ["First", "Second", "Second", "Third", None]
    assert rows[0]["Url"] == site.url("/v1/$%7BTOKEN%7D/?api_key=${KEY}&lang=${L}")
    assert "<p lang=en>Often. Your key is ${KEY}" in rows[0]["Content"]
    assert other.paths() == ["/?k=${KEY}"]
    written = [path.read_bytes() for path in product.folder.rglob("*") if path.is_file()]
    everything = b"".join(written + [(r.stdout + r.stderr).encode() for r in results])
    assert b"WARC-Target-URI" in everything
    assert b"k3y" not in everything and b"t0ken" not in everything


def test_a_remote_caller_cannot_read_the_environment_by_its_url():
    for url in ("a.test/?k=${HOME}", "a.test/%24%7BHOME%7D"):
        with pytest.raises(BadInput, match="cannot read the server's environment"):
            read_job(PAGE, [("url", url)], remote=True)


def test_a_themes_key_reaches_its_clues_and_not_the_store(serve, product):
    site = serve({"/?key=s3cret": html("", "/a?key=s3cret"), "/a?key=s3cret": html("Item")})
    themes = product.folder / "themes"
    themes.mkdir()
    (themes / "list.toml").write_text(
        f'start = ["{site.url("/?key=${KEY}")}"]\n[[clues]]\ntheme = "item"\ncss = "a::attr(href)"'
    )
    (themes / "item.toml").write_text('[fields]\ntitle = "title"')
    for name in ("list", "item"):
        product.scrapy("theme", "-a", f"theme={name}", "-O", "rows.csv", env={"KEY": "s3cret"})
    assert f"Item,{site.url('/a?key=${KEY}')}" in (product.folder / "rows.csv").read_text("utf-8")
    written = [path.read_bytes() for path in product.folder.rglob("*") if path.is_file()]
    assert b"s3cret" not in b"".join(written)
