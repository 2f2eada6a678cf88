"""From a page to its documents, which are all that is kept of it."""

import logging
from typing import Any

import orjson

from marshal_crawl.extract.documents import DocumentSplitter
from marshal_crawl.extract.tree import ExtractionError
from marshal_crawl.harvest.page_item import ParsedPage
from marshal_crawl.model.body import Body
from marshal_crawl.model.documents import FunctionFailed
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import Outcome
from marshal_crawl.model.page import Page, Skip
from marshal_crawl.model.tables import Row

logger = logging.getLogger(__name__)


class DocumentMaker:
    def __init__(self, job: Job, outcome: Outcome) -> None:
        recipe = job.recipe
        assert recipe is not None
        self._outcome = outcome
        self._function = recipe.function
        self._keeps_content = any(column.name == "Content" for column in recipe.columns)
        self._splitter = DocumentSplitter(
            recipe.extraction,
            with_content=self._keeps_content or self._function is not None,
            as_html=job.options.retrieve_as_html,
        )

    def apply(self, item: ParsedPage) -> None:
        page = item.page
        if page.skip:
            return
        if not page.answer.is_success or page.answer.body is None:
            page.skip = Skip.FAILED
            return
        documents = self._cut(item)
        encoded = [each for document in documents for each in self._finish(page, document)]
        if encoded:
            page.documents = Body(b"[%b]" % b",".join(encoded))
        elif page.incomplete:
            page.skip = Skip.FAILED
        else:
            page.skip = Skip.DROPPED if documents else Skip.NO_DOCUMENT

    def _cut(self, item: ParsedPage) -> list[Row]:
        page, splitter = item.page, self._splitter
        try:
            if item.html:
                parts = splitter.cut(item.html, page.answer.url, item.html.encoding)
            else:
                parts = splitter.cut_text(page.text.read()) if page.text else []
        except ExtractionError as error:
            _report(page, str(error))
            return []
        for name, example in splitter.unreadable.items():
            self._outcome.advice[f"field {name}"] = f"{name} is null where, for one, {example}."
        return [{"Url": page.queued.url, "Title": page.title} | part for part in parts]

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
