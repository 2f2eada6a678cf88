"""Hold a page as the extractor read it, be it from a plain fetch or from the browser."""

from dataclasses import dataclass

from marshal_crawl.crawl.fetcher import SKIPPED
from marshal_crawl.download.session import Session
from marshal_crawl.extract.extractor import Extracted, Extractor
from marshal_crawl.extract.forms import sign_in_forms
from marshal_crawl.extract.text import Text, is_text
from marshal_crawl.extract.tree import ExtractionError, bounded_tree
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.login_urls import is_sent_to_sign_in
from marshal_crawl.model.themes.clues import may_pass
from marshal_crawl.model.urls import without_query


class PageFailed(Exception):
    def __init__(
        self, message: str, answer: FetchResult | None = None, *, lasts: bool = False
    ) -> None:
        super().__init__(message)
        self.answer = answer
        self.may_pass = not lasts and (answer is None or may_pass(answer))


@dataclass(slots=True)
class ExtractedPage:
    url: str
    real_url: str
    text: Body
    encoding: str
    found: Extracted
    # Why the theme cannot read this page without a guess.
    error: str | None = None
    by_click: bool = False
    # None if the browser read the page.
    answer: FetchResult | None = None


def refuse_unsafe(session: Session, url: str) -> None:
    if session.is_unsafe(url):
        raise PageFailed("Not fetched, since it may sign out or change the site", lasts=True)


def require_success(answer: FetchResult) -> Body:
    if answer.is_success and answer.body is not None:
        return answer.body
    raise PageFailed(answer.cause, answer, lasts=answer.cause.endswith(SKIPPED))


def read_answer(extractor: Extractor, url: str, answer: FetchResult) -> ExtractedPage:
    body = require_success(answer)
    data = body.read()
    if not is_text(answer, data):
        misfit = f"it is {answer.media_type or 'binary'}, not a web page"
        return ExtractedPage(url, answer.url, Body(), "UTF-8", Extracted(misfit=misfit))
    text = Text(data, answer.charset, answer.url)
    shown = read_text(extractor, url, answer.url, text.as_body(body), text.encoding)
    shown.answer = answer
    return shown


def read_text(
    extractor: Extractor, url: str, real_url: str, text: Body, encoding: str
) -> ExtractedPage:
    if is_sent_to_sign_in(url, real_url) and sign_in_forms(Text(text.read(), "UTF-8", url), url):
        misfit = (
            f"it leads to the sign-in page {without_query(real_url)}. "
            "Give this theme's own options a login or cookies"
        )
        return ExtractedPage(url, real_url, text, encoding, Extracted(misfit=misfit))
    try:
        found = extractor.extract(bounded_tree(text.read()), real_url, encoding)
    except ExtractionError as error:
        return ExtractedPage(url, real_url, text, encoding, Extracted(), str(error))
    return ExtractedPage(url, real_url, text, encoding, found)
