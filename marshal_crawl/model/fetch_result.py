"""Describe what came of asking for a URL."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

from marshal_crawl.model.body import Body
from marshal_crawl.model.times import now_ms, parse_http_date
from marshal_crawl.model.urls import resolve

Header = tuple[str, str]

GONE_STATUSES = (404, 410)
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_CONDITIONS = {"If-None-Match": "etag", "If-Modified-Since": "last-modified"}
_QUOTED = re.compile(r'"[^"]*"')
_MEDIA_TYPE = re.compile(r"(?:^|,)\s*([^\s/,;(=]+/[^\s,;(]+)")
_CHARSET = re.compile(r"""(?:^|[;,\s])charset\s*=\s*["']?([^\s;"',]+)""", re.IGNORECASE)


class Problem(Enum):
    NO_ANSWER = auto()  # for a reason that may pass
    REFUSED = auto()  # by us, for good: a certificate, a private address, a scheme
    LIMIT = auto()
    ROBOTS = auto()
    NOT_FOLLOWED = auto()  # a redirect that we may not take
    LONG_WAIT = auto()  # the server demands a wait past the limit


class Outline(NamedTuple):
    """What was read from a stored page, so that it need not be parsed again after a 304."""

    title: str | None
    links: list[str]
    canonical: str | None
    text: Body
    # The links as the store has them.
    stored_links: Body | None


@dataclass(slots=True, repr=False)
class FetchResult:
    """An answer, or the lack of one.

    `url` is the last one asked for. Header text is the wire's bytes, read as Latin-1.
    """

    url: str
    status: int | None = None
    reason: str | None = None
    protocol: str | None = None
    headers: list[Header] = field(default_factory=list)
    body: Body | None = None
    load_time: int | None = None
    fetched_at: int = field(default_factory=now_ms)
    problem: Problem | None = None
    error: str | None = None
    # The stored response that a 304 has vouched for, if that is what this is.
    stored_as: int | None = None
    outline: Outline | None = None
    # How often the session had signed in when this was asked for.
    sign_ins: int = 0
    # The first URL and the cookie-setting answers of the redirects that led here.
    came_by: "tuple[str, list[FetchResult]] | None" = None
    # The answers that sent the request on to `url`, in order and without their bodies.
    redirects: "tuple[FetchResult, ...]" = ()
    _by_name: dict[str, str] | None = field(default=None, init=False)

    def header(self, lower_case_name: str) -> str | None:
        """Return the last header of this name."""
        if self._by_name is None:
            self._by_name = {name.lower(): value for name, value in self.headers}
        return self._by_name.get(lower_case_name)

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_good(self) -> bool:
        """Tell whether this may displace an earlier answer as the latest."""
        if self.status is None or self.body is None:
            return False
        return self.status < 500 and self.status not in (408, 429)

    @property
    def is_host_failure(self) -> bool:
        return self.problem is Problem.NO_ANSWER or self.status in (408, 429, 502, 503, 504)

    @property
    def is_redirect(self) -> bool:
        return self.status in _REDIRECTS and self.header("location") is not None

    @property
    def cause(self) -> str:
        """Say why this is not the answer that was wanted."""
        return self.error or f"It answered {self.status} {self.reason or ''}".rstrip()

    @property
    def conditions(self) -> dict[str, str]:
        """Return the headers that ask whether this answer is still the present one."""
        values = {name: self.header(validator) for name, validator in _CONDITIONS.items()}
        if modified := parse_http_date(self.header("last-modified") or ""):
            # A date that was not yet past would vouch for later edits too.
            sent = parse_http_date(self.header("date") or "") or self.fetched_at
            if modified >= sent:
                del values["If-Modified-Since"]
        return {name: value for name, value in values.items() if value and value.isprintable()}

    @property
    def media_type(self) -> str:
        return _media_type(self.header("content-type") or "")

    @property
    def charset(self) -> str | None:
        match = _CHARSET.search(self.header("content-type") or "")
        return match[1] if match else None

    @property
    def content_length(self) -> int:
        text = self.header("content-length") or ""
        return int(text) if text.isdecimal() and len(text) < 19 else -1

    @property
    def response_url(self) -> str:
        return self.header_url("content-location") or self.url

    @property
    def hops(self) -> list[dict[str, object]] | None:
        """Return the value of the column Redirects."""
        return [{"status": each.status, "url": each.url} for each in self.redirects] or None

    def header_url(self, name: str) -> str | None:
        """Return the URL that a header names, without its fragment."""
        value = self.header(name)
        if value is None:
            return None
        url = resolve(self.url, quote(value, safe=punctuation + " ", encoding="latin-1"))
        return url and url.partition("#")[0]


@lru_cache(maxsize=256)
def _media_type(content_type: str) -> str:
    """Read a type as a browser does: of a list the last, and nothing if it is no type at all."""
    types: list[str] = _MEDIA_TYPE.findall(_QUOTED.sub("", content_type))
    return types[-1].lower() if types else ""


def without_challenge(answer: FetchResult) -> FetchResult:
    """Return no answer in place of one that a firewall or a proxy gave instead of the site."""
    if answer.header("cf-mitigated") == "challenge" or answer.header("x-amzn-waf-action"):
        blocker = "A firewall answered with a challenge"
    elif answer.status == 407:
        blocker = "A proxy asked for a password"
    else:
        return answer
    return failure(answer.url, Problem.NO_ANSWER, f"{blocker} (status {answer.status})")


def failure(url: str, problem: Problem, error: str) -> FetchResult:
    return FetchResult(url, problem=problem, error=error)
