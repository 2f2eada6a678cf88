"""Decide which blocks are a site's template. Changes and search both go by this one rule.

A block is a line of visible text, or an edit to some lines, or a link.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.changes.volatile import MONEY, without_ticks
from marshal_crawl.model.urls import resolve

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

FEWEST_PAGES = 5
_SITE_SHARE = 2 / 3
# A section of a site has menus of its own.
_MENU_SHARE = 1 / 20
_FRAME = """nav, aside, header, footer, [role=navigation], [role=banner], [role=contentinfo],
    [role=complementary], #nav, .nav, #menu, .menu, #header, #footer, .footer, [id*=sidebar],
    .sidebar"""
_CONTENT = "article *, main header, main footer, main aside"
# A site's name links to its first page, or stands beside the page's heading.
_HEADING = "h1:not(:has(a)):not(a h1)"
_TEXT = "main > p, article:has(h1) p, h1 ~ p, h1 ~ dl"


def is_common(count: int, pages: int) -> bool:
    """Tell whether so many of these pages can be a template, if the block's place fits."""
    return count >= max(FEWEST_PAGES, pages * _MENU_SHARE)


def is_site_wide(count: int, pages: int) -> bool:
    return count >= max(FEWEST_PAGES, pages * _SITE_SHARE)


class Frame:
    """What stands around a page's content: its header, footer, sidebars and menus."""

    def __init__(self, page: ReadableVersion) -> None:
        self._page = page

    def holds_template(self, lines: Collection[str], count: int, pages: int) -> bool:
        """Tell whether these lines of the page, which `count` of `pages` share, are template.

        Many products have one price, or are sold out at once. So a price must stand in the frame,
        the page's heading and its paragraphs are its own, and what only some pages share must be
        a menu in the frame.
        """
        if is_site_wide(count, pages):
            like_content = (line for line in lines if MONEY.search(line) or line in self._content)
            return all(line in self._lines for line in like_content)
        return is_common(count, pages) and all(map(self._is_menu_item, lines))

    def holds_template_link(self, url: str, count: int, pages: int) -> bool:
        return is_site_wide(count, pages) or (is_common(count, pages) and self.links_to(url))

    def has_lines(self, lines: Iterable[str]) -> bool:
        return self._lines.issuperset(lines)

    def links_to(self, url: str) -> bool:
        return url in self._targets

    def _is_menu_item(self, line: str) -> bool:
        return line in self._lines and any(label in line for label in self._labels)

    @cached_property
    def _root(self) -> "LexborNode | None":
        from marshal_crawl.extract.tree import Tree, is_too_deep

        source = self._page.source
        if source is None or not self._page.is_html or is_too_deep(source):
            return None
        return Tree(source).root

    @cached_property
    def _content(self) -> set[str]:
        if (root := self._root) is None:
            return set()
        headings = root.css(_HEADING) if len(root.css("h1")) == 1 else []
        return self._lines_of([*headings, *root.css(_TEXT)])

    @cached_property
    def _parts(self) -> list["LexborNode"]:
        if (root := self._root) is None:
            return []
        taken = {node.mem_id for node in root.css(_CONTENT)}
        parts = []
        for node in root.css(_FRAME):
            # A wrapper such as `#with-sidebar` holds the content too.
            if node.mem_id not in taken and not node.css_first("main, article, [role=main]"):
                taken.update(each.mem_id for each in node.traverse())
                parts.append(node)
        return parts

    @cached_property
    def _lines(self) -> set[str]:
        return self._lines_of(self._parts)

    def _lines_of(self, parts: Iterable["LexborNode"]) -> set[str]:
        from marshal_crawl.extract.visible import visible_text_of

        texts = (self._page.ignored.strip_text(visible_text_of(part)) for part in parts)
        return {line for text in texts for line in text.split("\n")}

    @cached_property
    def _links(self) -> list["LexborNode"]:
        return [link for part in self._parts for link in part.css("a[href]")]

    @cached_property
    def _labels(self) -> set[str]:
        return {" ".join(link.text().split()) for link in self._links} - {""}

    @cached_property
    def _targets(self) -> set[str | None]:
        base = self._page.version.url
        return {resolve(base, link.attributes["href"] or "") for link in self._links}


def template_lines(sample: Iterable[ReadableVersion]) -> dict[str, int]:
    """Return the template of these HTML pages: each line, and how often a page has it."""
    # A page that has many URLs counts once.
    pages = {page.text: page for page in sample if page.text}
    counts = Counter[tuple[str, int]]()
    for text in pages:
        counts.update(_numbered(text.split("\n")))
    template: dict[str, int] = {}
    for text, page in pages.items():
        frame, lines = Frame(page), text.split("\n")
        for line, block in zip(lines, _numbered(lines), strict=True):
            if (count := counts.pop(block, 0)) and frame.holds_template([line], count, len(pages)):
                template[block[0]] = max(block[1], template.get(block[0], 0))
        page.forget_source()
    return template


def own_text(text: str, template: dict[str, int]) -> str:
    """Return a page's text without the template. Its heading stays, though a menu has it too."""
    if not template:
        return text
    lines = text.split("\n")
    keys = list(map(without_ticks, lines))
    shared = [True, *(key in template for key in keys), True]
    left, dropped = dict(template), set()
    places = [place for place in range(len(lines)) if shared[place + 1]]
    for place in sorted(places, key=lambda at: -shared[at] - shared[at + 2]):
        if left[keys[place]]:
            left[keys[place]] -= 1
            dropped.add(place)
    return "\n".join(line for place, line in enumerate(lines) if place not in dropped)


def _numbered(lines: Sequence[str]) -> list[tuple[str, int]]:
    """Return each line's key, and which of the page's lines with that key it is."""
    seen = Counter[str]()
    numbered = []
    for key in map(without_ticks, lines):
        seen[key] += 1
        numbered.append((key, seen[key]))
    return numbered
