"""Blank the columns of a list that count views or tell ages, which only their heading shows."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_COUNTS = "views|hits|visits|reads"
_AGES = "age|idle|created|changed|modified|updated|last [a-z]+"
_HEADING = re.compile(rf"(?P<count>{_COUNTS})|{_AGES}", re.IGNORECASE)
_HEADING_IN_TEXT = re.compile(rf"[\t\n](?:{_COUNTS}|{_AGES})(?![^\t\n])", re.IGNORECASE)
_COUNT = re.compile(r"\d[\d.,]* ?[kKM]?")
_AGE = re.compile(r"\d{1,3} (?:sec(?:ond)?|min(?:ute)?|hour|day|week|month|year)s?\.?")


def may_have_such_columns(text: str) -> bool:
    return _HEADING_IN_TEXT.search(f"\n{text}") is not None


def with_blank_columns(source: bytes) -> bytes:
    """Return the HTML with an ellipsis in each such cell. Rows may be a table's or a grid's."""
    from marshal_crawl.extract.tree import Tree, is_too_deep

    if is_too_deep(source):
        return source
    root = Tree(source).root
    # By the shape of a row: the values that its cells hold, since the last heading of that shape.
    columns: dict[tuple[str | None, int], dict[int, re.Pattern[str]]] = {}
    blanks = []
    for row in root.css("tr, div, li"):
        if len(cells := list(row.iter())) < 2:
            continue
        texts = list(map(_short_text, cells))
        shape = row.tag, 0 if row.tag == "tr" else len(cells)
        headings = {at: _HEADING.fullmatch(text) for at, text in enumerate(texts)}
        is_head = all(cell.tag == "th" for cell in cells) or (
            any(headings.values()) and not any(text[:1].isdigit() for text in texts)
        )
        if is_head:
            columns[shape] = {at: _COUNT if h["count"] else _AGE for at, h in headings.items() if h}
        for at, value in columns.get(shape, {}).items():
            if at < len(cells) and value.fullmatch(texts[at]):
                blanks.append(cells[at])
    for cell in blanks:
        cell.inner_html = "\u2026"
    return (root.parser.html or "").encode() if blanks else source


def _short_text(cell: "LexborNode") -> str:
    """Return the text of a cell that holds one value, without reading all of a large one."""
    inner = list(cell.iter())
    for _ in range(3):
        if len(inner) != 1:
            break
        inner = list(inner[0].iter())
    return "" if inner else " ".join(cell.text().split())
