"""Answer one query."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tantivy import Document, Occur, Query, Searcher

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import Row
from marshal_crawl.search import documents
from marshal_crawl.search.documents import PAGES, PRIVATE_PAGES
from marshal_crawl.search.index import IndexFolder
from marshal_crawl.search.query import Phrase, any_of, in_template, labelled, read_query
from marshal_crawl.search.snippets import Highlighter, Snippet
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.index import field_names, private_themes

PAGE_SIZE, LARGEST_PAGE = 10, 1000
_Match = Callable[[Phrase], Query]


class Hit(NamedTuple):
    # None for a harvested page, whose one field is Title.
    theme: str | None
    url: str
    fields: Row
    snippet: Snippet
    # Whose copy of a page it is, if not a guest's.
    account: str | None = None

    def as_row(self) -> Row:
        text, highlights = self.snippet
        return {
            "theme": self.theme,
            "url": self.url,
            "fields": self.fields,
            "snippet": text,
            "highlights": highlights,
        }


class Results(NamedTuple):
    total: int
    hits: list[Hit]
    # False while the index is still catching up.
    is_complete: bool = True


@dataclass(frozen=True)
class SearchRequest:
    words: str
    theme: str | None = None
    page: int = 1
    limit: int = PAGE_SIZE
    # Whether the caller may see what was fetched with credentials.
    with_private: bool = False

    def __post_init__(self) -> None:
        if len(self.words.encode(errors="replace")) > limits().search_bytes:
            raise BadInput(limit_exceeded("search_bytes", "The query has too many bytes") + ".")
        if self.page < 1:
            raise BadInput("page must be 1 or more.")
        if not 1 <= self.limit <= LARGEST_PAGE:
            raise BadInput(f"limit must be from 1 to {LARGEST_PAGE:,}. Ask for further pages.")


class Search:
    """One search. Made where the store's connection is, and run in any thread."""

    def __init__(self, db: Database, question: SearchRequest) -> None:
        self._question = question
        # From the store, since a theme can turn private after it was indexed.
        self._hidden = [] if question.with_private else [PRIVATE_PAGES, *private_themes(db)]
        self._wish = read_query(
            question.words, lambda: [*field_names(db, self._hidden), *documents.BUILT_IN_FIELDS]
        )

    def run(self, folder: IndexFolder) -> Results:
        if not self._wish.wanted or not (last := folder.read()):
            return Results(0, [])
        searcher = last.searcher
        limit = self._question.limit
        # tantivy sets room aside for all hits up to the last one that is asked for.
        offset = min((self._question.page - 1) * limit, searcher.num_docs)
        highlighter = self.highlighter()
        with folder.explaining():
            for query in self._queries(searcher, last.matcher.query):
                found = searcher.search(query, limit, offset=offset)
                if found.count:  # type: ignore[attr-defined]
                    break
            hits = [_hit(searcher.doc(address), highlighter) for _, address in found.hits]
        return Results(found.count, hits)  # type: ignore[attr-defined]

    def highlighter(self) -> Highlighter:
        return Highlighter(phrase for group in self._wish.wanted for phrase in group)

    def _queries(self, searcher: Searcher, own: _Match) -> Iterator[Query]:
        """Yield what to try in turn: own text, own text with its template, the template alone."""
        yield self._query(own, own)
        if len(self._wish.wanted) > 1:

            def anywhere(phrase: Phrase) -> Query:
                sites = _sites_with(searcher, phrase)
                return any_of([own(phrase), labelled("shelf", sites)]) if sites else own(phrase)

            some_own = any_of([own(phrase) for group in self._wish.wanted for phrase in group])
            yield self._query(anywhere, own).and_must_match(some_own)
        yield self._query(in_template, in_template)

    def _query(self, wanted: _Match, unwanted: _Match) -> Query:
        must = [any_of([wanted(phrase) for phrase in group]) for group in self._wish.wanted]
        if theme := self._question.theme:
            must.append(labelled("shelf", [theme.encode(errors="replace").decode()]))
        must_not = [unwanted(phrase) for phrase in self._wish.unwanted]
        must_not += [labelled("shelf", self._hidden)] if self._hidden else []
        if len(must) == 1 and not must_not:
            return must[0]
        clauses = [(Occur.Must, each) for each in must]
        return Query.boolean_query(clauses + [(Occur.MustNot, each) for each in must_not])


def _sites_with(searcher: Searcher, phrase: Phrase) -> list[str]:
    """Return the labels of the sites whose template has the phrase."""
    query = in_template(phrase)
    count = searcher.search(query, 1).count  # type: ignore[attr-defined]
    hits = searcher.search(query, count).hits if count else []
    templates = (documents.stored(searcher.doc(address)) for _, address in hits)
    return [documents.site_label(url, account) for _, url, _, account in templates]


def _hit(found: Document, highlighter: Highlighter) -> Hit:
    shelf, url, fields, account = documents.stored(found)
    if shelf in (PAGES, PRIVATE_PAGES):
        text = fields.pop(documents.CONTENT) or fields[documents.TITLE] or ""
        return Hit(None, url, fields, highlighter.snippet(text), account)
    texts = filter(None, map(documents.plain_text, fields.values()))
    return Hit(shelf, url, fields, highlighter.snippet(" | ".join(texts)))
