"""Decide how to scrape a URL: look at its first pages, and check each guess on the next one."""

import asyncio
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput, MarshalError, RunFailed, SignInFailed
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.next_page import next_in_header
from marshal_crawl.model.connection import Pair, split_connection
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.job import read_job
from marshal_crawl.model.options import Options
from marshal_crawl.model.routes import typed_address
from marshal_crawl.model.tables import PAGE, Row
from marshal_crawl.model.themes.crawl_step import QUICK_SCROLL_RATIO, CrawlStep
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector
from marshal_crawl.model.url_secrets import has_secrets
from marshal_crawl.themes.infer.details import detail_fields
from marshal_crawl.themes.infer.examples import learn_list
from marshal_crawl.themes.infer.json_lists import json_next_pages, more_flag
from marshal_crawl.themes.infer.list_theme import (
    FoundList,
    clue_selector,
    list_extraction,
    lists_of,
    read_rows,
)
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.infer.pagination import find_next_page, link_of, may_scroll
from marshal_crawl.themes.infer.values import field_name
from marshal_crawl.themes.samples import Sampler

logger = logging.getLogger(__name__)
_DETAILS_COMPARED = 6
_MOST_JSON_GUESSES = 8
# The HTML parser would garble a feed, such as its `link` elements. XHTML is a web page.
_XML = re.compile(rb"\s*<(?:\?xml|rss|feed)(?!.{0,1000}?<html)", re.DOTALL | re.IGNORECASE)
_LINK_HEADER = Selector(header="Link")
_WHOLE_JSON_RECORD = Field("record", Selector(json="@"))
_IN_BROWSER = CrawlStep("", allow_javascript=True, lazy_cycle=3)
SCROLLING = replace(_IN_BROWSER, scroll_more_pages=40, scroll_window_ratio=QUICK_SCROLL_RATIO)
# No page fits this, so the browser waits as long as it may for content that comes late.
_AWAITED = Extraction(Selector(":not(*)"), (Field("text", Selector("*")),))


@dataclass(frozen=True)
class ScrapeRequest:
    """What the user asked for."""

    url: str
    options: Options = field(default_factory=Options)
    details: bool = False
    pages: int | None = None
    examples: Mapping[str, str] = field(default_factory=dict)
    # From 1. None leaves the choice open.
    list_number: int | None = None
    # The most private addresses that a remote caller may name.
    remote_reach: Reach | None = None
    # What this user can do about a page that has no list.
    advice_without_list: str = "To take values from it, name them: --example NAME=VALUE."

    @property
    def own_options(self) -> Sequence[Sequence[Pair]]:
        """Return the options as they were typed, less the project's defaults."""
        return self.options.typed[1:]


@dataclass(frozen=True)
class ListSummary:
    number: int
    count: int
    selector: str
    first_record: str


@dataclass
class ScrapePlan:
    """What to take from the list and from its records' own pages, and what led to that choice."""

    extraction: Extraction
    # The page's lists, and the number of the chosen one; None if examples led to another.
    lists: list[ListSummary]
    chosen: int | None
    # Those of the first page, and those of all pages that were looked at.
    first_rows: list[Row]
    rows: list[Row]
    in_browser: bool = False
    scrolls: bool = False
    # The links to the records' pages, and what to take from those.
    clues: Selector | None = None
    details: tuple[Field, ...] = ()
    details_in_browser: bool = False
    # What the rows will lack.
    shortfall: str | None = None

    def with_fields(self, fields: Mapping[str, Field]) -> "ScrapePlan":
        """Return the plan with each field replaced by that of its name."""
        own = tuple(fields[each.name] for each in self.extraction.fields)
        details = tuple(fields[each.name] for each in self.details)
        return replace(self, extraction=replace(self.extraction, fields=own), details=details)


def read_start(
    connection: str, overrides: Sequence[Pair] = (), *, remote: bool = False
) -> tuple[str, Options]:
    """Return a connection string's URL, with the route of a scripted site, and its options."""
    job = read_job(PAGE, [("connection", connection), *overrides], remote=remote)
    url = typed_address(job.url, split_connection(connection)[0][1])
    if remote and has_secrets(url):
        raise BadInput("A request cannot read the server's environment for its URL.")
    return url, job.options


async def plan_scrape(request: ScrapeRequest, network: Network) -> ScrapePlan:
    """Return the plan, with nothing stored or printed. Raises `RunFailed` for no list."""
    async with Sampler(request.url, request.options, network, request.remote_reach) as sampler:
        return await _Planner(request, sampler).plan()


