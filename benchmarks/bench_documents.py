"""`documents` against a stock CrawlSpider with the same rules and text output."""

from benchmarks.support.crawling import CONNECTIONS, Crawl, baseline_crawl, scrapy_crawl
from benchmarks.support.debian import debian_site
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, print_table

TARGET = 3
# The site, the links to skip and the pages to store.
CASES = (
    ("python3.11-doc", "genindex|/_", r"/library/.*\.html$"),
    ("python3.11-doc", "genindex|/_", r"\.html$"),
    ("postgresql-doc-15", "bookindex", r"/sql-.*\.html$"),
    ("postgresql-doc-15", "bookindex", r"\.html$"),
)
_LEAST_TEXT_ALIKE = 0.98


def main(runs: int = 2) -> None:
    rows = [race(*case, runs) for case in CASES]
    print(f"Whole processes, {CONNECTIONS} connections each, the best of {runs} runs.\n")
    print_table(
        ["Site", "Stored", "Documents", "Our seconds", "CrawlSpider's", "Times as fast"], rows
    )


def race(package: str, skip: str, store: str, runs: int) -> list[object]:
    options = {"skip_link_with_matching_url": skip, "store_with_matching_url": store}
    ours, stock = [], []
    with nginx(debian_site(package)) as server:
        for _ in range(runs):
            ours.append(scrapy_crawl(server.url, "documents", columns="all", **options))
            stock.append(baseline_crawl(server.url, "documents_spider", skip, store))
    require_alike(ours[0], stock[0])
    our_time, stock_time = (min(crawl.seconds for crawl in each) for each in (ours, stock))
    work = f"`documents`, {len(ours[0].rows):,} of {package}, times as fast as CrawlSpider"
    verdict = at_least(work, stock_time / our_time, TARGET)
    return [package, f"`{store}`", len(ours[0].rows), our_time, stock_time, verdict]


def require_alike(ours: Crawl, stock: Crawl) -> None:
    """The same pages with the same text, but for white space and the little that is hidden."""
    our_texts, stock_texts = (
        {row["Url"]: "".join(row["Content"].split()) for row in crawl.rows}
        for crawl in (ours, stock)
    )
    if differing := sorted(our_texts.keys() ^ stock_texts.keys()):
        raise SystemExit(f"The crawlers stored different pages, such as {differing[:6]}")
    alike = sum(text == stock_texts[url] for url, text in our_texts.items())
    if not our_texts or alike < _LEAST_TEXT_ALIKE * len(our_texts):
        raise SystemExit(f"Only {alike} of {len(our_texts)} documents have the same text.")
