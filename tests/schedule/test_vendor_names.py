"""From a crontab's elements to the crawl. tests/themes shows what each parameter then does."""

from pathlib import Path

from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.schedule.plan import read_plans
from tests.schedule.board import ITEM_THEME, step, stored_titles, thread, write, write_crontab
from tests.support.site import Reply


def test_each_published_name_sets_its_parameter():
    published = {
        "loadtimeout": ("load_timeout", 11),
        "lazycycle": ("lazy_cycle", 12),
        "updateclue": ("update_clue", True),
        "dupratio": ("dup_ratio", 13),
        "depth": ("depth", 14),
        "width": ("width", 15),
        "renew": ("renew", True),
        "period": ("period", 16),
        "resumepageload": ("resume_page_load", True),
        "resumemaxcount": ("resume_max_count", 17),
        "scroll1_wratio": ("scroll_window_ratio", 18),
        "scrollmorepages": ("scroll_more_pages", 19),
        "allowplugin": ("allow_plugin", False),
        "allowimage": ("allow_image", False),
        "allowjavascript": ("allow_javascript", True),
    }
    for name, (attribute, value) in published.items():
        text = f"<crontab>{thread('t', step('Crawl', theme='a', **{name: value}))}</crontab>"
        [plan] = read_plans(Path("crontab.xml"), text.encode())
        assert plan.steps[0].step.parameters == CrawlStep("a", **{attribute: value})


def test_a_threads_wait_onload_reaches_its_crawls(serve, product):
    page = """<body onload='document.querySelector("h1").textContent = "loaded"'>
        <h1 class="item">early</h1><img src=/slow.png>"""
    site = serve({"/": page, "/slow.png": Reply(delay=100)})
    write(product.folder / "themes/item.toml", f'start = "{site.url()}"\n{ITEM_THEME}')
    crawl = step("crawl", theme="item", allowJavascript="true")
    write_crontab(product, thread("t", crawl, waitOnload="false"))
    product.run("schedule", "--once")
    assert stored_titles(product) == ["early"]
