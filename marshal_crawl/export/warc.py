"""Write stored pages and their assets as a WARC file, which pywb and other archive tools replay."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.model.body import Body
from marshal_crawl.model.browser_parts import PartRequest, request_in
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.urls import origin_text
from marshal_crawl.store.bodies import PART_BYTES
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.archive import read_answers
from marshal_crawl.store.pages.selection import Selection
from marshal_crawl.version import VERSION

# They describe the body as it was sent. It is stored decoded and whole.
_OF_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding")
_OF_ENCODED_BYTES = ("content-md5", "digest", "content-digest", "repr-digest")
_ORIGINAL = "X-Archive-Orig-"
_MADE_UP = {"Marshal-Reconstructed": "stands for the redirects that led to its Location"}


class _Head(StatusAndHeaders):  # type: ignore[misc]
    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        """Return the wire's own bytes, where warcio would percent-encode those beyond ASCII."""
        text: str = self.to_str(filter_func)
        return text.encode("latin-1") + b"\r\n"


def export_warc(db: Database, selection: Selection, path: Path) -> int:
    """Write the file, and return how many responses it has."""
    file = WholeFile(path)
    try:
        with writing(path):
            count = sum(1 for _ in write_warc(db, selection, file.stream, path.name))
        file.commit()
    finally:
        file.discard()
    return count


def write_warc(db: Database, selection: Selection, stream: IO[bytes], name: str) -> Iterator[None]:
    """Write the archive, and yield after each response."""
    writer = WARCWriter(stream, gzip=name.lower().endswith(".gz"), warc_version="1.1")
    about = {"software": f"marshal-crawl/{VERSION}", "format": "WARC File Format 1.1"}
    writer.write_record(writer.create_warcinfo_record(name, about))
    written: set[int] = set()
    for asked, last in read_answers(db, selection):
        request = request_in(asked)
        for answer, fields in _chain(asked.partition("#")[0], last):
            assert answer.body is not None
            what = request or PartRequest(answer.url)
            # A redirect's target or an image may be a page as well.
            identity = hash((what, answer.header("location"), answer.body.hash("sha256")))
            # What a script got from a page's URL would be replayed in place of that page.
            if identity in written or (request and hash(what) in written):
                continue
            written |= {identity, hash(what)}
            with SpooledTemporaryFile(PART_BYTES) as payload:
                record = _record(writer, answer, payload, fields)
                if what.method == "GET":
                    writer.write_record(record)
                else:
                    writer.write_request_response_pair(_request_record(writer, what), record)
            yield


def _chain(asked: str, last: FetchResult) -> Iterator[tuple[FetchResult, dict[str, str]]]:
    """Yield the redirects that led to an answer and then that, each with its WARC fields."""
    last = replace(last, url=last.url.partition("#")[0])
    if asked != last.url and not last.redirects:
        yield _redirect(asked, last), _MADE_UP
    # A replay has no cookies to tell two answers of one URL apart, and would go in circles.
    final_hops = {hop.url: hop for hop in last.redirects if hop.url != last.url}
    for answer in (*final_hops.values(), last):
        yield answer, {}


def _request_record(writer: Any, request: PartRequest) -> Any:
    """Return a request with only what a replay tells it from others by."""
    origin = origin_text(request.url)
    headers = [("Host", origin.partition("//")[2]), ("Content-Length", str(len(request.body)))]
    headers += [("Content-Type", request.content_type)] * bool(request.content_type)
    line = f"{request.method} {request.url.removeprefix(origin)} HTTP/1.1"
    head = _Head(line, headers, is_http_request=True)
    return writer.create_warc_record(
        request.url, "request", BytesIO(request.body), len(request.body), http_headers=head
    )


def _redirect(asked: str, final: FetchResult) -> FetchResult:
    headers = [("Location", final.url)]
    return FetchResult(asked, 302, "Found", "1.1", headers, Body(), fetched_at=final.fetched_at)


def _record(writer: Any, answer: FetchResult, payload: IO[bytes], fields: dict[str, str]) -> Any:
    assert answer.body is not None
    for chunk in answer.body.chunks():
        payload.write(chunk)
    payload.seek(0)
    size = answer.body.size
    # A WARC's readers know the text form of HTTP only.
    protocol = "HTTP/1.0" if answer.protocol == "1.0" else "HTTP/1.1"
    head = _Head(f"{answer.status} {answer.reason or ''}", _headers(answer, size), protocol)
    date = datetime.fromtimestamp(answer.fetched_at // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return writer.create_warc_record(
        answer.url,
        "response",
        payload=payload,
        length=size,
        http_headers=head,
        warc_headers_dict={"WARC-Date": date, **fields},
    )


def _headers(answer: FetchResult, length: int) -> list[Header]:
    untrue = _OF_THE_TRANSFER + (_OF_ENCODED_BYTES if answer.header("content-encoding") else ())
    headers = [
        (_ORIGINAL + name if name.lower() in untrue else name, value)
        for name, value in answer.headers
        if (name.lower(), value) != ("content-length", str(length))
    ]
    return [*headers, ("Content-Length", str(length))]
