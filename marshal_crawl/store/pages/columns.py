"""Where each column of the seven tables is kept. The views and the readers share this.

Aliases: `l` latest, `v` visit, `p` the visit that placed the page, `t` its trail, `n` run,
`r` response, `a` asset, `s` and `d` the visits with the screenshot and the PDF. In a run, `w` is
its own visit, and `v` the last good one if that failed.
"""

from marshal_crawl.model.tables import HEADER, PAGE, Column, Source, Table

_RESPONSE = {
    "StatusCode": "r.status",
    "StatusDescription": "r.reason",
    "ResponseUrl": "r.response_url",
    "Method": "CASE WHEN r.url IS NOT NULL THEN 'GET' END",
    "ProtocolVersion": "r.protocol",
    "ContentType": "r.content_type",
    "CharacterSet": "r.charset",
    "ContentEncoding": "r.content_encoding",
    "ContentLength": "r.content_length",
    "LastModified": "r.last_modified",
    "Server": "r.server",
    "MD5": "r.md5",
    "SuggestedName": "r.name",
}
_ASSET = {
    **_RESPONSE,
    "LoadTime": "a.load_time",
    "FetchedAt": "a.fetched_at",
    "Error": "a.error",
    "Name": "r.name",
    "Original": "r.body",
    "File": "r.body",
}
_PAGE = {
    **_RESPONSE,
    "Url": "v.url",
    "Title": "v.title",
    "LoadTime": "v.load_time",
    "Error": "CASE WHEN p.stand_in = v.id THEN p.error ELSE v.error END",
    "Depth": "p.depth",
    "ParentUrl": "t.parent_url",
    "TitlePath": "coalesce(t.titles || '/', '') || coalesce(v.title, '')",
    "TitlePathRoot": "coalesce(t.titles, '')",
    "FetchedAt": "v.fetched_at",
    "Account": "n.account",
    "ContentIsBase64": "(r.body IS NOT NULL AND r.text IS NULL)",
    "Content": "coalesce(r.text, r.body)",
    "Image": "s.screenshot",
    "Pdfa": "d.pdf",
}

# These follow `visit v`. A join that no column uses costs nothing.
PAGE_JOINS = """
    LEFT JOIN response r ON r.id = v.response_id
    LEFT JOIN run n ON n.id = v.run_id
    LEFT JOIN visit p ON p.id = {place}
    LEFT JOIN trail t ON t.key = p.trail_key
    LEFT JOIN visit s ON s.id = {screenshot}
    LEFT JOIN visit d ON d.id = {pdf}"""
LATEST_PAGE_JOINS = PAGE_JOINS.format(
    place="l.place_visit", screenshot="l.screenshot_visit", pdf="l.pdf_visit"
)
RUN_PAGE_JOINS = PAGE_JOINS.format(place="w.id", screenshot="v.id", pdf="v.id")


def expression(column: Column) -> str:
    """For Content and the binary columns, this is a body's digest."""
    return (_ASSET if column.source is Source.ASSET else _PAGE)[column.name]


def latest_visit_column(table: Table) -> str:
    return "page_visit" if table in (PAGE, HEADER) else f"{table.view}_visit"


def latest_visits(table: Table) -> str:
    return f"latest l JOIN visit v ON v.id = l.{latest_visit_column(table)}"
