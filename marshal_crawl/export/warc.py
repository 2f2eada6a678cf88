"""Stored pages and their assets as a WARC file, which pywb and other archive tools replay."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Header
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
        """The wire's own bytes, where warcio would percent-encode those beyond ASCII."""
        text: str = self.to_str(filter_func)
        return text.encode("latin-1") + b"\r\n"


def export_warc(db: Database, selection: Selection, path: Path) -> int:
    """Returns how many responses were written."""
    file = WholeFile(path)
    try:
        with writing(path):
            count = sum(1 for _ in write_warc(db, selection, file.stream, path.name))
        file.commit()
    finally:
        file.discard()
    return count


def write_warc(db: Database, selection: Selection, stream: IO[bytes], name: str) -> Iterator[None]:
    """Yields after each response."""
    writer = WARCWriter(stream, gzip=name.lower().endswith(".gz"), warc_version="1.1")
    about = {"software": f"marshal-crawl/{VERSION}", "format": "WARC File Format 1.1"}
    writer.write_record(writer.create_warcinfo_record(name, about))
    written: set[int] = set()
    for asked, answer in read_answers(db, selection):
        for each in [answer] if asked == answer.url else [_redirect(asked, answer), answer]:
            # A redirect's target or an image may be a page as well.
            if (
                identity := hash((each.url, each.body and each.body.hash("sha256")))
            ) not in written:
                written.add(identity)
                with SpooledTemporaryFile(PART_BYTES) as payload:
                    fields = {} if each is answer else _MADE_UP
                    writer.write_record(_record(writer, each, payload, fields))
                yield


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
