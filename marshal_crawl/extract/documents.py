"""Cutting a page into documents, each with its content and its fields."""

from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.selectors import SelectorError, compile_selector, selector_problems
from marshal_crawl.extract.tree import ExtractionError, Tree, require_shallow
from marshal_crawl.extract.visible import visible_text, visible_text_of
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Extraction
from marshal_crawl.model.toml_table import FileProblems


class DocumentSplitter:
    def __init__(self, extraction: Extraction, *, with_content: bool, as_html: bool) -> None:
        if problems := selector_problems(extraction.selectors):
            raise FileProblems(problems)
        # For each field that had one, a text that was not of its type.
        self.unreadable: dict[str, str] = {}
        self._each = extraction.each and compile_selector(extraction.each)
        self._fields = [(field, compile_selector(field.selector)) for field in extraction.fields]
        self._required = [field.name for field in extraction.fields if field.required]
        self._with_content = with_content
        self._as_html = as_html

    def cut_text(self, utf8: bytes) -> list[Row]:
        """Text that is not HTML has nothing for a selector to match."""
        if self._each or self._required:
            return []
        fields: Row = {field.name: [] if field.many else None for field, _ in self._fields}
        return [{"Content": utf8.decode()} | fields]

    def cut(self, html: Html, url: str, encoding: str) -> list[Row]:
        """Raises `ExtractionError` where it would have to guess."""
        require_shallow(html.utf8)
        if not self._each and not self._fields:
            return [{"Content": self._content(html, None)}]
        reader = FieldReader(Tree(html.utf8), url, encoding)
        try:
            documents = list(self._documents(html, reader))
        except SelectorError as error:
            raise ExtractionError(f"An XPath failed on this page: {error}.") from None
        self.unreadable = reader.unreadable | self.unreadable
        return documents

    def _documents(self, html: Html, reader: FieldReader) -> Iterator[Row]:
        tree = reader.tree
        matches = self._each(tree, tree.root) if self._each else [tree.root]
        if len(matches) > limits().child_rows:
            raise ExtractionError(limit_exceeded("child_rows", "The page has too many documents"))
        size = 0
        for node in (match for match in matches if isinstance(match, LexborNode)):
            fields = {
                field.name: reader.read(field, select, node) for field, select in self._fields
            }
            if any(fields[name] in (None, []) for name in self._required):
                continue
            content = self._content(html, node if self._each else None)
            # Matches within matches repeat their text.
            size += len(content or "")
            if self._each and size > limits().child_bytes:
                raise ExtractionError(
                    limit_exceeded("child_bytes", "The page's documents are too large")
                )
            yield {"Content": content} | fields

    def _content(self, html: Html, part: LexborNode | None) -> str | None:
        if not self._with_content:
            return None
        if part is None:
            return html.utf8.decode() if self._as_html else visible_text(html.utf8)
        return part.html if self._as_html else visible_text_of(part)
