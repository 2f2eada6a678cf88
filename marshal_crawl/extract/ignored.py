"""Leave out of a page what the options `ignore` and `ignore_text` name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from marshal_crawl.errors import BadInput
from marshal_crawl.model.patterns import compile_pattern
from marshal_crawl.model.themes.theme import Selector


@dataclass(frozen=True)
class Ignored:
    """The selectors and regular expressions of a run. Without any, it costs nothing."""

    selectors: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, description: Mapping[str, Any]) -> Self:
        """Return what a job or a run with this description ignores."""
        return cls(tuple(description.get("ignore", ())), tuple(description.get("ignore_text", ())))

    def check(self) -> None:
        """Raise `BadInput` for a selector that is not valid, or that can match no element."""
        for text in self.selectors:
            from marshal_crawl.extract.selectors import selector_problems

            if problems := selector_problems([Selector.bare(text, "The option ignore")]):
                raise BadInput(problems[0])
            if not text or "::text" in text or "::attr(" in text or text.endswith("/text()"):
                raise BadInput("The option ignore must select elements. For text, use ignore_text.")

    def visible_text(self, utf8: bytes) -> str:
        """Return the text that a reader sees in a page, without all that is ignored."""
        from marshal_crawl.extract.visible import visible_text

        return self.strip_text(visible_text(self.strip_elements(utf8)))

    def strip_elements(self, utf8: bytes) -> bytes:
        """Return the HTML without the ignored elements. If it has none, it stays byte for byte."""
        if not self.selectors:
            return utf8
        from selectolax.lexbor import LexborNode

        from marshal_crawl.extract.selectors import SelectorError, compile_selector
        from marshal_crawl.extract.tree import Tree, is_too_deep

        if is_too_deep(utf8):
            return utf8
        tree = Tree(utf8)
        try:
            found = {
                match.mem_id: match
                for text in self.selectors
                for match in compile_selector(Selector.bare(text, "ignore"))(tree, tree.root)
                if isinstance(match, LexborNode)
            }
        except SelectorError as error:
            raise BadInput(f"The option ignore failed on a page: {error}.") from None
        if not found or tree.root.mem_id in found:
            return b"" if found else utf8
        for node in found.values():
            node.decompose(recursive=False)
        return (tree.root.parser.html or "").encode()

    def strip_text(self, text: str) -> str:
        """Return the text without the matches, and without the lines that this empties."""
        kept = text
        for pattern in self.patterns:
            kept = compile_pattern(f"(?m){pattern}").remove(kept)
        if kept == text:
            return text
        untouched = set(text.split("\n"))
        lines = kept.split("\n")
        return "\n".join(
            line if line in untouched else line.rstrip()
            for line in lines
            if line in untouched or line.strip()
        )
