"""Say which bodies the views show, and which rows refer to a table. Packing and pruning ask."""

from marshal_crawl.model.tables import ELEMENT_TABLES
from marshal_crawl.store.db.schema import referring_columns
from marshal_crawl.store.pages.columns import latest_visit_column
from marshal_crawl.store.pages.holds import HELD_RUNS
from marshal_crawl.store.pages.runs import UNFINISHED

RESPONSE_BODIES = ("body", "text")
# Each of a visit's bodies, and the column of `latest` that names the visit whose body is shown.
VISIT_BODIES = {
    "links": "page_visit",
    "documents": "page_visit",
    "rendered": "page_visit",
    "requests": "page_visit",
    "edits": "page_visit",
    "signs": "page_visit",
    "screenshot": "screenshot_visit",
    "pdf": "pdf_visit",
    **{table.view: latest_visit_column(table) for table in ELEMENT_TABLES},
}
LATEST_VISITS = tuple(dict.fromkeys((*VISIT_BODIES.values(), "place_visit")))

_OPEN_RUNS = f"(SELECT id FROM run WHERE {UNFINISHED} UNION {HELD_RUNS}) n"
_UNFINISHED_VISITS = f"{_OPEN_RUNS} JOIN visit v ON v.run_id = n.id"
_LATEST_ASSETS = "latest_asset l JOIN asset a ON a.run_id = l.run_id AND a.key = l.key"


def references_to(table: str) -> list[str]:
    """Return queries for every id of this table that is in use."""
    return [
        f"SELECT {column} FROM {source} WHERE {column} IS NOT NULL"
        for source, column in referring_columns(table)
    ]


def plain_references() -> list[tuple[str, str]]:
    """Return the column and the tables of each body that a view shows, or may yet show.

    Unfinished and held runs come first, since their visits may become the latest meanwhile.
    """

    def responses(rows: str, alias: str) -> list[tuple[str, str]]:
        joined = f"{rows} JOIN response r ON r.id = {alias}.response_id"
        return [(f"r.{body}", joined) for body in RESPONSE_BODIES]

    return [
        *responses(_UNFINISHED_VISITS, "v"),
        *((f"v.{body}", _UNFINISHED_VISITS) for body in VISIT_BODIES),
        *responses(f"{_OPEN_RUNS} JOIN asset a ON a.run_id = n.id", "a"),
        *responses("latest l", "l"),
        *responses(_LATEST_ASSETS, "a"),
        *(
            (f"v.{body}", f"latest l JOIN visit v ON v.id = l.{shown}")
            for body, shown in VISIT_BODIES.items()
        ),
    ]
