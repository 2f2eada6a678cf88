import json
from pathlib import Path

import psutil
import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html

BODY = "<meta name=a><link rel=icon href=/i><script src=/s></script><img src=/i alt=x>"


def crawl(product, spider, *options, more=(), **keywords):
    arguments = [part for option in options for part in ("-a", option)]
    return product.scrapy(spider, *arguments, *more, "-O", "-:jsonl", **keywords)


@pytest.mark.parametrize(
    ("spider", "column", "requests"),
    [
        ("page-ahref", "Href", ["/"]),
        ("page-header", "Value", ["/"]),
        ("page-image", "Original", ["/", "/i"]),
        ("page-link", "File", ["/", "/i"]),
        ("page-meta", "Name", ["/"]),
        ("page-script", "File", ["/", "/s"]),
    ],
)
def test_a_child_spider_describes_the_page_given(serve, product, spider, column, requests):
    site = serve({"*": html("", "/next", body=BODY)})
    rows = crawl(product, spider, f"url={site.url()}").rows
    assert rows[0][column]
    assert {row["Url"] for row in rows} == {site.url()}
    assert site.paths() == requests


def test_a_depth_makes_it_every_page_and_unasked_columns_are_not_fetched(serve, product):
    site = serve({"*": html("", "/next", body=BODY)})
    rows = crawl(
        product, "page-image", f"connection={site.url()};maxdepth=2", "columns=alt,Url"
    ).rows
    assert rows == [{"Alt": "x", "Url": site.url()}, {"Alt": "x", "Url": site.url("/next")}]
    assert site.paths() == ["/", "/next"]


def test_scrapy_settings_act_and_a_header_may_repeat(serve, product):
    site = serve({"/": html("", "/a"), "/a": html("", "/b")})
    settings = ("-s", "USER_AGENT=Mine", "-s", "DEPTH_LIMIT=1", "-s", "MARSHAL_STORE=other.db")
    rows = crawl(
        product, "page", f"url={site.url()}", "header=A: 1", "header=B: 2", more=settings
    ).rows
    assert len(rows) == 2
    assert [site.requests[-1].headers[name] for name in ("User-Agent", "A", "B")] == [
        "Mine",
        "1",
        "2",
    ]
    assert [path.name for path in product.folder.glob("*.db")] == ["other.db"]


def test_no_port_is_open_and_no_other_process_runs(serve, product):
    site = serve({"/": Reply(delay=600)})
    process = product.start("crawl", "page", "-a", f"url={site.url()}", module="scrapy")
    wait_until(site.paths)
    crawler = psutil.Process(process.pid)
    statuses = [each.status for each in crawler.net_connections()]
    assert statuses == [psutil.CONN_ESTABLISHED] * (3 if product.on_postgres else 1)
    assert crawler.children() == []


def test_appending_and_a_failed_run(serve, product):
    site = serve({"/": html("One")})
    command = ("page", "-a", f"connection={site.url()};retries=0")
    output = product.folder / "o.jsonl"
    output.write_text('{"Title": "Earlier"}\n')
    product.scrapy(*command, "-o", "o.jsonl")
    site.routes["/"] = Reply(delay=600)
    failed = product.scrapy(
        *command, "-a", "timeout=1", "-O", "o.jsonl", "-O", "new.json", status=1
    )
    assert "Timed out after 1 s" in failed.stderr
    titles = [json.loads(line)["Title"] for line in output.read_text().splitlines()]
    assert titles == ["Earlier", "One"]
    assert not list(product.folder.glob("*new.json*"))


def test_an_output_that_cannot_be_written_fails_before_any_request(serve, product):
    site = serve({"/": html()})
    (product.folder / "file").touch()
    for result in (
        product.scrapy("page", "-a", f"url={site.url()}", "-O", "file/o.csv", status=1),
        product.run("harvest", site.url(), "-o", "file/o.csv", status=1),
    ):
        assert "Cannot write" in result.stderr
    assert site.requests == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_output_that_fails_at_the_end_fails_the_run_and_costs_no_second_fetch(serve, product):
    site = serve({"/": html()})
    command = ("page", "-a", f"url={site.url()}", "-O")
    assert "No space left" in product.scrapy(*command, "/dev/full:jsonl", status=1).stderr
    assert len(product.scrapy(*command, "-:jsonl").rows) == 1
    assert site.count("/") == 1
    with Path("/dev/full").open("w") as full:
        status = product.start("status", stdout=full, env={"PYTHONUNBUFFERED": ""})
    assert status.communicate()[1].endswith("Cannot write the output: No space left on device.\n")
    assert status.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("page",), "No URL"),
        (("page", "-a", "url=file:///etc/passwd"), "Only http and https"),
        (("page", "-a", "url=a.test", "-a", "maxdept=2"), "Did you mean maxDepth?"),
        (("pgae", "-a", "url=a.test"), "Did you mean page?"),
    ],
)
def test_bad_input(product, arguments, message):
    assert message in product.scrapy(*arguments, status=2).stderr
    assert list(product.folder.iterdir()) == []


def test_a_feed_that_breaks_midway_fails_the_run_and_keeps_the_earlier_file(serve, product):
    site = serve({"/": html("Plain", "/a"), "/a": html("日本語")})
    (product.folder / "o.csv").write_text("earlier")
    arguments = ("-a", f"url={site.url()}", "-O", "o.csv", "-s", "FEED_EXPORT_ENCODING=ascii")
    process = product.start("crawl", "page", *arguments, module="scrapy")
    assert "The encoding ascii has no '日'" in process.communicate(timeout=100)[1]
    assert (process.returncode, (product.folder / "o.csv").read_text()) == (1, "earlier")
