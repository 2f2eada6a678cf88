"""Several workers on one crawl of a theme, on both stores."""

import os
import signal

import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html
from tests.workers.sites import Gate, finish, workers_led_by

pytestmark = pytest.mark.both_stores

THEME = """start = {start}
options = "workers=3"
[fields]
title = "title"
"""


def test_workers_share_the_clues_keep_to_width_and_outlast_a_kill(serve, product):
    paths = [f"/{n}" for n in range(120)]
    gate = Gate({path: html(f"Item {path}") for path in paths})
    site = serve({"*": gate})
    (product.folder / "themes").mkdir()
    theme = THEME.format(start=[site.url(path) for path in paths])
    (product.folder / "themes" / "item.toml").write_text(theme)
    crawl = ("crawl", "theme", "-a", "theme=item", "-L", "INFO", "-O", "records.jsonl")
    process = product.start(*crawl, "-a", "width=100", module="scrapy")

    _, doomed, other = workers_led_by(product, gate, 3)
    claims = "SELECT 1 FROM clue WHERE worker_id = ?"
    wait_until(lambda: all(product.sql(claims, each["id"]) for each in (doomed, other)))
    os.kill(doomed["pid"], signal.SIGKILL)
    gate.open()
    assert "100 pages; records: 100 new" in finish(process)[1]

    urls = sorted(row["Url"] for row in product.sql("SELECT Url FROM record"))
    assert urls == sorted(site.url(path) for path in paths[:100])
    assert len(product.sql("SELECT DISTINCT worker_id FROM clue WHERE state = 'extracted'")) > 1
    assert "20 pages; records: 20 new" in product.run(*crawl, module="scrapy").stderr
    assert len((product.folder / "records.jsonl").read_text().splitlines()) == 120


def test_workers_pass_a_dead_host_and_its_clues_stay_due(serve, product):
    good = serve({"*": Reply(html("Item"), delay=0.03)})
    start = [f"{origin}/{n}" for origin in ("http://dead.test", good.origin) for n in range(300)]
    (product.folder / "themes").mkdir()
    theme = THEME.format(start=start).replace("workers=3", "workers=2;retries=0")
    (product.folder / "themes" / "item.toml").write_text(theme)
    result = product.scrapy("theme", "-a", "theme=item", "-L", "INFO", status=3)
    assert "records: 300 new" in result.stderr
    assert len(product.sql("SELECT 1 FROM clue WHERE state = 'start'")) > 100
