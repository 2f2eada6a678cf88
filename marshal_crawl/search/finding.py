"""Answering one query."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tantivy import Document, Occur, Query

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limits, past
from marshal_crawl.model.tables import Row
from marshal_crawl.search import documents
from marshal_crawl.search.documents import PAGES, PRIVATE_PAGES, any_of, labelled, matching
from marshal_crawl.search.folder import IndexFolder
from marshal_crawl.search.query import read_query
from marshal_crawl.search.snippets import Highlighter, Snippet
from marshal_crawl.search.words import field_key
from marshal_crawl.store.database import Database
from marshal_crawl.store.index_queue import field_names, private_themes

PAGE_SIZE, LARGEST_PAGE = 10, 1000


class Hit(NamedTuple):
    # None for a harvested page, whose one field is Title.
    theme: str | None
    url: str
    fields: Row
    snippet: Snippet

    def as_row(self) -> Row:
        text, highlights = self.snippet
        return {**self._asdict(), "snippet": text, "highlights": highlights}


class Results(NamedTuple):
    total: int
    hits: list[Hit]
    # False while the index is still catching up.
    is_complete: bool = True


@dataclass(frozen=True)
class Question:
    words: str
    theme: str | None = None
    page: int = 1
    limit: int = PAGE_SIZE
    # Whether the caller may see what was fetched with credentials.
    with_private: bool = False

    def __post_init__(self) -> None:
        if len(self.words.encode(errors="replace")) > limits().search_bytes:
            raise BadInput(past("search_bytes", "The query has too many bytes") + ".")
        if self.page < 1:
            raise BadInput("page must be 1 or more.")
        if not 1 <= self.limit <= LARGEST_PAGE:
            raise BadInput(f"limit must be from 1 to {LARGEST_PAGE:,}. Ask for further pages.")


class Search:
    """Made where the store's connection is, and run in any thread."""

    def __init__(self, db: Database, question: Question) -> None:
        self._question = question
        # From the store, since a theme can turn private after it was indexed.
        self._hidden = [] if question.with_private else [PRIVATE_PAGES, *private_themes(db)]

        @cache
        def fields() -> set[str]:
            return set(map(field_key, [*field_names(db, self._hidden), *documents.BUILT_IN_FIELDS]))

        self._wish = read_query(question.words, lambda name: name in fields())

    def run(self, folder: IndexFolder) -> Results:
        searcher, _ = folder.read()
        if searcher is None or not self._wish.wanted:
            return Results(0, [])
        limit = self._question.limit
        # tantivy sets room aside for all hits up to the last one that is asked for.
        offset = min((self._question.page - 1) * limit, searcher.num_docs)
        highlighter = Highlighter(phrase for group in self._wish.wanted for phrase in group)
        with folder.explaining():
            found = searcher.search(self._query(), limit, offset=offset)
            hits = [_hit(searcher.doc(address), highlighter) for _, address in found.hits]
        return Results(found.count, hits)  # type: ignore[attr-defined]

    def _query(self) -> Query:
        must = [any_of([matching(phrase) for phrase in group]) for group in self._wish.wanted]
        if theme := self._question.theme:
            must.append(labelled("shelf", theme.encode(errors="replace").decode()))
        must_not = [matching(phrase) for phrase in self._wish.unwanted]
        must_not += [labelled("shelf", shelf) for shelf in self._hidden]
        clauses = [(Occur.Must, each) for each in must]
        return Query.boolean_query(clauses + [(Occur.MustNot, each) for each in must_not])


def _hit(found: Document, highlighter: Highlighter) -> Hit:
    shelf, url, fields = documents.stored(found)
    if shelf in (PAGES, PRIVATE_PAGES):
        text = fields.pop(documents.CONTENT) or fields[documents.TITLE] or ""
        return Hit(None, url, fields, highlighter.snippet([text]))
    return Hit(shelf, url, fields, highlighter.snippet(map(documents.plain_text, fields.values())))
