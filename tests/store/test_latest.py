import pytest

from tests.support.site import Reply, html

pytestmark = pytest.mark.both_stores


def test_a_bad_answer_or_a_narrower_run_erases_nothing(serve, product):
    paths = ["/changed", "/gone", "/down", "/busy", "/dropped", "/unlinked"]
    site = serve({"/": html("Home", *paths), "*": html("Old", "/", body="<img src=/i>")})
    product.harvest(site.url(), "--tables", "all")
    site.routes |= {
        "/": html("Home", *paths[:-1]),
        "/changed": html("New", "/", body="<img src=/i>"),
        "/gone": Reply(html("Gone"), 404),
        "/down": Reply("", 500),
        "/busy": Reply("", 429),
        "/dropped": None,
        "/i": None,
    }
    product.harvest(site.url() + ";retries=0", status=3)
    product.scrapy("page-image", "-a", f"url={site.url('/changed')}", "-a", "retries=0", status=3)

    latest = product.sql("SELECT Title, Depth FROM page")[1:]
    assert [row["Title"] for row in latest] == ["New", "Gone", "Old", "Old", "Old", "Old"]
    assert {row["Depth"] for row in latest} == {2}
    assert [row["StatusCode"] for row in product.export("Page-Image")] == [200] * 6
    assert [row["Title"] for row in product.export("Page", "--run", 1)][1:] == ["Old"] * 6
    second = [row["StatusCode"] for row in product.export("Page", "--run", 2)]
    assert second == [200, 200, 404, 500, 429, None]


def test_accounts_and_sites_are_kept_apart(serve, product):
    site = serve({"/": lambda request: html("In" if request.headers["Authorization"] else "Out")})
    other = serve({"/": html("Other")})
    for connection in (site.url(), site.url() + ";username=ann;password=p", other.url()):
        product.harvest(connection)
    assert product.export("Page", "--site", site.url("/any"), "--columns", "title,account") == [
        {"Title": "Out", "Account": None},
        {"Title": "In", "Account": "ann"},
    ]
