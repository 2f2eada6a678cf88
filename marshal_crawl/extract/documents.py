"""Cut a page into documents, each with its content and its fields."""

from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.content import ContentReader
from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.selectors import SelectorError, compile_selector, selector_problems
from marshal_crawl.extract.tree import ExtractionError, Tree, require_shallow
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import Extraction
from marshal_crawl.model.toml_table import FileProblems


class DocumentSplitter:
    def __init__(
        self, extraction: Extraction, content: ContentReader, *, with_content: bool
    ) -> None:
        if problems := selector_problems(extraction.selectors):
            raise FileProblems(problems)
        # For each field that had one, a text that was not of its type.
        self.unreadable: dict[str, str] = {}
        self._each = extraction.each and compile_selector(extraction.each)
        self._fields = [(field, compile_selector(field.selector)) for field in extraction.fields]
        self._required = [field.name for field in extraction.fields if field.required]
        self._with_content = with_content
        self._content = content

    @property
    def needs_html(self) -> bool:
        """Tell whether a document needs a match, which no other text can have."""
        return bool(self._each or self._required)

    def cut_text(self, text: str) -> list[Row]:
        """Return the one document of a text that is not HTML."""
        fields: Row = {field.name: [] if field.many else None for field, _ in self._fields}
        return [{"Content": self._content.ignored.strip_text(text)} | fields]

    def cut(self, html: Html, url: str) -> list[Row]:
        """Return a page's documents, or raise `ExtractionError` where it would have to guess."""
        require_shallow(html.utf8)
        utf8 = self._content.ignored.strip_elements(html.utf8)
        if not self._each and not self._fields:
            return [{"Content": self._content_of(utf8, html, None)}]
        reader = FieldReader(Tree(utf8), url, html.encoding)
        try:
            documents = list(self._documents(utf8, html, reader))
        except SelectorError as error:
            raise ExtractionError(f"An XPath failed on this page: {error}.") from None
        self.unreadable = reader.unreadable | self.unreadable
        return documents

    def _documents(self, utf8: bytes, html: Html, reader: FieldReader) -> Iterator[Row]:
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
            content = self._content_of(utf8, html, node if self._each else None)
            # Matches within matches repeat their text.
            size += len(content or "")
            if self._each and size > limits().child_bytes:
                raise ExtractionError(
                    limit_exceeded("child_bytes", "The page's documents are too large")
                )
            yield {"Content": content} | fields

    def _content_of(self, utf8: bytes, html: Html, part: LexborNode | None) -> str | None:
        if not self._with_content:
            return None
        if part is None:
            return self._content.of_page(utf8, html)
        return self._content.of_element(part, html)
