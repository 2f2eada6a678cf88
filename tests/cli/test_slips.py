"""What a new user gets for the usual slips."""

import pytest

from marshal_crawl.api.rows import as_pairs
from marshal_crawl.errors import BadInput
from marshal_crawl.model.job import read_job
from marshal_crawl.model.tables import PAGE
from tests.support.site import html, redirect


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        (["harvest", "example.org", "--max-depth", "2"], "maxDepth"),
        (["documents", "example.org", "password=hunter2"], "password"),
    ],
)
def test_an_option_beside_the_connection_string(product, arguments, option):
    said = product.run(*arguments, status=2).stderr
    assert f"{option} goes in the connection string" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("connection", "advice"),
    [("example.org/?a=1;b=2", "double quotes"), ("http://me:pa#ss@example.org", "# as %23")],
)
def test_a_url_that_needs_escaping(connection, advice):
    with pytest.raises(BadInput, match=advice):
        read_job(PAGE, [("connection", connection)])


def test_headers_as_a_dict():
    assert as_pairs({"header": {"A": "b", "C": "d"}}) == [("header", "A: b"), ("header", "C: d")]


def test_a_start_page_that_has_moved_or_has_no_https(serve, product):
    site = serve({"/": redirect("http://elsewhere.test/")})
    assert "start from that URL" in product.harvest(site.url(), status=1).stderr
    site.close()
    bare = f"{site.host}:{site.port};retries=0"
    assert "start the URL with http://" in product.harvest(bare, status=1).stderr


def test_export_counts_rows_and_guesses_the_site(serve, product):
    site = serve({"/": html("Home")})
    product.harvest(site.url())
    assert "Wrote 1 row to a.csv." in product.run("export", "Page", "-o", "a.csv").stderr
    said = product.run("export", "Page", "--site", site.host, "-o", "-", status=1).stderr
    assert f"Did you mean {site.host}:{site.port}?" in said


def test_a_csv_feed_has_one_heading(serve, product):
    site = serve({"/none": html(), "/one": html("", "/x")})

    def append(path, columns):
        arguments = ["-a", f"url={site.url(path)}", "-a", f"columns={columns}"]
        product.scrapy("page-ahref", *arguments, "-o", "a.csv")
        return (product.folder / "a.csv").read_text().split()

    assert append("/none", "Href,Position") == ["Href,Position"]
    assert append("/one", "Href,Position") == ["Href,Position", "/x,1"]
    assert append("/one", "Position")[2:] == ["Position", "1"]
