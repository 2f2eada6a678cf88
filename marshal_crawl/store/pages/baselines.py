"""Keep each page's newest good visit, and read what is compared of two visits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import LARGEST_BASE, StoredBody
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.responses import ANSWER_COLUMNS, answer_from
from marshal_crawl.store.urls import URL_ID, UrlId

_BASELINES = """
    SELECT url_id, visit_id, serial, present, response_id
    FROM baseline WHERE variant = ? AND url_id IN ({})"""
# The release before the option `variants` read no canonical URL, so its pages are read once more.
_READ_TEXT = """(SELECT r.text FROM run WHERE id = f.run_id
    AND replace(description, '"variants"', '') <> description)"""
_STORED = f"""SELECT r.id, r.body, {{}}, {_READ_TEXT}, r.md5,
    (SELECT size FROM body WHERE id = r.body), {ANSWER_COLUMNS}
    FROM {{}} AND r.url = ? AND r.status = 200"""
_STORED_PAGE = _STORED.format(
    "f.title, f.links, f.canonical",
    f"""baseline b JOIN visit f ON f.id = b.visit_id JOIN response r ON r.id = f.response_id
    WHERE b.variant = ? AND b.url_id = {URL_ID}""",
)
_STORED_ASSET = _STORED.format(
    "NULL, NULL, NULL",
    """latest_asset l JOIN run n ON n.id = l.run_id
    JOIN asset f ON f.run_id = l.run_id AND f.key = l.key JOIN response r ON r.id = f.response_id
    WHERE l.account = ? AND n.variant = ? AND l.key = ?""",
)


class Baseline(NamedTuple):
    key: UrlId
    visit_id: int
    serial: int
    present: int
    response_id: int | None


class StoredAnswer(NamedTuple):
    response_id: int
    body_id: int | None
    title: str | None
    links: int | None
    canonical: str | None
    # The id of its decoded text: often `body_id`, and None for a binary body or an asset.
    text: int | None
    # Its body stays in the store until it is read.
    answer: FetchResult


def baselines(db: Database, variant: int, keys: Sequence[UrlId]) -> dict[UrlId, Baseline]:
    return {row[0]: Baseline(*row) for row in db.query_among(_BASELINES, (variant,), keys)}


def save_baselines(db: Database, variant: int, rows: Iterable[Baseline]) -> None:
    db.execute_many(
        """INSERT INTO baseline (variant, url_id, visit_id, serial, present, response_id)
        VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (variant, url_id) DO UPDATE SET
            visit_id = excluded.visit_id, serial = excluded.serial, present = excluded.present,
            response_id = excluded.response_id""",
        [(variant, *row) for row in rows],
    )


def has_history(db: Database, variant: int) -> bool:
    return db.scalar("SELECT 1 FROM baseline WHERE variant = ? LIMIT 1", (variant,)) is not None


def stored_answer(db: Database, variant: int, account: str, url: str) -> StoredAnswer | None:
    """Return the last 200 that this very URL gave: as a page, an asset or a redirect's target."""
    rows = db.query(_STORED_PAGE, (variant, url, url))
    for row in rows or db.query(_STORED_ASSET, (account, variant, key_of(url), url)):
        body = row[1] and StoredBody(db, row[1], size=row[7], md5=row[6])
        return StoredAnswer._make((*row[:6], answer_from(url, row[8:], body)))
    return None


class Version(NamedTuple):
    status: int
    title: str | None
    url: str
    content_type: str | None
    body: int
    text: int | None
    links: int | None
    rendered: int | None
    fetched_at: int = 0


def overwritten(db: Database, now: Version, response_id: int | None) -> Version:
    """Return a visit as it was before it was fetched again, as far as its old response tells."""
    sql = "SELECT status, url, content_type, body, text FROM response WHERE id = ?"
    for status, url, content_type, body, text in db.query(sql, (response_id,)):
        return Version(status, now.title, url, content_type, body, text, None, None, now.fetched_at)
    return now


def has_validator(db: Database, visit_id: int) -> bool:
    sql = """SELECT 1 FROM visit v JOIN response r ON r.id = v.response_id
        WHERE v.id = ? AND (r.last_modified IS NOT NULL OR lower(r.headers) LIKE ?)"""
    return db.scalar(sql, (visit_id, '%"etag"%')) is not None


def versions(db: Database, visit_ids: Sequence[int]) -> dict[int, Version]:
    """Return what is compared of these visits. A text too large to read counts as binary."""
    sql = f"""SELECT v.id, r.status, v.title, r.url, r.content_type, r.body,
            (SELECT id FROM body WHERE id = r.text AND size <= {LARGEST_BASE}), v.links, v.rendered,
            coalesce(v.fetched_at, 0)
        FROM visit v JOIN response r ON r.id = v.response_id WHERE v.id IN ({{}})"""
    return {row[0]: Version(*row[1:]) for row in db.query_among(sql, (), visit_ids)}