class _Planner:
    """Makes one plan: first the list, then its next page, its fields and its details."""

    _first: Page
    _lists: list[FoundList]
    _found: FoundList

    def __init__(self, request: ScrapeRequest, sampler: Sampler) -> None:
        self._request = request
        self._sampler = sampler
        self._step: CrawlStep | None = None
        self._learned: Extraction | None = None
        self._second: Page | None = None
        self._paging = Extraction()
        self._scrolls = False
        # Why the latest page that could not be fetched failed.
        self._failure = ""
        self._shortfall: str | None = None

    async def plan(self) -> ScrapePlan:
        await self._choose_list()
        await self._find_paging()
        pages = [self._first, *filter(None, [self._second])]
        is_whole = not (self._paging.paging or self._scrolls)
        inferred = self._learned or list_extraction(self._found, self._second, whole=is_whole)
        if not inferred.fields:
            raise self._no_list()
        extraction = replace(self._paging, each=inferred.each, fields=inferred.fields)
        plan = ScrapePlan(
            extraction,
            [_summary(number, each) for number, each in enumerate(self._lists, 1)],
            next((n for n, each in enumerate(self._lists, 1) if each is self._found), None),
            read_rows(inferred, pages[:1]),
            read_rows(inferred, pages),
            in_browser=self._step is not None,
            scrolls=self._scrolls,
            shortfall=self._shortfall,
        )
        if self._request.details:
            await self._add_details(plan)
        return plan

    async def _choose_list(self) -> None:
        request = self._request
        self._look_at(await self._sampler.page(request.url))
        if _XML.match(self._first.utf8):
            raise RunFailed(f"{request.url} is XML. Give the URL of a web page, or of JSON.")
        if not self._lists and not request.examples:
            await self._confirm_doubtful_lists()
        if not self._lists and self._first.has_scripts and not self._learns_plainly():
            try:
                await self._look_in_browser()
            except MarshalError as error:
                raise self._no_list(f"It has scripts, and the browser failed: {error}") from None
        number = request.list_number or 1
        if request.examples:
            offered = self._lists[number - 1 : request.list_number]
            learned = learn_list(self._first, request.examples, [each.each for each in offered])
            own = FoundList(self._first, len(read_rows(learned, [self._first])), None, learned.each)
            self._found = next((each for each in self._lists if each.each == learned.each), own)
            self._learned = learned
        elif not self._lists:
            raise self._no_list()
        elif number > len(self._lists):
            known = "; ".join(
                f"{n}: {e.each.text or e.each.json}" for n, e in enumerate(self._lists, 1)
            )
            raise BadInput(f"The page has no list {number}. Its lists are {known}.")
        else:
            self._found = self._lists[number - 1]

    def _look_at(self, page: Page) -> None:
        self._first, self._lists = page, lists_of(page)

    async def _confirm_doubtful_lists(self) -> None:
        """Take bare links for a list after all, if the next page has quite other ones."""
        doubtful = lists_of(self._first, doubtful=True)
        onward = find_next_page(self._first) if doubtful else None
        if onward and onward.url and (second := await self._fetched(onward.url)):
            self._lists = [each for each in doubtful if each.is_replaced_on(second)]

    def _learns_plainly(self) -> bool:
        try:
            examples = self._request.examples
            return bool(examples and learn_list(self._first, examples, ()))
        except BadInput:
            return False

    async def _look_in_browser(self) -> None:
        url, self._step = self._request.url, _IN_BROWSER
        self._look_at(await self._sampler.page(url, _IN_BROWSER))
        if not self._lists:
            self._look_at((await self._sampler.pages(url, _AWAITED, _IN_BROWSER, 1))[0])

    def _no_list(self, remark: str = "") -> RunFailed:
        advice = remark or self._request.advice_without_list
        return RunFailed(f"{self._first.url} shows no list of records. {advice}")

    async def _find_paging(self) -> None:
        first, listing = self._first, self._found.listing
        if not self._found.each.settings:
            return
        records = listing.records if listing else []
        onward = None if first.tree.json is not None else find_next_page(first, records)
        if onward and onward.url:
            await self._check_link(onward.url, onward.selectors)
        elif url := next_in_header(
            _LINK_HEADER, FetchResult(first.url, headers=list(first.headers))
        ):
            await self._check_link(url, [_LINK_HEADER])
        elif first.tree.json is not None:
            await self._try_json_guesses()
            flag = more_flag(first)
            if flag and not self._paging.next_page and self._request.pages != 1:
                self._shortfall = (
                    f"The answer says {flag}, but no way to the next page was found. "
                    "Save the theme with --save, and set its next_page."
                )
        elif onward:
            await self._try_in_browser(Extraction(next_click=onward.selectors[0]), _IN_BROWSER)
        elif self._step or may_scroll(first):
            await self._try_in_browser(Extraction(), SCROLLING)

    async def _check_link(self, url: str, selectors: Sequence[Selector]) -> None:
        """Take a next page unless it turns out not to carry the list on."""
        self._paging = Extraction(next_page=selectors[0])
        # If it cannot be fetched now, the crawl tries again and reports that.
        if self._request.pages == 1 or not (second := await self._fetched(url)):
            return
        is_open = self._request.list_number is None and not self._learned
        # What stays the same from page to page is a sidebar, however rich it is.
        offered = self._lists if is_open else [self._found]
        found = next((each for each in offered if each.goes_on(second)), None)
        if found is None:
            logger.warning("%s looks like the next page, but has no more of the list.", url)
            self._paging = Extraction()
            return
        self._found, self._second = found, second
        third = find_next_page(second) if selectors[0].text else None
        wanted = third and third.url
        agreeing = (each for each in selectors if each.text and link_of(second, each) == wanted)
        self._paging = Extraction(next_page=next(agreeing, selectors[0]))

    async def _try_json_guesses(self) -> None:
        first, tried = self._first, set[str]()
        for selector in json_next_pages(first, self._found.each, self._found.count):
            paging = Extraction(next_page=selector)
            probe = replace(paging, each=self._found.each, fields=(_WHOLE_JSON_RECORD,))
            url = Extractor(probe).extract(first.tree, first.url).next_page
            if not url or url in tried:
                continue
            if not selector.parameter:
                await self._check_link(url, [selector])
                return
            if self._request.pages == 1 or len(tried) == _MOST_JSON_GUESSES:
                return
            tried.add(url)
            if (second := await self._fetched(url)) and self._found.goes_on(second):
                self._paging, self._second = paging, second
                return

    async def _try_in_browser(self, paging: Extraction, step: CrawlStep) -> None:
        """Take a click, or scrolling, for the way on if it brings more of the list."""
        if self._request.pages == 1:
            return
        probe = replace(paging, each=self._found.each, fields=(Field("text", Selector("*")),))
        try:
            later = (await self._sampler.pages(self._request.url, probe, step, 2))[-1]
        except MarshalError as error:
            self._shortfall = f"The list seems to go on in a browser, which failed. {error}"
            return
        if self._found.goes_on(later):
            self._paging, self._scrolls, self._second = paging, not paging.next_click, later

    async def _fetched(self, url: str, step: CrawlStep | None = None) -> Page | None:
        try:
            return await self._sampler.page(url, step or self._step)
        except (RunFailed, SignInFailed) as error:
            self._failure = str(error)
            return None

    async def _add_details(self, plan: ScrapePlan) -> None:
        link = self._link_field(plan)
        rows = list({row[link.name]: row for row in plan.rows if row[link.name]}.values())
        # At even steps, they might all be of one author or kind.
        places = Random(0).sample(range(len(rows)), min(len(rows), _DETAILS_COMPARED))
        rows = [rows[place] for place in sorted(places)]
        for step in (CrawlStep(""), _IN_BROWSER):
            fetched = await asyncio.gather(*(self._fetched(row[link.name], step) for row in rows))
            pages = [page for page in fetched if page]
            known = [row for row, page in zip(rows, fetched, strict=True) if page]
            if pages and (fields := detail_fields(pages, known)):
                plan.details, plan.details_in_browser = fields, step is _IN_BROWSER
                plan.clues = clue_selector(self._first, plan.extraction, link)
                return
            if not any(page.has_scripts for page in pages):
                break
        if pages:
            logger.warning("The records' own pages add nothing to the list.")
        else:
            plan.shortfall = f"The records' own pages could not be read. {self._failure}"

    def _link_field(self, plan: ScrapePlan) -> Field:
        """Return the field that holds each record's own page, which examples may have left out."""
        own = plan.extraction.fields
        if link := next(_links(own, plan.rows), None):
            return link
        if self._learned and self._found in self._lists:
            inferred = list_extraction(self._found)
            for link in _links(inferred.fields, read_rows(inferred, [self._first])):
                link = replace(link, name=field_name("link", [each.name for each in own]))
                plan.extraction = replace(plan.extraction, fields=(*own, link))
                plan.rows = plan.first_rows = read_rows(plan.extraction, [self._first])
                return link
        raise RunFailed("The list's records have no links of their own. Leave out --details.")


def _links(fields: Sequence[Field], rows: list[Row]) -> Iterator[Field]:
    links = [each for each in fields if each.type is FieldType.URL and not each.many]
    for link in sorted(links, key=lambda each: (each.name != "html_url", "link" not in each.name)):
        is_picture = any(word in link.name for word in ("image", "avatar", "thumb", "photo"))
        if (
            not is_picture
            and link.name != "email"
            and len({row[link.name] for row in rows}) > len(rows) / 2
        ):
            yield link


def _summary(number: int, found: FoundList) -> ListSummary:
    each = found.each
    return ListSummary(
        number, found.count, each.text or each.json or "", found.texts(found.page)[0]
    )
