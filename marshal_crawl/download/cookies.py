"""Keep cookies, and choose those of a request, by RFC 6265.

Where browsers are more lenient than the RFC, so is this. Text is the wire's bytes as Latin-1.
"""

import re
import time
from calendar import timegm
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from marshal_crawl.download.addresses import literal_address
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import origin_of, origin_text, without_query

# The domain, with a leading dot if subdomains get the cookie too; the path; and the name.
CookieKey = tuple[str, str, str]

# As in browsers, so that no server can make every later request too large.
_LARGEST_COOKIE, _MOST_PER_DOMAIN = 4096, 180
_LONGEST_SECONDS = 400 * 24 * 3600
_SEALED_LENGTH = 32
_BLANK = " \t"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_DATE_TOKEN = re.compile(r"[0-9a-z:]+")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


@dataclass(frozen=True, slots=True, repr=False)
class Cookie:
    name: str
    value: str
    domain: str
    path: str
    for_subdomains: bool = False
    secure: bool = False
    expires: float | None = None
    http_only: bool = False
    same_site: str = ""
    # Whether Domain was written with one. It means nothing but to `post`.
    has_leading_dot: bool = False

    @property
    def key(self) -> CookieKey:
        return "." * self.for_subdomains + self.domain, self.path, self.name

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def fits_host(self, host: str) -> bool:
        return host == self.domain or (self.for_subdomains and host.endswith(f".{self.domain}"))

    def fits(self, url: str) -> bool:
        origin, path = origin_of(url), _path_of(url)
        is_below = path == self.path or path.startswith(self.path.removesuffix("/") + "/")
        is_local = origin.host in ("localhost", "127.0.0.1", "[::1]")
        is_safe = origin.secure or is_local or not self.secure
        return is_below and is_safe and self.fits_host(origin.host) and not self.is_expired


class Cookies:
    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        # The oldest first.
        self._cookies = {cookie.key: cookie for cookie in cookies}

    def __iter__(self) -> Iterator[Cookie]:
        return iter(self._cookies.values())

    def __len__(self) -> int:
        return len(self._cookies)

    def header_for(self, url: str) -> str | None:
        if not self._cookies:
            return None
        fitting = sorted((each for each in self if each.fits(url)), key=lambda c: -len(c.path))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in fitting) or None

    def differs_from(self, other: "Cookies") -> bool:
        """Compare but for long values, which are sessions that servers seal anew for each page."""

        def settings(jar: Cookies) -> dict[CookieKey, str | None]:
            return {c.key: c.value if len(c.value) < _SEALED_LENGTH else None for c in jar}

        return settings(self) != settings(other)

    def add(self, cookie: Cookie) -> None:
        if cookie.is_expired:
            self.remove(cookie.key)
            return
        self._cookies[cookie.key] = cookie
        if len(self._cookies) > _MOST_PER_DOMAIN:
            for oldest in [c for c in self if c.domain == cookie.domain][:-_MOST_PER_DOMAIN]:
                self.remove(oldest.key)

    def remove(self, key: CookieKey) -> None:
        self._cookies.pop(key, None)

    def replace(self, cookies: Iterable[Cookie]) -> None:
        self._cookies = {cookie.key: cookie for cookie in cookies}

    def take_from(self, answer: FetchResult) -> None:
        for name, text in answer.headers:
            if name.lower() == "set-cookie" and (cookie := _read_cookie(text, answer.url)):
                self.add(cookie)


def _read_cookie(text: str, url: str) -> Cookie | None:
    pair, *parts = text.split(";")
    name, _, value = pair.partition("=") if "=" in pair else ("", "", pair)
    name, value = name.strip(_BLANK), value.strip(_BLANK)
    given: dict[str, str] = {}
    ends: dict[str, float] = {}
    for part in parts:
        key, _, setting = (each.strip(_BLANK) for each in part.partition("="))
        key = key.lower()
        if key == "max-age" and re.fullmatch(r"[+-]?[0-9]+", setting):
            ends[key] = time.time() + max(-1, min(float(setting), _LONGEST_SECONDS))
        elif key == "expires" and (moment := _read_date(setting)) is not None:
            ends[key] = moment
        elif setting or key != "domain":
            given[key] = setting.strip('"')
    host, domain = origin_of(url).host, given.get("domain", "").lower().removeprefix(".")
    if not 0 < len(name + value) <= _LARGEST_COOKIE or (domain and not _may_set(host, domain)):
        return None
    path = given.get("path", "")
    return Cookie(
        name,
        value,
        domain or host,
        path if path.startswith("/") else _path_of(url).rpartition("/")[0] or "/",
        for_subdomains="." in domain and not literal_address(domain),
        secure="secure" in given,
        expires=ends.get("max-age", ends.get("expires")),
        http_only="httponly" in given,
        same_site=given.get("samesite", "").title(),
        has_leading_dot=given.get("domain", "").startswith("."),
    )


@lru_cache(maxsize=256)
def _may_set(host: str, domain: str) -> bool:
    if host in (domain, f"www.{domain}") and "." in domain:
        return True
    if host == domain or not host.endswith(f".{domain}") or literal_address(host):
        return host == domain
    from tldextract import TLDExtract  # slow to import, and seldom needed

    suffixes = TLDExtract(None, suffix_list_urls=(), include_psl_private_domains=True)
    return "." in domain and bool(suffixes(domain).domain)


def _read_date(text: str) -> int | None:
    """Read a date by the RFC's own algorithm, which takes its parts in any order."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, day = int(found["year"][0]), int(found["day"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, found["time"].groups())
    if year < 1601 or not 1 <= day <= 31 or hour > 23 or max(minute, second) > 59:
        return None
    return timegm((year, _MONTHS.index(found["month"][0]) + 1, day, hour, minute, second))


def _path_of(url: str) -> str:
    return without_query(url)[len(origin_text(url)) :]
