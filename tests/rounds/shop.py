"""A shop that has bad days, and harvests of it inside the test's process."""

import asyncio
from itertools import count

from marshal_crawl.download.network import Network
from marshal_crawl.harvest.harvest import Harvest
from marshal_crawl.harvest.page_item import read_page
from marshal_crawl.model.job import read_job
from marshal_crawl.model.tables import PAGE
from marshal_crawl.store.pages.changes import ChangeFilter, read_changes
from marshal_crawl.store.pages.rows import read_rows
from marshal_crawl.store.pages.selection import Selection
from tests.support.site import Reply, html, redirect

THEME = '[fields]\ntitle = { css = "h1", required = true }\nprice = "p"\n'
COLUMNS = "Url,Title,StatusCode,Error,FetchedAt,Content"
_REQUESTS = count(1)


def notice(request):
    body = f"<h1>One moment, please</h1><p>Your request {next(_REQUESTS)} for {request.path} waits"
    return html("Shop", body=body)


HOLDING = {
    "403": Reply(html("Forbidden"), 403),
    "400": Reply(html("Bad request"), 400),
    "404": Reply(html("Not found"), 404),
    "notice": notice,
    "redirect": redirect("/wait"),
}
FAILING = {
    "429": Reply(html("Slow down"), 429),
    "500": Reply(html("Oops"), 500),
    "503": Reply(html("Away"), 503),
    "reset": None,
    "cloudflare": Reply(html("Just a moment"), 403, {"cf-mitigated": "challenge"}),
    "amazon": Reply(html("Captcha"), 202, {"x-amzn-waf-action": "challenge"}),
    "proxy": Reply(html("Who are you?"), 407),
}


class Shop:
    """Its start page leads to the shelves, and those to the items. `outage` overrides answers."""

    def __init__(self, serve, shelves=3, per_shelf=10):
        self.shelves = shelves
        self.prices = dict.fromkeys(range(shelves * per_shelf), 10)
        self.outage = {}
        self.site = serve({"*": self._answer, "/wait": notice})
        self.connection = f"{self.site.url()};retries=0"

    @property
    def items(self):
        return [f"/item/{n}" for n in self.prices]

    def pages(self):
        shelves = {f"/shelf/{n}": n for n in range(self.shelves)}
        pages = {"/": html("Shop", *shelves)}
        for path, shelf in shelves.items():
            items = [f"/item/{n}" for n in self.prices if n % self.shelves == shelf]
            pages[path] = html("Shop", *items, body=f"<h1>Shelf {shelf}</h1>")
        for n, price in self.prices.items():
            pages[f"/item/{n}"] = html("Shop", body=f"<h1>Item {n}</h1><p>{price} euros")
        return pages

    def fail(self, paths, answer):
        self.outage |= dict.fromkeys(paths, answer)

    def contents(self, rows):
        return {row["Url"].removeprefix(self.site.origin): row["Content"] for row in rows}

    def _answer(self, request):
        if request.path in self.outage:
            return self.outage[request.path]
        return self.pages().get(request.path, HOLDING["404"])


async def _no_addresses(host):
    return []


def harvest(db, connection):
    """Return the outcome and the rows."""
    job = read_job(PAGE, [("connection", connection), ("columns", COLUMNS)])
    rows = []

    async def main():
        run = Harvest(job, db, network := Network(_no_addresses))

        async def visit(queued):
            return read_page(queued, await run.download(queued)).page

        async def sink(more):
            rows.extend(more)

        try:
            await run.run(visit, sink)
        finally:
            await run.close()
            await network.close()
        return run.outcome

    return asyncio.run(main()), rows


def in_force(db):
    return list(read_rows(db, Selection(PAGE, PAGE.select(COLUMNS.split(",")))))


def changes(db, run_id):
    log = read_changes(db, ChangeFilter(run_id=run_id))
    return {"/" + change.url.split("/", 3)[3]: change.kind for change in log}
