"""Define the public views: the latest state, for any SQL client."""

from typing import NamedTuple

from marshal_crawl.model.tables import HEADER, PAGE, TABLES, Column, Source, Table, Type
from marshal_crawl.store.pages.columns import LATEST_PAGE_JOINS, expression, latest_visits


class Dialect(NamedTuple):
    """What the databases say differently. `{}` is the value."""

    text: str
    json: str
    # The first item of a JSON array, as JSON.
    first: str
    binary_content: str
    # Joins the parts of the body `b`.
    parts: str
    time: str
    # Joins the items of a JSON array as `e`.
    elements: str
    position: str
    element: str
    # Keeps rows in the order of their first visits, where an update would move them.
    order: str = ""


SQLITE = Dialect(
    text="CAST({} AS TEXT)",
    json="{}",
    first="json_extract({}, '$[0]')",
    binary_content="{}",
    # Before 3.37, group_concat ends at a NUL. The recursion is right everywhere, and slower.
    parts="""CASE WHEN length(CAST((SELECT group_concat(x'00')) AS BLOB)) = 1
        THEN (SELECT CAST(group_concat(data, '') AS BLOB)
            FROM (SELECT data FROM body_part WHERE body_id = b.id ORDER BY number))
        ELSE (WITH RECURSIVE so_far (number, data) AS (
                SELECT 0, x'' UNION ALL
                SELECT s.number + 1, CAST(s.data || p.data AS BLOB)
                FROM so_far s JOIN body_part p ON p.body_id = b.id AND p.number = s.number
            ) SELECT data FROM so_far WHERE length(data) = b.size) END""",
    time="strftime('%Y-%m-%dT%H:%M:%S+00:00', {} / 1000, 'unixepoch')",
    elements="JOIN json_each({}) e",
    position="e.key + 1",
    element="json_extract(e.value, '$[{}]')",
)


def views(sql: Dialect) -> dict[str, str]:
    """Return each view's query, after those that it reads."""
    return {
        "whole_body": f"SELECT id, coalesce(data, {sql.parts}) AS data FROM body b",
        **{table.view: _select(table, sql) for table in TABLES},
        "record": _records(sql),
    }


def _records(sql: Dialect) -> str:
    time = sql.time.format
    return f"""SELECT theme AS "Theme", key AS "Key", url AS "Url",
        {sql.json.format("fields")} AS "Fields",
        version AS "Version", {time("first_seen_at")} AS "FirstSeenAt",
        {time("changed_at")} AS "ChangedAt", {time("seen_at")} AS "FetchedAt"
        FROM current_record WHERE gone = 0 {sql.order.format("id")}"""


def _select(table: Table, sql: Dialect) -> str:
    columns = ", ".join(
        f'{_value(table, column, sql)} AS "{column.name}"' for column in table.columns
    )
    order = sql.order.format("l.id" if table is PAGE else f"l.id, {sql.position}")
    return f"SELECT {columns} FROM {latest_visits(table)} {_joins(table, sql)} {order}"


def _joins(table: Table, sql: Dialect) -> str:
    if table is PAGE:
        return LATEST_PAGE_JOINS
    if table is HEADER:
        return f"JOIN response h ON h.id = l.response_id {sql.elements.format('h.headers')}"
    # Given a join, a planner may read every body as JSON before it looks at the ids.
    joins = sql.elements.format(
        sql.text.format(f"(SELECT data FROM whole_body WHERE id = v.{table.view})")
    )
    if not table.has_assets:
        return joins
    key = sql.element.format(len(table.element_fields))
    return f"""{joins}
        LEFT JOIN latest_asset la
            ON la.key = CAST({key} AS BIGINT) AND la.account = l.account
        LEFT JOIN asset a ON a.run_id = la.run_id AND a.key = la.key
        LEFT JOIN response r ON r.id = a.response_id"""


def _value(table: Table, column: Column, sql: Dialect) -> str:
    if column.source is Source.POSITION:
        return sql.position
    if column.source is Source.ELEMENT:
        return sql.element.format(table.element_fields.index(column.name))
    if table is PAGE and column.name == "StatusCode":
        # Given the bare column, SQLite would read all links once for each page with that status.
        return "CAST(l.status AS BIGINT)"
    value = expression(column)
    if column.type is Type.TIME:
        return sql.time.format(value)
    if column.type is Type.BYTES:
        return f"(SELECT data FROM whole_body WHERE id = {value})"
    if column.name == "Redirects":
        return sql.first.format(value)
    if column.name == "Content":
        binary, text = sql.binary_content.format("data"), sql.text.format("data")
        content = f"CASE WHEN r.text IS NULL THEN {binary} ELSE {text} END"
        return f"(SELECT {content} FROM whole_body WHERE id = {value})"
    return value
