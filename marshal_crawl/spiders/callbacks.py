"""Pass a harvest's page through the user's callbacks, middlewares and pipelines.

The requests that come of a page are stored with it. A URL's own is read from its parent's.
"""

from collections.abc import AsyncIterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import orjson
from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.http import HtmlResponse, Response
from scrapy.utils.asyncgen import as_async_generator
from twisted.python.failure import Failure
from w3lib.url import canonicalize_url

from marshal_crawl.errors import BadInput, unexpected
from marshal_crawl.extract.links import without_session
from marshal_crawl.harvest.page_item import read_page
from marshal_crawl.items import exact_json, keep_changes, page_item, plain_json, revived
from marshal_crawl.middlewares import IGNORED, PAGE_REQUEST, error_for, response_for
from marshal_crawl.model.body import Body
from marshal_crawl.model.limits import limits
from marshal_crawl.model.page import Page, QueuedUrl, Skip
from marshal_crawl.model.tables import DOCUMENTS
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import WEB_SCHEMES, keep_parameters, key_of, parse_typed, resolve
from marshal_crawl.spiders.base import Scraped
from marshal_crawl.spiders.links import CachingLinkExtractor, RuleLink
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.pages.visits import Visit, Visits

if TYPE_CHECKING:
    from marshal_crawl.spiders.site import HarvestRun

_LONGEST_REFRESH = 100
_PLAIN_SPIDER = "Use a scrapy.Spider, which runs in this project as in any other"
_ADVICE_ON_META = {
    "playwright": "Give the option javascript=true, or use a scrapy.Spider",
    "cookiejar": _PLAIN_SPIDER,
    "dont_redirect": _PLAIN_SPIDER,
}


