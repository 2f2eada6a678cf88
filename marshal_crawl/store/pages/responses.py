"""Store answers, and read them back."""

from collections.abc import Sequence
from typing import Any

import orjson

from marshal_crawl.model.accounts import masked_headers
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.filenames import suggested_name
from marshal_crawl.model.times import parse_http_date
from marshal_crawl.model.urls import WEB_SCHEMES, key_of
from marshal_crawl.store.bodies import BodyWriter, open_body
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.urls import URL_ID

_INSERT = f"""
    INSERT INTO response (
        id, url, response_url, status, reason, protocol, content_type, charset, content_encoding,
        content_length, last_modified, server, md5, name, body, text, headers
    ) VALUES ({placeholders(17)})"""
# Of a response `r`, and the visit or asset `f` that got it.
ANSWER_COLUMNS = "r.status, r.reason, r.protocol, r.headers, f.load_time, f.fetched_at"
_FETCHED = f"""
    SELECT r.body, {ANSWER_COLUMNS}
    FROM {{}} f JOIN response r ON r.id = f.response_id
    WHERE f.run_id = ? AND {{}} AND r.url = ? AND r.body IS NOT NULL"""


class ResponseWriter:
    """Gather a transaction's responses: those of `answers`, or of some of them."""

    def __init__(self, db: Database, answers: Sequence[FetchResult], has_credentials: bool) -> None:
        self.bodies = BodyWriter(db)
        self._db = db
        self._ids = iter(db.new_ids("response", len(answers)))
        sql = "SELECT id, url, name, body, text FROM response WHERE id IN ({})"
        revalidated = [answer.stored_as for answer in answers if answer.stored_as]
        self._stored = {row[0]: row[1:] for row in db.query_among(sql, (), revalidated)}
        self._has_credentials = has_credentials
        self._rows: list[tuple[Any, ...]] = []

    def add(
        self,
        answer: FetchResult,
        text: Body | None = None,
        title: str | None = None,
        *,
        with_body: bool = True,
        share: bool = False,
    ) -> int:
        body = answer.body
        body_id = self.bodies.add(body, share=share) if with_body else None
        text_id = body_id if text is body or not with_body else self.bodies.add(text)
        was_answered = answer.status is not None
        name = suggested_name(answer, title) if was_answered or body else None
        # A revalidated answer keeps its row, unless it is read another way now or was pruned.
        same = (answer.url, name, body_id, text_id)
        if answer.stored_as and self._stored.get(answer.stored_as) == same:
            return answer.stored_as
        response_id = next(self._ids)
        modified = answer.header("last-modified")
        self._rows.append(
            (
                response_id,
                answer.url if answer.url.startswith(WEB_SCHEMES) else None,
                answer.response_url if was_answered else None,
                answer.status,
                answer.reason,
                answer.protocol,
                answer.header("content-type"),
                answer.charset,
                answer.header("content-encoding"),
                answer.content_length if was_answered else None,
                parse_http_date(modified) if modified else None,
                answer.header("server"),
                body and body.hash("md5").hex(),
                name,
                body_id,
                text_id,
                orjson.dumps(masked_headers(answer.headers, self._has_credentials)).decode(),
            )
        )
        return response_id

    def write(self) -> None:
        self.bodies.write()
        self._db.execute_many(_INSERT, self._rows)


def fetched_in_run(db: Database, run_id: int, url: str) -> FetchResult | None:
    """Return the answer that this run got from this very URL, as a page or otherwise."""
    for table, condition, value in (
        ("asset", "f.key = ?", key_of(url)),
        ("visit", f"f.url_id = {URL_ID}", url),
    ):
        for row in db.query(_FETCHED.format(table, condition), (run_id, value, url)):
            return answer_from(url, row[1:], open_body(db, row[0]))
    return None


def asset_in_run(db: Database, run_id: int, url: str) -> FetchResult | None:
    """Return where this asset's redirects ended, if that gave a body."""
    sql = f"""SELECT r.url, r.body, {ANSWER_COLUMNS}
        FROM asset f JOIN response r ON r.id = f.response_id
        WHERE f.run_id = ? AND f.key = ? AND r.body IS NOT NULL"""
    for row in db.query(sql, (run_id, key_of(url))):
        return answer_from(row[0], row[2:], open_body(db, row[1]))
    return None


def redirects_json(answer: FetchResult, has_credentials: bool) -> str | None:
    """Return the column `redirects`: the hops as Page shows them, and the rest of their heads."""
    if not answer.redirects:
        return None
    heads = [
        (hop.reason, hop.protocol, masked_headers(hop.headers, has_credentials), hop.fetched_at)
        for hop in answer.redirects
    ]
    return orjson.dumps([answer.hops, heads]).decode()


def redirects_from(stored: str | None) -> tuple[FetchResult, ...]:
    """Return the answers in a column `redirects`, each with an empty body."""
    hops, heads = orjson.loads(stored) if stored else ((), ())
    return tuple(
        FetchResult(
            hop["url"], hop["status"], reason, protocol, [*map(tuple, headers)], Body(), None, at
        )
        for hop, (reason, protocol, headers, at) in zip(hops, heads, strict=True)
    )


def answer_from(url: str, row: tuple[Any, ...], body: Body | None = None) -> FetchResult:
    """Make an answer of a row of the ANSWER_COLUMNS."""
    status, reason, protocol, headers, load_time, fetched_at = row
    pairs = [(name, value) for name, value in orjson.loads(headers)]
    return FetchResult(url, status, reason, protocol, pairs, body, load_time, fetched_at)
