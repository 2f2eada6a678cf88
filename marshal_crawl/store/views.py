"""The public views: the latest state, for any SQL client."""

from marshal_crawl.model.tables import HEADER, PAGE, TABLES, Column, Source, Table, Type
from marshal_crawl.store.columns import LATEST_PAGE_JOINS, expression, latest_visits


def views() -> dict[str, str]:
    return {table.view: _select(table) for table in TABLES} | {"record": _records()}


def _records() -> str:
    return f"""SELECT theme AS "Theme", key AS "Key", url AS "Url", fields AS "Fields",
        version AS "Version", {_time("first_seen_at")} AS "FirstSeenAt",
        {_time("changed_at")} AS "ChangedAt", {_time("seen_at")} AS "FetchedAt"
        FROM current_record WHERE gone = 0"""


def _time(milliseconds: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%S+00:00', {milliseconds} / 1000, 'unixepoch')"


def _select(table: Table) -> str:
    columns = ", ".join(f'{_value(table, column)} AS "{column.name}"' for column in table.columns)
    return f"SELECT {columns} FROM {latest_visits(table)} {_joins(table)}"


def _joins(table: Table) -> str:
    if table is PAGE:
        return LATEST_PAGE_JOINS
    if table is HEADER:
        return "JOIN response h ON h.id = v.response_id JOIN json_each(h.headers) e"
    joins = f"JOIN body b ON b.digest = v.{table.view} JOIN json_each(CAST(b.data AS TEXT)) e"
    if not table.has_assets:
        return joins
    return f"""{joins}
        LEFT JOIN latest_asset la
            ON la.key = {_element(len(table.element_fields))} AND la.account = l.account
        LEFT JOIN asset a ON a.run_id = la.run_id AND a.key = la.key
        LEFT JOIN response r ON r.id = a.response_id"""


def _value(table: Table, column: Column) -> str:
    if column.source is Source.POSITION:
        return "e.key + 1"
    if column.source is Source.ELEMENT:
        return _element(table.element_fields.index(column.name))
    value = expression(column)
    if column.type is Type.TIME:
        return _time(value)
    if column.type is Type.BYTES:
        return f"(SELECT data FROM body WHERE digest = {value})"
    if column.name == "Content":
        content = "CASE WHEN r.text IS NULL THEN data ELSE CAST(data AS TEXT) END"
        return f"(SELECT {content} FROM body WHERE digest = {value})"
    return value


def _element(index: int) -> str:
    return f"json_extract(e.value, '$[{index}]')"