class PageScraper:
    """Visits a queued URL with the Request and the Response that the user's code expects."""

    def __init__(self, run: "HarvestRun") -> None:
        self._run, self._spider, self._harvest = run, run.spider, run.harvest
        # With callbacks, Scrapy's HttpErrorMiddleware is among them.
        self.shows_links = len(run.crawler.engine.scraper.spidermw.middlewares) > run.gives_items
        self._sends_referer = bool(run.harvest.job.spider) and run.settings.getbool(
            "REFERER_ENABLED"
        )
        self._starts: dict[str, Any] = {run.harvest.job.first_url: {}} | {
            parse_typed(each.url).url: self._stored(each) for each in reversed(run.start_requests)
        }
        self._requests_of = lru_cache(64)(self._read_requests)
        self._address_of = lru_cache(50_000)(self._normalise)
        run.harvest.session.headers.keeps_all_cookies |= run.gives_items
        self._spellings: dict[str, str] = {}
        for rule in self._spider._rules:
            rule.link_extractor = CachingLinkExtractor.around(rule.link_extractor)

    async def visit(self, queued: QueuedUrl) -> Page:
        run, visit = self._run, self._visits.by_url(queued.url)
        request = self._request_for(visit)
        await run.begin_page(request)
        token = PAGE_REQUEST.set(request)
        answer = await self._harvest.download(queued)
        PAGE_REQUEST.reset(token)
        # A revalidated page's title and links are as the user's code left them last time.
        answer.outline = None
        needs_links = not run.gives_items or queued.depth == 1 or self._harvest.job.account
        item = read_page(queued, answer, with_links=bool(needs_links))
        page = item.page
        if answer.error == IGNORED:
            page.skip, page.error = Skip.DROPPED, None
        await run.tables.process_item_async(item)
        response = response_for(answer, request)
        if item.html and page.rendered:
            response = response.replace(body=item.html.utf8, encoding="utf-8")
        if run.gives_items:
            await self._run_callback(page, response, request)
        else:
            await self._show_rows(page, visit, response, request)
        return page

    async def _run_callback(self, page: Page, response: Response, request: Request) -> None:
        """Make the callback's items the page's documents, and its requests the page's links."""
        error, depth, scraped = error_for(page.answer), request.meta["depth"], Scraped()
        if error is None and (target := self._redirect(page, response, request)):
            # As a link of its own, the target is scraped once, however many URLs lead to it.
            self._keep_requests(page, [target], depth)
            return
        if error is None and page.skip is None:
            scraped = await self._run.scrape(response, request)
        elif error and request.errback:
            scraped = await self._run.scrape(Failure(error), request)  # type: ignore[no-untyped-call]
        is_last = depth + 1 >= self._run.max_depth
        self._keep_requests(page, [] if is_last else scraped.requests, depth + 1)
        try:
            page.documents = Body(exact_json(scraped.items)) if scraped.items else None
        except TypeError as refusal:
            raise BadInput(f"An item of {page.queued.url} is refused: {refusal}.") from None
        if scraped.error:
            page.fall_short(f"Your code raised {scraped.error!r}")
        itemless = Skip.LINKS_ONLY if scraped.requests else Skip.NO_DOCUMENT
        lack = itemless if page.answer.is_success and not scraped.error else Skip.FAILED
        page.skip = None if page.documents else page.skip or lack

    async def _show_rows(self, page: Page, at: Visit, response: Response, request: Request) -> None:
        """Keep of the page's rows and links what the user's components leave of them."""
        job, spider, rows = self._harvest.job, self._spider, []
        if page.documents:
            rows = orjson.loads(page.documents.read())
        elif page.skip is None:
            rows = [page_item(page, at, job.account)]
        before = dict(rows[0]) if rows else {}
        follow = request.callback or spider._parse

        async def callback(response: Response, **kwargs: Any) -> AsyncIterator[Any]:
            for row in rows:
                yield row
            if spider.rules and page.answer.is_success:
                async for link in as_async_generator(follow(response, **kwargs)):
                    yield link
            elif self.shows_links:
                for url in page.links:
                    yield Request(url.removesuffix(UNSAFE_MARK), meta={"verbatim_url": True})

        request.callback = callback
        scraped = await self._run.scrape(response, request)
        if scraped.error:
            raise unexpected(scraped.error)
        if spider.rules or self.shows_links:
            self._keep_requests(page, scraped.requests, request.meta["depth"] + 1)
        kept = [ItemAdapter(item).asdict() for item in scraped.items]
        if not kept:
            page.skip, page.documents = page.skip or Skip.DROPPED, None
        elif job.table is DOCUMENTS:
            page.documents, page.skip = Body(plain_json(kept)), None
        elif len(kept) > 1:
            raise BadInput("A page is one row. For more items, give a SiteSpider a callback.")
        else:
            keep_changes(page, before, kept[0])

    def _redirect(self, page: Page, response: Response, request: Request) -> Request | None:
        passed, target = request.meta.get("redirect_urls", []), response.url
        refresh = response.meta_refresh if isinstance(response, HtmlResponse) else None
        if refresh and refresh.delay < _LONGEST_REFRESH and refresh.url != target:
            target = refresh.url
        elif page.queued.depth == 1:
            return None
        if target == request.url or len(passed) >= limits().redirects:
            return None
        meta = request.meta | {"redirect_urls": [*passed, request.url]}
        return request.replace(url=target, meta=meta)

    def _keep_requests(self, page: Page, requests: list[Any], depth: int) -> None:
        stored: dict[str, Any] = {}
        for each in requests:
            url = self._address_of(each.url)
            if ";" in url:
                url = without_session([url], page.answer)[0]
            is_link = isinstance(each, RuleLink)
            # The frontier holds a URL once, so a further visit is told apart by a fragment.
            if not is_link and each.dont_filter:
                url += f"#{key_of(f'{page.queued.url} {len(stored)}')}"
            elif url in self._starts and self._run.gives_items:
                # Scrapy does not count a start request as a visit.
                url += "" if is_link and not self._spider._rules[each.rule].callback else "#again"
            if url not in stored and url.startswith(WEB_SCHEMES):
                stored[url] = [each.rule, each.text] if is_link else self._stored(each)
        unsafe = {link for link in page.links if link.endswith(UNSAFE_MARK)}
        page.links = [
            u + UNSAFE_MARK if unsafe and u + UNSAFE_MARK in unsafe else u for u in stored
        ]
        page.requests = Body(exact_json([depth, stored])) if stored else None

    def _normalise(self, link: str) -> str:
        url, keys = (resolve(link, link) or "").partition("#")[0], self._harvest.job.options.keys
        if keys is not None:
            url = keep_parameters(url, keys)
        # Scrapy takes parameters in another order for the same request.
        is_ambiguous = "&" in url and self._run.gives_items
        return self._spellings.setdefault(canonicalize_url(url), url) if is_ambiguous else url

    def _stored(self, request: Request) -> dict[str, Any]:
        """Return what must be kept of a request beside its URL, or refuse it."""

        def refusal(reason: str, advice: str) -> BadInput:
            return BadInput(f"{self._spider.name} cannot send {request}: {reason}. {advice}.")

        if request.method != "GET" or request.body:
            advice = f"{_PLAIN_SPIDER}; to sign in, give the option login"
            raise refusal("a SiteSpider's frontier holds only GET requests", advice)
        for key, advice in _ADVICE_ON_META.items():
            if request.meta.get(key):
                raise refusal(f"a SiteSpider does not take meta[{key!r}]", advice)
        stored: dict[str, Any] = {"meta": request.meta, "cb_kwargs": request.cb_kwargs}
        stored |= {"cookies": request.cookies, "headers": request.headers.to_tuple_list()}
        for role in ("callback", "errback"):
            if method := getattr(request, role):
                stored[role] = getattr(method, "__name__", "")
                if getattr(self._spider, stored[role], None) != method:
                    raise refusal(f"its {role} cannot be stored", "Make it a method of the spider")
        try:
            data = exact_json({name: value for name, value in stored.items() if value})
        except TypeError as error:
            raise refusal(str(error), "Put plain values or items in meta and cb_kwargs") from None
        return dict(orjson.loads(data))

    def _request_for(self, visit: Visit) -> Request:
        spider, url, parent = self._spider, visit.url, visit.parent_url
        depth, requests = self._requests_of(parent) if parent else (0, self._starts)
        stored = requests.get(url)
        if stored is None:  # a sitemap's page, or a link of a spider with no rules
            taken = (n for n, r in enumerate(spider._rules) if r.link_extractor.matches(url))
            stored = next(([number, ""] for number in taken), None)
        if isinstance(stored, list):
            rule, text = stored
            meta = {"rule": rule, "link_text": text, "rule_name": spider._rules[rule].name}
            stored = {"callback": "_callback", "errback": "_errback", "meta": meta}
        given: Any = {"callback": _nothing} if stored is None else revived(stored)
        for role in ("callback", "errback"):
            if isinstance(given.get(role), str):
                given[role] = getattr(spider, given[role])
        depth = visit.depth - 1 if depth is None else depth
        given["meta"] = given.get("meta", {}) | {"verbatim_url": True, "depth": depth}
        request = Request(url.partition("#")[0], **given)
        if parent and self._sends_referer and not (parent[:5] == "https" and url[:5] != "https"):
            request.headers.setdefault("Referer", parent.partition("#")[0])
        return request

    def _read_requests(self, url: str) -> Any:
        visits = self._visits
        body = visits.by_url(url).requests if visits.known([url], labelled_only=True) else None
        return orjson.loads(read_body(self._harvest.db, body)) if body else (None, {})

    @property
    def _visits(self) -> Visits:
        assert self._harvest.outcome.run_id is not None
        return Visits(self._harvest.db, self._harvest.outcome.run_id)


def _nothing(response: Response) -> list[Any]:
    return []
