"""Describe one request, and read its raw answer, whichever transport carries it."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import KB, limit_exceeded, limits

if TYPE_CHECKING:
    from marshal_crawl.download.address_guard import AddressGuard
    from marshal_crawl.model.url_secrets import UrlSecrets

# As loose as browsers are. IIS can put a substatus after the code, as in 404.1.
STATUS_LINE = re.compile(r"HTTP/(\S+)[ \t]+(\d{3})(?:\.\d+)?(?!\S)(.*)", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class BrowserRequest:
    url: str
    method: str
    headers: dict[str, str]
    body: bytes | None
    # A page or a frame; a page alone waits for the host's delay.
    is_document: bool
    is_page: bool
    may_linger: bool
    # Whether the user has asked for clicks or scrolling, which may well send a form.
    may_turn_page: bool = False


@dataclass(slots=True, repr=False)
class Exchange:
    url: str
    headers: list[bytes]
    # The addresses that passed the guard. Empty behind a proxy, which resolves names itself.
    addresses: tuple[str, ...]
    proxy: str
    # The longest silence.
    timeout: float
    max_bytes: int
    # A body makes the request a POST.
    body: bytes | None = None
    # For a browser's requests, which may be neither GET nor POST.
    method: str | None = None
    # Lets certificates that the server omits be fetched.
    guard: "AddressGuard | None" = None
    # Those that are taken out of the answer, and whether the request may have them.
    secrets: "UrlSecrets | None" = None
    is_trusted: bool = False
    # The server's verified issuers, where it omits some, in place of all trusted roots.
    issuers: bytes = b""

    @property
    def timeout_ms(self) -> int:
        return math.ceil(self.timeout * 1000)

    def answer(self, head: list[bytes], body: Body | None, seconds: float) -> FetchResult:
        """Build the answer from all header lines received. A body of None was too large."""
        answer = FetchResult(self.url, body=body, load_time=round(seconds * 1000))
        block = b"".join(head)
        if len(block) > limits().header_bytes:
            return self.headers_too_large()
        _read_head(block.decode("latin-1"), answer)
        if answer.status is None:
            return self.not_http()
        if body is None:
            self.refuse_body(answer)
        return answer

    def refuse_body(self, answer: FetchResult) -> None:
        answer.body, answer.problem = None, Problem.LIMIT
        answer.error = f"The body is larger than max_page_size ({self.max_bytes // KB:,} KB)"

    def not_http(self) -> FetchResult:
        return failure(self.url, Problem.NO_ANSWER, "The server's answer is not HTTP")

    def headers_too_large(self) -> FetchResult:
        return failure(
            self.url, Problem.LIMIT, limit_exceeded("header_bytes", "The headers are too large")
        )

    def timed_out(self) -> FetchResult:
        return failure(self.url, Problem.NO_ANSWER, f"{TIMED_OUT} after {self.timeout:g} s")


TIMED_OUT = "Timed out"


def _read_head(text: str, answer: FetchResult) -> None:
    # A proxy's answer to CONNECT and 1xx answers come before the real one, and trailers after it.
    blocks = text.replace("\r\n", "\n").split("\n\n")
    block = next((each for each in reversed(blocks) if each[:5].upper() == "HTTP/"), "")
    status_line, *lines = block.rstrip("\n").split("\n")
    if match := STATUS_LINE.match(status_line.strip()):
        answer.protocol, answer.status, answer.reason = match[1], int(match[2]), match[3].lstrip()
    for line in lines:
        name, _, value = line.partition(":")
        answer.headers.append((name.rstrip(" \t"), value.strip(" \t")))
