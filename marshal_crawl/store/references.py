"""Everything that refers to a body. Packing and pruning go by this alone."""

from marshal_crawl.model.outcome import RESUMABLE, State
from marshal_crawl.model.tables import ELEMENT_TABLES
from marshal_crawl.store.pages.columns import latest_visit_column

RESPONSE_BODIES = ("body", "text")
# Each of a visit's bodies, and the column of `latest` that names the visit whose body is shown.
VISIT_BODIES = {
    "links": "page_visit",
    "documents": "page_visit",
    "rendered": "page_visit",
    "screenshot": "screenshot_visit",
    "pdf": "pdf_visit",
    **{table.view: latest_visit_column(table) for table in ELEMENT_TABLES},
}
LATEST_VISITS = (*VISIT_BODIES.values(), "place_visit")

# Tables whose bodies are neither packed nor pruned while a row names them.
OTHER_BODIES: dict[str, tuple[str, ...]] = {
    "theme_page": ("text",),
    "staged_page": ("text",),
    "page_file": ("body",),
    "theme_answer": ("body",),
}
BODY_COLUMNS = {"response": RESPONSE_BODIES, "visit": tuple(VISIT_BODIES), **OTHER_BODIES}

# A query is never resumed.
UNFINISHED = "(state = '{}' OR (is_query = 0 AND state IN ({})))".format(
    State.RUNNING, ", ".join(f"'{state}'" for state in RESUMABLE)
)
_UNFINISHED_RUNS = f"SELECT id FROM run WHERE {UNFINISHED}"
_SHOWN_RESPONSES = (
    "latest l JOIN response r ON r.id = l.response_id",
    """latest_asset l JOIN asset a ON a.run_id = l.run_id AND a.key = l.key
        JOIN response r ON r.id = a.response_id""",
    f"visit v JOIN response r ON r.id = v.response_id WHERE v.run_id IN ({_UNFINISHED_RUNS})",
)


def all_references() -> list[str]:
    """Queries for every digest that is in use."""
    return _columns_of(BODY_COLUMNS)


def plain_references() -> list[str]:
    """Queries for the digests that a view shows, or will once an unfinished run goes on."""
    return [
        *(f"SELECT r.{body} FROM {rows}" for rows in _SHOWN_RESPONSES for body in RESPONSE_BODIES),
        *(
            f"SELECT v.{body} FROM latest l JOIN visit v ON v.id = l.{shown}"
            for body, shown in VISIT_BODIES.items()
        ),
        *(
            f"SELECT {body} FROM visit WHERE run_id IN ({_UNFINISHED_RUNS})"
            for body in VISIT_BODIES
        ),
        *_columns_of(OTHER_BODIES),
    ]


def _columns_of(tables: dict[str, tuple[str, ...]]) -> list[str]:
    return [
        f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"
        for table, columns in tables.items()
        for column in columns
    ]
