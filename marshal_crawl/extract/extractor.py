"""The one extractor: a page in, its records, clues and next page out."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.selectors import SelectorError, compile_selector
from marshal_crawl.extract.tree import ExtractionError, Tree
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.clues import page_address
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType
from marshal_crawl.model.urls import WEB_SCHEMES

_NOTHING: tuple[object, ...] = (None, [])
# A link that does something, unlike the `javascript:void(0)` of a last page.
_SCRIPT_CALL = re.compile(r"javascript:(?!\s*void\W*0).*\(")


@dataclass(slots=True)
class Extracted:
    records: list[Row] = field(default_factory=list)
    # Each is a theme's name and a URL.
    clues: list[tuple[str, str]] = field(default_factory=list)
    next_page: str | None = None
    can_click: bool = False
    # Why the page does not fit. The rest is then fit only for a preview.
    misfit: str | None = None
    # Matches of `each` that lack a required field.
    left_out: int = 0
    # The parts of the theme that gave nothing, each with its selector.
    unmatched: dict[str, str] = field(default_factory=dict)
    # The fields with a value that was not of their type, each with an example.
    unreadable: dict[str, str] = field(default_factory=dict)


class Extractor:
    def __init__(self, extraction: Extraction) -> None:
        self._extraction = extraction
        self._each = extraction.each and compile_selector(extraction.each)
        self._fields = [(each, compile_selector(each.selector)) for each in extraction.fields]
        self._required = [each.name for each in extraction.fields if each.required]

    def extract(self, tree: Tree, url: str, encoding: str = "UTF-8") -> Extracted:
        """Raises `ExtractionError` where it would have to guess. A file field gives its URL."""
        reader = FieldReader(tree, url, encoding)
        found = Extracted(unreadable=reader.unreadable)
        try:
            self._read_records(reader, found)
            self._read_ways_on(reader, found)
            self._judge(tree, found)
        except SelectorError as error:
            raise ExtractionError(f"An XPath failed on this page: {error}.") from None
        return found

    def _read_records(self, reader: FieldReader, found: Extracted) -> None:
        tree, each = reader.tree, self._extraction.each
        matches = self._each(tree, tree.root) if self._each else [tree.root]
        nodes = [match for match in matches if isinstance(match, LexborNode)]
        if len(nodes) > limits().child_rows:
            raise ExtractionError(limit_exceeded("child_rows", "The page has too many records"))
        if each and not nodes:
            found.unmatched["each"] = each.text
            found.misfit = f"each ({each.text}) matched no element"
            return
        rows = [
            {one.name: reader.read(one, select, node) for one, select in self._fields}
            for node in nodes
        ]
        for one, _ in self._fields:
            if all(row[one.name] in _NOTHING for row in rows):
                found.unmatched[one.name] = one.selector.text
        # A row with nothing at all, such as a table's heading, is no record.
        rows = [row for row in rows if any(value not in _NOTHING for value in row.values())]
        complete = [row for row in rows if all(row[n] not in _NOTHING for n in self._required)]
        found.records, found.left_out = complete or rows, len(rows) - len(complete or rows)
        if self._fields and not complete:
            lacking = [n for n in self._required if not rows or rows[0][n] in _NOTHING]
            found.misfit = (
                f"the required field {lacking[0]} is empty" if lacking else "every field is empty"
            )

    def _read_ways_on(self, reader: FieldReader, found: Extracted) -> None:
        extraction, tree = self._extraction, reader.tree
        for rule in extraction.clues:
            urls = _links(reader, rule.field)
            found.clues += [(rule.theme, url) for url in urls]
            if not urls:
                found.unmatched[rule.field.name] = rule.field.selector.text
        if extraction.next_page:
            urls = _links(
                reader, Field("next_page", extraction.next_page, FieldType.URL, many=True)
            )
            found.next_page = urls[0] if urls else None
        if extraction.next_click:
            found.can_click = bool(compile_selector(extraction.next_click)(tree, tree.root))
        if extraction.paging and not (found.next_page or found.can_click):
            name = "next_page" if extraction.next_page else "next_click"
            found.unmatched[name] = extraction.paging.text
        found.clues = list(dict.fromkeys(found.clues))

    def _judge(self, tree: Tree, found: Extracted) -> None:
        if not self._fields:
            found.misfit = None if found.clues else "it gives no clue"
        empty = self._extraction.empty
        if found.misfit and empty and compile_selector(empty)(tree, tree.root):
            found.misfit, found.records = None, []


def _links(reader: FieldReader, field: Field) -> list[str]:
    urls = reader.read(field, compile_selector(field.selector), reader.tree.root)
    links = [page_address(url) for url in urls if url.startswith(WEB_SCHEMES)]
    if len(links) < len(urls) and (call := next(filter(_SCRIPT_CALL.match, urls), None)):
        advice = "use next_click" if field.name == "next_page" else "choose a link with a URL"
        reader.unreadable[field.name] = f"{call[:80]!r} runs a script; {advice}"
    return links
