"""Which rows of a listing a reader wants."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from marshal_crawl.model.names import unknown
from marshal_crawl.model.tables import Row, Type
from marshal_crawl.web.pages.asking import Asked
from marshal_crawl.web.pages.listings import Columns, Listing
from marshal_crawl.web.pages.wording import as_text

MATCHES: dict[str, Callable[[str, list[str]], bool]] = {
    "contains": lambda text, cells: any(text in cell for cell in cells),
    "lacks": lambda text, cells: not any(text in cell for cell in cells),
    "is": lambda text, cells: text in cells,
    "is not": lambda text, cells: text not in cells,
}


@dataclass(frozen=True)
class Filter:
    # Empty if every row passes.
    columns: Columns
    match: str
    text: str

    @classmethod
    def of(cls, listing: Listing, asked: Asked) -> Self:
        """It looks at one column, or else at those shown."""
        match, text = asked.text("match") or "contains", asked.text("text").strip()
        if match not in MATCHES:
            raise unknown("match", match, MATCHES)
        if name := asked.text("column"):
            columns: Columns = (listing.table.column(name),)
        else:
            columns = tuple(each for each in listing.shown(asked) if each.type is not Type.BYTES)
        return cls(columns if text or match.startswith("is") else (), match, text.casefold())

    def needs(self, columns: Columns) -> Columns:
        """What must be read to give these columns."""
        return tuple(dict.fromkeys(columns + self.columns))

    def passes(self, row: Row) -> bool:
        if not self.columns:
            return True
        cells = [as_text(row.get(column.name)).strip().casefold() for column in self.columns]
        return MATCHES[self.match](self.text, cells)
