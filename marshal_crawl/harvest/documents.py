"""Make a page's documents, which are all that is kept of it."""

import asyncio
import logging
from typing import Any

import orjson

from marshal_crawl.extract.content import ContentReader
from marshal_crawl.extract.documents import DocumentSplitter
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.pdf import HEADER_BYTES, UnreadablePdf, is_pdf, read_pdf
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.harvest.page_item import ParsedPage
from marshal_crawl.model.body import Body
from marshal_crawl.model.documents import FunctionFailed
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.page import Page, Skip
from marshal_crawl.model.tables import Row
from marshal_crawl.model.urls import key_of

logger = logging.getLogger(__name__)


class DocumentMaker:
    def __init__(self, job: Job, outcome: Outcome) -> None:
        recipe = job.recipe
        assert recipe is not None
        self._outcome = outcome
        self._function = recipe.function
        self._keeps_content = any(column.name == "Content" for column in recipe.columns)
        self._content = ContentReader(job.options)
        self._splitter = DocumentSplitter(
            recipe.extraction,
            self._content,
            with_content=self._keeps_content or self._function is not None,
        )
        self._is_text_in_content = self._keeps_content and not (
            job.options.retrieve_as_html or recipe.extraction.selectors
        )
        # PDFs wait here, and not each in a thread that others need.
        self._pdf_turn = asyncio.Lock()

    async def apply(self, item: ParsedPage) -> None:
        """Give a page its documents, or the reason why it has none."""
        page = item.page
        if page.skip:
            return
        if not page.answer.is_success or page.answer.body is None:
            page.skip = Skip.FAILED
            return
        try:
            parts = self._cut(page, item.html) if item.html else await self._cut_file(page)
        except UnreadablePdf as problem:
            page.skip = Skip.FAILED if page.incomplete else Skip.UNREADABLE_PDF
            advice = f"The PDF {page.queued.url}, for one, gives no text. {problem}."
            self._outcome.advice.setdefault(Skip.UNREADABLE_PDF, advice)
            return
        documents = [{"Url": page.queued.url, "Title": page.title} | part for part in parts]
        encoded = [each for document in documents for each in self._finish(page, document)]
        if encoded:
            page.documents = Body(b"[%b]" % b",".join(encoded))
            page.text_hash = self._text_hash(item, parts)
        elif page.incomplete:
            page.skip = Skip.FAILED
        else:
            page.skip = Skip.DROPPED if documents else Skip.NO_DOCUMENT

    def _cut(self, page: Page, html: Html) -> list[Row]:
        try:
            parts = self._splitter.cut(html, page.answer.url)
        except ExtractionError as error:
            _report(page, str(error))
            return []
        for name, example in self._splitter.unreadable.items():
            self._outcome.advice[f"field {name}"] = f"{name} is null where, for one, {example}."
        return parts

    async def _cut_file(self, page: Page) -> list[Row]:
        body = page.answer.body
        if body is None or self._splitter.needs_html:
            return []
        if page.text:
            return self._splitter.cut_text(page.text.read().decode())
        if not is_pdf(body.head(HEADER_BYTES)):
            return []
        async with self._pdf_turn:
            page.title, text = await asyncio.to_thread(read_pdf, body.read())
        return self._splitter.cut_text(text)

    def _text_hash(self, item: ParsedPage, parts: list[Row]) -> int:
        """Hash all that the page says, since its documents may hold too little to tell it by."""
        text = None
        if item.html and not self._is_text_in_content:
            text = self._content.ignored.visible_text(item.html.utf8)
        said = repr((item.page.title, text, parts))
        # A link within the page reads the same at each of its URLs.
        return key_of(said.replace(f"{item.page.answer.url}#", "#"))

    def _finish(self, page: Page, document: Row) -> list[bytes]:
        try:
            documents = self._function(document) if self._function else [document]
            return [self._encode({"Url": page.queued.url} | each) for each in documents]
        except FunctionFailed as error:
            _report(page, str(error))
        except orjson.JSONEncodeError as error:
            _report(page, f"A document has a value with no JSON form: {error.__cause__ or error}")
        return []

    def _encode(self, document: Row) -> bytes:
        if not self._keeps_content:
            document.pop("Content", None)
        return orjson.dumps(document, default=_refuse, option=orjson.OPT_SERIALIZE_NUMPY)


def _refuse(value: Any) -> None:
    raise TypeError(f"it is a {type(value).__name__}")


def _report(page: Page, error: str) -> None:
    logger.warning("%s: %s", page.queued.url, error)
    if not page.incomplete:
        page.fall_short(error.rstrip("."))
