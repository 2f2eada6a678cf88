"""Handle URLs by the WHATWG rules. Past `resolve`, each is normalised, so slicing is enough."""

import hashlib
import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

import ada_url

from marshal_crawl.errors import BadInput

WEB_SCHEMES = ("http://", "https://")
_USERINFO = re.compile(r"^([a-z][a-z0-9+.-]*://|//)[^/?#]*@", re.IGNORECASE)
# A colon that starts a port, as in `example.org:8000`, does not end a scheme.
_SCHEME = re.compile(r"([a-z][a-z0-9+-]*):(?!\d+(?:[/?#]|$))(?![^/]+@)", re.IGNORECASE)
_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]")
# A short value under such a name may well be an id.
_TOKEN = re.compile(
    r"""(?: [^=]* (?:nonce|csrf|xsrf|token|sess(?:ion)?_?id|signature) | x-amz-[^=]*
        | _ | cb | nocache | cache_?bust(?:er)? | timestamp | expires ) = .{8}
    | sid = .{16} | [0-9a-f]{32} = 1$""",
    re.IGNORECASE | re.VERBOSE,
)


class Origin(NamedTuple):
    secure: bool
    host: str
    port: int
    # The host and port, with 80 and 443 counted as one.
    server: str


class TypedUrl(NamedTuple):
    url: str
    username: str
    password: str


def parse_typed(text: str) -> TypedUrl:
    """Read a URL as a person types it. Errors never quote it, since it may hold a password."""
    text = text.strip()
    if not text:
        raise BadInput("No URL was given. Start with one, such as https://example.org.")
    scheme = _SCHEME.match(text)
    if scheme and scheme[1].lower() not in ("http", "https"):
        raise BadInput(f"Only http and https URLs can be fetched, not {scheme[1].lower()}: URLs.")
    try:
        url = ada_url.URL(text if scheme else "https://" + text.removeprefix("//"))
    except ValueError:
        advice = " In a password, write # as %23, / as %2F and ? as %3F." if "@" in text else ""
        raise BadInput(f"The URL is not valid: check its host and port.{advice}") from None
    if not _HOST.fullmatch(url.hostname):
        raise BadInput("The URL is not valid: its host has a character that no host name has.")
    return TypedUrl(
        without_userinfo(url.href).partition("#")[0], unquote(url.username), unquote(url.password)
    )


def resolve(base: str, href: str) -> str | None:
    """Return where a browser would go, without any credentials; None if the URL is not valid."""
    try:
        url = ada_url.join_url(base, href)
    except ValueError:
        return None
    return without_userinfo(url) if "@" in url else url


def without_userinfo(url: str) -> str:
    return _USERINFO.sub(r"\1", url)


def origin_text(url: str) -> str:
    return url[: url.index("/", len("https://"))]


# Each layer that a request passes asks again.
@lru_cache(maxsize=1024)
def origin_of(url: str) -> Origin:
    return _parse_origin(origin_text(url))


@lru_cache(maxsize=4096)
def _parse_origin(text: str) -> Origin:
    url = ada_url.URL(text)
    secure = url.protocol == "https:"
    host, port = url.hostname, int(url.port or (443 if secure else 80))
    return Origin(secure, host, port, host if port in (80, 443) else f"{host}:{port}")


def without_query(url: str) -> str:
    return url.partition("?")[0]


def folder_of(url: str) -> str:
    path = without_query(url)
    return path[: path.rfind("/") + 1]


def keep_parameters(url: str, names: Collection[str]) -> str:
    address, sign, route = url.partition("#")
    path, _, query = address.partition("?")
    kept = [
        pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) in names
    ]
    return (f"{path}?{'&'.join(kept)}" if kept else path) + sign + route


def key_of(text: str) -> int:
    """Return a 64-bit name for a text, on which all processes agree without asking the store."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def without_tokens(url: str) -> str:
    path, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and not _TOKEN.match(pair)]
    return f"{path}?{'&'.join(kept)}" if kept else path
