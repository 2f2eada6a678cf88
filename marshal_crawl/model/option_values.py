"""Read one option's value. Each reader raises ValueError with what it expected."""

import math
import os
import re
from collections.abc import Callable

import ada_url

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import fold, split_list
from marshal_crawl.model.tables import TABLES, table_named

VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*:(.*)", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING_HEADERS = {"content-length", "transfer-encoding", "connection", "upgrade"}
_PROXY_SCHEMES = ("http:", "https:", "socks4:", "socks4a:", "socks5:", "socks5h:")
LARGEST = 10**9


def expand(text: str) -> str:
    """Replace each `${NAME}` by that environment variable."""

    def read(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise BadInput(f"The environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    return VARIABLE.sub(read, text)


def mark_variables(text: str, mark: str) -> str:
    return VARIABLE.sub(mark, text)


def names_a_variable(text: str) -> bool:
    return VARIABLE.search(text) is not None


def lacks_a_variable(text: str) -> bool:
    return any(name not in os.environ for name in VARIABLE.findall(text))


def boolean(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def whole(least: int, most: int = LARGEST) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"[+-]?\d{1,18}", text) or not least <= int(text) <= most:
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(text)

    return read


def number(least: float, most: float = 10**6) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise ValueError(f"a number from {least:g} to {most:,.0f}")
        return value

    return read


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"one of {', '.join(choices)}")

    return read


def line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("one line of text")
    return text


def words(text: str) -> tuple[str, ...]:
    return tuple(split_list(text))


def some_words(text: str) -> tuple[str, ...]:
    if not split_list(text):
        raise ValueError("one or more names, with commas between them")
    return words(text)


def tables(text: str) -> tuple[str, ...]:
    names = some_words(text)
    if "all" in map(fold, names):
        return tuple(table.name for table in TABLES)
    return tuple(table_named(name, TABLES).name for name in names)


def domains(text: str) -> tuple[str, ...]:
    return tuple(sorted(_domain(each) for each in split_list(text)))


def _domain(text: str) -> str:
    name = text.split("://")[-1].rstrip("/")
    wildcard = "*." if name.startswith("*.") else ""
    name = name.removeprefix(wildcard)
    # No port is the default one of this scheme, so each is kept as typed.
    if re.search(r"[*/@?#\s]", name) or not ada_url.check_url(f"ftp://{name}"):
        raise ValueError("host names with commas between them, such as a.org,*.b.org")
    return wildcard + ada_url.URL(f"ftp://{name}").host


def header(text: str) -> tuple[str, str]:
    match = _HEADER.fullmatch(line(text))
    if not match or match[1].lower() in _FRAMING_HEADERS:
        raise ValueError("Name: value, and not a header that frames the request")
    return match[1], match[2].strip()


def proxy(text: str) -> str:
    if text.lower() in ("", "none"):
        return ""
    url = line(text) if "://" in text else f"http://{line(text)}"
    if not ada_url.check_url(url) or ada_url.URL(url).protocol not in _PROXY_SCHEMES:
        raise ValueError("an http, https or socks URL, or none")
    return url
