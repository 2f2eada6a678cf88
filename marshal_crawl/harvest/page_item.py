"""Make a page of an answer, and add the rows of its element tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

from marshal_crawl.download.cookies import Cookies
from marshal_crawl.download.session import Session
from marshal_crawl.download.visit import visit_of
from marshal_crawl.extract.elements import (
    Matches,
    TooManyElements,
    asset_url,
    elements_of,
    find_elements,
)
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.links import Base, linked_as, with_refresh, without_session
from marshal_crawl.extract.text import HTML_TYPES, LazyText, Text, is_html, is_text, text_of_large
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.page import Page, QueuedUrl, Skip
from marshal_crawl.model.queries import without_sessions
from marshal_crawl.model.tables import Table
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import PART_BYTES

_SNIFFED_BYTES = 8192


@dataclass(slots=True)
class ParsedPage:
    """What passes through the table pipelines: one page, with the rows of all its tables."""

    page: Page
    html: Html | None = field(default=None, repr=False)
    asset_urls: list[str] = field(default_factory=list, repr=False)
    # Of the tables whose pipelines are still to come.
    matches: dict[Table, Matches] | None = field(default=None, repr=False)


def finish_links(page: Page, session: Session) -> Page:
    """Apply what the headers say of a page's links. It comes after all that reads their anchors."""
    answer, headers = page.answer, session.headers
    page.links = without_session(with_refresh(page.links, answer), answer)
    if session.options.curbs_variants and "?" in "".join(page.links):
        cookies = Cookies(headers.cookies_in(visit_of(answer)))
        cookies.take_from(answer)
        page.links = without_sessions(page.links, ((each.name, each.value) for each in cookies))
    return page


def read_page(queued: QueuedUrl, answer: FetchResult, *, with_links: bool = True) -> ParsedPage:
    page = Page(queued, answer, error=answer.error)
    if not answer.is_good and answer.problem not in (Problem.ROBOTS, Problem.NOT_FOLLOWED):
        page.incomplete, page.error = True, answer.cause
        page.is_worth_retrying = answer.problem is None
    if answer.header("link"):
        page.canonical = next(iter(Base(answer.url).targets(linked_as("canonical", answer))), None)
    if answer.problem is Problem.ROBOTS:
        page.skip = Skip.ROBOTS
    if (outline := answer.outline) and answer.media_type in HTML_TYPES:
        page.title, page.links, page.text = outline.title, outline.links.copy(), outline.text
        page.canonical = outline.canonical
        return ParsedPage(page, Html(LazyText(answer), answer.url))
    if answer.body is None or not is_text(answer, answer.body.head(_SNIFFED_BYTES)):
        return ParsedPage(page)
    if answer.body.size > PART_BYTES and not is_html(answer, answer.body.head(_SNIFFED_BYTES)):
        page.text = text_of_large(answer.body, answer.charset, answer.url)
        return ParsedPage(page)
    text = Text(data := answer.body.read(), answer.charset, answer.url)
    page.text = text.as_body(answer.body)
    if not is_html(answer, data):
        return ParsedPage(page)
    html = Html(text, answer.url)
    page.title, page.canonical = html.title, html.canonical or page.canonical
    if answer.is_success and with_links:
        page.links = html.links()
    return ParsedPage(page, html)


def add_elements(
    item: ParsedPage, table: Table, among: Sequence[Table], *, with_assets: bool
) -> None:
    """Add a table's rows to a page. `among` is all the tables that will be asked for."""
    if item.html is None:
        return
    if item.matches is None:
        item.matches = find_elements(item.html, among)
    try:
        elements = elements_of(table, item.html, item.matches.pop(table, None))
    except TooManyElements as error:
        item.page.fall_short(f"No {table.name} rows: {error}")
        return
    urls = [asset_url(table, element) for element in elements] if table.has_assets else []
    for element, url in zip(elements, urls, strict=False):
        element.append(url and key_of(url))
    encoded = orjson.dumps(elements)
    if len(encoded) > limits().child_bytes:
        item.page.fall_short(
            f"No {table.name} rows: " + limit_exceeded("child_bytes", "they are too large")
        )
    elif elements:
        item.page.elements[table] = Body(encoded)
        if with_assets:
            item.asset_urls += filter(None, urls)
