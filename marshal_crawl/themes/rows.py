"""Read a theme's records as rows, alone or each with the details that its link led to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.export.listing import require_fitted
from marshal_crawl.model.routes import page_address
from marshal_crawl.model.tables import Column, Row
from marshal_crawl.model.themes.theme import Extraction, FieldType, Theme
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.clues import first_clue
from marshal_crawl.store.themes.records import records_in_order, records_of_clues
from marshal_crawl.store.themes.themes import stored_theme
from marshal_crawl.themes.loader import load_theme
from marshal_crawl.themes.pages import followed

_AT_ONCE = 200


def theme_rows(
    db: Database, theme: Theme, details: bool = False
) -> tuple[Sequence[Column], Iterator[Row]]:
    """Return the columns, and the rows in the site's order. Raises if no page has fitted."""
    *own, url = stored_theme(db, theme.name).table.columns
    require_fitted(db, theme.name)
    rows = records_in_order(db, theme.name)
    if not details:
        return [*own, url], rows
    joins = []
    for name in detail_themes(theme):
        joins.append(join := _Join(db, theme, name, [*own, url]))
        own += join.columns.values()
    return [*own, url], _joined(rows, joins, [*own, url])


def stored_rows(
    db: Database, folder: Path, name: str, details: bool
) -> tuple[Sequence[Column], Iterator[Row]]:
    """Return what `theme_rows` does. Only the details need the theme's file."""
    theme = load_theme(folder, name, fetches=False) if details else Theme(name, Extraction())
    return theme_rows(db, theme, details)


def detail_themes(theme: Theme) -> list[str]:
    """Return the themes whose records can be joined to this one's. Raises if there is none."""
    names = [name for name in theme.clue_themes if name != theme.name]
    if not names:
        raise BadInput(f"{theme.name} has no details, since no [[clues]] lead to another theme.")
    if not _links(theme):
        raise BadInput(
            f'{theme.name} needs a field of type = "url" with the link to each record\'s own '
            "page, by which its details are found."
        )
    return names


class _Join:
    """Finds the records of one theme that a list's rows link to."""

    def __init__(self, db: Database, source: Theme, name: str, taken: Sequence[Column]) -> None:
        self._db, self._source, self._name = db, source, name
        given = stored_theme(db, name).table.columns[:-1]
        if first_clue(db, name):
            require_fitted(db, name)
        # Spreadsheets and SQL do not tell names apart by their case.
        names = {column.name.lower() for column in taken}
        self.columns: dict[str, Column] = {}
        for column in given:
            free = column.name
            while free.lower() in names:
                free = f"{name}_{free}"
            names.add(free.lower())
            self.columns[column.name] = replace(column, name=free)

    def details(self, rows: list[Row]) -> list[list[Row]]:
        """Return for each row the records of its first link that has any, or an empty one."""
        fields, options = _links(self._source), self._source.options
        urls = [
            [followed(options, page_address(row[name])) for name in fields if row.get(name)]
            for row in rows
        ]
        found = records_of_clues(self._db, self._name, {url for some in urls for url in some})
        nothing: Row = {name: [] if each.many else None for name, each in self.columns.items()}
        return [
            [
                {column.name: record[name] for name, column in self.columns.items()}
                for record in next((found[url] for url in some if url in found), [nothing])
            ]
            for some in urls
        ]


def _joined(rows: Iterator[Row], joins: list[_Join], columns: Sequence[Column]) -> Iterator[Row]:
    while some := list(islice(rows, _AT_ONCE)):
        for row, *details in zip(some, *(join.details(some) for join in joins), strict=True):
            for records in product(*details):
                whole = row | {name: value for each in records for name, value in each.items()}
                yield {column.name: whole[column.name] for column in columns}


def _links(theme: Theme) -> list[str]:
    return [f.name for f in theme.extraction.fields if f.type is FieldType.URL and not f.many]
