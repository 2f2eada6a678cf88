"""What works one way in a small store and another in a large one."""

import pytest

from marshal_crawl.store.db.connect import open_store
from tests.support.site import html

LIST = """start = ["{}"]
each = "li"
key = ["name"]
next_page = "a::attr(href)"
[fields]
name = "i"
price = "b"
"""


@pytest.mark.both_stores
def test_a_list_longer_than_any_batch_is_compared_whole(serve, product):
    def page(request):
        number = int(request.path[1:] or 0)
        some = list(prices.items())[number * 900 : (number + 1) * 900]
        items = "".join(f"<li><i>{name}</i><b>{price:0>80}</b>" for name, price in some)
        return html("List", *[f"/{number + 1}"] * (number < 4), body=items)

    prices = {f"item {n}": n for n in range(4400)}
    (product.folder / "themes").mkdir()
    (product.folder / "themes/list.toml").write_text(LIST.format(serve({"*": page}).url()))
    product.run("theme", "run", "list")
    assert len(product.sql("SELECT 1 FROM current_record WHERE is_merged = 1")) > 1000
    del prices["item 1"], prices["item 4399"]
    prices |= {"item 2500": 1, "item 4398": 2, "new": 3}
    rows = product.run("theme", "run", "list", "-o", "-").rows
    assert [(row["name"], int(row["price"])) for row in rows] == list(prices.items())
    changes = product.run("changes", "--theme", "list").rows
    assert sorted((each["change"], each["record"]["name"]) for each in changes) == [
        ("changed", "item 2500"),
        ("changed", "item 4398"),
        ("gone", "item 1"),
        ("gone", "item 4399"),
        ("new", "new"),
    ]


@pytest.mark.sqlite_only
def test_a_client_finds_a_page_by_its_url_with_no_scan(product):
    open_store(product.store).close()
    for view in ("page", "page_ahref", "page_image"):
        plan = product.sql(f"EXPLAIN QUERY PLAN SELECT Url FROM {view} WHERE Url = 'x'")
        assert all(step["detail"].startswith("SEARCH") for step in plan[:3]), plan
