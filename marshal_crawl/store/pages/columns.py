"""Say where each column of the seven tables is kept. The views and the readers share this.

Aliases: `l` latest, `v` visit, `u` its URL, `p` the visit that placed the page, `pu` and `t` its
parent's URL and trail, `n` run, `r` response, `a` asset, `s` and `d` the visits with the screenshot
and the PDF. In a run, `w` is its own visit, and `v` the last good one if that failed.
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
    "Url": "u.url",
    "Title": "v.title",
    "Canonical": "v.canonical",
    # The column is the first item of this JSON array.
    "Redirects": "v.redirects",
    "LoadTime": "v.load_time",
    "Error": "CASE WHEN p.stand_in = v.id THEN p.error ELSE v.error END",
    "Depth": "p.depth",
    "ParentUrl": "pu.url",
    "TitlePath": "coalesce(t.titles || '/', '') || coalesce(v.title, '')",
    "TitlePathRoot": "coalesce(t.titles, '')",
    "FetchedAt": "v.fetched_at",
    "Account": "n.account",
    "ContentIsBase64": "(r.body IS NOT NULL AND r.text IS NULL)",
    "Content": "coalesce(r.text, r.body)",
    "Image": "s.screenshot",
    "Pdfa": "d.pdf",
    "ImageFetchedAt": "CASE WHEN s.screenshot IS NOT NULL THEN s.fetched_at END",
    "PdfaFetchedAt": "CASE WHEN d.pdf IS NOT NULL THEN d.fetched_at END",
}

PARENT_JOIN = "LEFT JOIN url pu ON pu.id = {0}.parent_id"
TRAIL_JOIN = "LEFT JOIN trail t ON t.parent_id = {0}.parent_id AND t.key = {0}.trail_key"
# These follow `visit v`. A join that no column uses costs nothing.
PAGE_JOINS = f"""
    LEFT JOIN response r ON r.id = {{answer}}.response_id
    LEFT JOIN run n ON n.id = v.run_id
    LEFT JOIN visit p ON p.id = {{place}}
    {PARENT_JOIN.format("p")}
    {TRAIL_JOIN.format("p")}
    LEFT JOIN visit s ON s.id = {{screenshot}}
    LEFT JOIN visit d ON d.id = {{pdf}}"""
LATEST_PAGE_JOINS = PAGE_JOINS.format(
    answer="l", place="l.place_visit", screenshot="l.screenshot_visit", pdf="l.pdf_visit"
)
RUN_PAGE_JOINS = PAGE_JOINS.format(answer="v", place="w.id", screenshot="v.id", pdf="v.id")


def expression(column: Column) -> str:
    """Return a column's SQL. For Content and the binary columns, it gives a body's id."""
    return (_ASSET if column.source is Source.ASSET else _PAGE)[column.name]


def latest_visit_column(table: Table) -> str:
    return "page_visit" if table in (PAGE, HEADER) else f"{table.view}_visit"


def latest_visits(table: Table) -> str:
    # Every page has its visit. An outer join lets the planner leave it out where it is unused.
    join = "LEFT JOIN" if table is PAGE else "JOIN"
    return f"""latest l JOIN url u ON u.id = l.url_id
        {join} visit v ON v.id = l.{latest_visit_column(table)}"""
