"""Extract a page's records, clues and next page with a theme's selectors."""

import re
from dataclasses import dataclass, field, replace

from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.next_page import counted_on, is_counted_on, with_parameter
from marshal_crawl.extract.selectors import SelectorError, compile_selector
from marshal_crawl.extract.tree import ExtractionError, Tree
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.routes import page_address
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector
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
        """Return what the page gives, a file as its URL. Raises `ExtractionError` for a guess."""
        reader = FieldReader(tree, url, encoding)
        found = Extracted(unreadable=reader.unreadable)
        try:
            self._read_records(reader, found)
            self._read_clues(reader, found)
            self._judge(tree, url, found)
            self._read_paging(reader, url, found)
        except SelectorError as error:
            raise ExtractionError(f"A selector failed on this page: {error}.") from None
        return found

    def _read_records(self, reader: FieldReader, found: Extracted) -> None:
        tree, each = reader.tree, self._extraction.each
        matches = self._each(tree, tree.root) if self._each else [tree.root]
        nodes = [match for match in matches if not isinstance(match, str)]
        if len(nodes) > limits().child_rows:
            raise ExtractionError(limit_exceeded("child_rows", "The page has too many records"))
        if each and not nodes:
            found.unmatched["each"] = str(each)
            found.misfit = f"each ({each}) matched no element"
            return
        rows = [
            {one.name: reader.read(one, select, node) for one, select in self._fields}
            for node in nodes
        ]
        for one, _ in self._fields:
            if all(row[one.name] in _NOTHING for row in rows):
                found.unmatched[one.name] = str(one.selector)
        # A row with nothing at all, such as a table's heading, is no record.
        rows = [row for row in rows if any(value not in _NOTHING for value in row.values())]
        complete = [row for row in rows if all(row[n] not in _NOTHING for n in self._required)]
        found.records, found.left_out = complete or rows, len(rows) - len(complete or rows)
        if self._fields and not complete:
            lacking = [n for n in self._required if not rows or rows[0][n] in _NOTHING]
            found.misfit = (
                f"the required field {lacking[0]} is empty" if lacking else "every field is empty"
            )

    def _read_clues(self, reader: FieldReader, found: Extracted) -> None:
        for rule in self._extraction.clues:
            urls = _links(reader, rule.field)
            found.clues += [(rule.theme, url) for url in urls]
            if not urls:
                found.unmatched[rule.field.name] = str(rule.field.selector)
        found.clues = list(dict.fromkeys(found.clues))

    def _read_paging(self, reader: FieldReader, url: str, found: Extracted) -> None:
        extraction, tree = self._extraction, reader.tree
        if extraction.next_page:
            if extraction.next_page.header:
                return  # Whoever has the headers reads it.
            found.next_page = _next_page(reader, extraction.next_page, url, found)
        if extraction.next_click:
            found.can_click = bool(compile_selector(extraction.next_click)(tree, tree.root))
        if extraction.paging and not (found.next_page or found.can_click):
            name = "next_page" if extraction.next_page else "next_click"
            found.unmatched[name] = str(extraction.paging)

    def _judge(self, tree: Tree, url: str, found: Extracted) -> None:
        if not self._fields:
            found.misfit = None if found.clues else "it gives no clue"
        if found.misfit and self._is_rightly_empty(tree, url, found):
            found.misfit, found.records = None, []

    def _is_rightly_empty(self, tree: Tree, url: str, found: Extracted) -> bool:
        each, paging = self._extraction.each, self._extraction.next_page
        signs = [self._extraction.empty]
        if each and "each" in found.unmatched:
            if paging and is_counted_on(paging, url):
                return True
            if each.json:
                # An empty array or string, unlike a missing one, says that there is nothing.
                is_empty = f"({each.json}) | [@][?@ == `[]` || @ == '']"
                signs.append(replace(each, json=is_empty, text=each.text * (tree.json is None)))
        return any(compile_selector(sign)(tree, tree.root) for sign in signs if sign)


def _next_page(reader: FieldReader, selector: Selector, url: str, found: Extracted) -> str | None:
    if selector.json:
        # On a last page, some services give `false` in place of null.
        selector = replace(selector, json=f"({selector.json}) || `null`")
    if selector.parameter is None:
        urls = _links(reader, Field("next_page", selector, FieldType.URL, many=True))
        return urls[0] if urls else None
    # Many services send a cursor with their last, empty page too.
    if not (found.records or found.clues):
        return None
    if selector.is_counter:
        return counted_on(selector, url)
    value = reader.read(Field("next_page", selector), compile_selector(selector), reader.tree.root)
    return with_parameter(url, selector.parameter, value) if value else None


def _links(reader: FieldReader, field: Field) -> list[str]:
    urls = reader.read(field, compile_selector(field.selector), reader.tree.root)
    links = [page_address(url) for url in urls if url.startswith(WEB_SCHEMES)]
    if len(links) < len(urls) and (call := next(filter(_SCRIPT_CALL.match, urls), None)):
        advice = "use next_click" if field.name == "next_page" else "choose a link with a URL"
        reader.unreadable[field.name] = f"{call[:80]!r} runs a script; {advice}"
    return links
