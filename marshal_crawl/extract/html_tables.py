"""Read an HTML table as a grid of cells, with row and column spans filled in."""

import re
from functools import cached_property
from itertools import takewhile, zip_longest

from selectolax.lexbor import LexborNode

from marshal_crawl.extract.visible import folded_text

Cell = LexborNode | None

# HTML's own limit on `colspan`. It keeps a hostile table's grid small.
_WIDEST = 1000
_SPAN = re.compile(r"\s*\+?(\d{1,9})")


class Grid:
    def __init__(self, table: LexborNode) -> None:
        self.rows: list[LexborNode] = []
        self._cells: dict[int, list[Cell]] = {}
        self._named: dict[str, int | None] = {}
        for section in table.iter():
            self._lay_out([row for row in section.iter() if row.tag == "tr"])

    def cells(self, row: LexborNode) -> list[Cell]:
        """Return a row's cells by column. A cell that spans stands in each of its places."""
        return self._cells.get(row.mem_id, [])

    @cached_property
    def heading_rows(self) -> list[LexborNode]:
        """Return the rows in `thead`, or else the first rows that hold only `th`."""
        head = [row for row in self.rows if row.parent and row.parent.tag == "thead"]
        return head or list(takewhile(_has_only_headings, self.rows))

    @cached_property
    def headings(self) -> list[str]:
        """Return each column's heading. Those of several rows are joined, as in `Spend 2025`."""
        return [" ".join(parts) for parts in self._heading_parts(self.heading_rows)]

    def cell(self, row: LexborNode, column: str | int) -> Cell:
        """Return a row's cell by heading, or by number from 1. A heading row has none."""
        is_numbered = isinstance(column, int)
        index = column - 1 if isinstance(column, int) else self._index_of(column)
        cells = self.cells(row)
        # Where no row is marked as headings, the first one names the columns.
        is_first_line = not (is_numbered or self.heading_rows) and row.mem_id == self.rows[0].mem_id
        if index is None or index >= len(cells) or is_first_line or row.mem_id in self._heading_ids:
            return None
        return cells[index]

    @cached_property
    def _heading_ids(self) -> set[int]:
        """Return the heading rows, with those that repeat the headings further down."""
        repeats = (row for row in self.rows if _has_only_headings(row))
        return {row.mem_id for row in (*self.heading_rows, *repeats)}

    def _index_of(self, heading: str) -> int | None:
        if heading not in self._named:
            wanted = " ".join(heading.casefold().split())
            columns = self._heading_parts(self.heading_rows or self.rows[:1])
            whole = [" ".join(parts).casefold() for parts in columns]
            lowest = [parts[-1].casefold() if parts else "" for parts in columns]
            found = (names.index(wanted) for names in (whole, lowest) if wanted in names)
            self._named[heading] = next(found, None)
        return self._named[heading]

    def _heading_parts(self, rows: list[LexborNode]) -> list[list[str]]:
        lines = [[folded_text(cell) if cell else "" for cell in self.cells(row)] for row in rows]
        # A title across the whole table heads no column.
        lines = [line for line in lines if len(set(line)) > 1] or lines
        return [list(dict.fromkeys(filter(None, column))) for column in zip_longest(*lines)]

    def _lay_out(self, rows: list[LexborNode]) -> None:
        """Place the cells of one section, beyond which no span reaches."""
        above: dict[int, tuple[LexborNode, int]] = {}
        for number, row in enumerate(rows):
            above = {index: each for index, each in above.items() if each[1] > number}
            index = 0
            for cell in _own_cells(row):
                while index in above:
                    index += 1
                given = cell.attributes
                end = number + (_span(given.get("rowspan")) or len(rows))
                width = min(_span(given.get("colspan")) or 1, _WIDEST - index)
                above.update(dict.fromkeys(range(index, index + width), (cell, end)))
                index += width
            places = range(max(above, default=-1) + 1)
            self._cells[row.mem_id] = [above[each][0] if each in above else None for each in places]
        self.rows += rows


def _own_cells(row: LexborNode) -> list[LexborNode]:
    return [cell for cell in row.iter() if cell.tag in ("td", "th")]


def _has_only_headings(row: LexborNode) -> bool:
    """Tell whether a row is all headings. An empty corner cell may be a `td`."""
    cells = _own_cells(row)
    is_heading = [cell.tag == "th" for cell in cells]
    return (
        any(is_heading[1:] or is_heading)
        and all(is_heading[1:])
        and (is_heading[0] or not cells[0].text(strip=True))
    )


def _span(text: str | None) -> int:
    found = _SPAN.match(text or "")
    return int(found[1]) if found else 1
