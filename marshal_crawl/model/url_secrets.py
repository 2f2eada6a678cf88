"""Keep the value of a `${NAME}` in the start URL out of everything but the request itself.

The URL keeps the name wherever it goes. The value is put in as a request leaves, and taken out of
the answer as it arrives, since sites repeat it in their links.
"""

import os
import re
from dataclasses import replace
from html import escape
from string import punctuation
from urllib.parse import quote, quote_plus

from marshal_crawl.model import option_values
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import origin_text

# A path has its braces escaped, and a script may escape all of it.
_VARIABLE = re.compile(r"(?:\$|%24)(?:\{|%7B)(\w+)(?:\}|%7D)", re.ASCII)
_AUTHORITY = re.compile(r"\s*(?:\w+://)?[^/?#]*")
_SECRET_NAME = re.compile("key|token|secret|pass|pwd|auth|sig|cred", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w+=.~-]{12,}")
_PARAMETER = re.compile(r"[^?&;=]+=(?=[^?&;=]*$)")
_SHORTEST_UNMISTAKABLE = 6
_KEPT_IN_URL = punctuation.translate(dict.fromkeys(b"#\"'<>"))
_KEPT_IN_VALUE = _KEPT_IN_URL.translate(dict.fromkeys(b"&+"))


def with_plain_variables(typed_url: str) -> str:
    """Expand the variables that say where the site is: of the host, and of an ordinary path."""
    authority = _AUTHORITY.match(typed_url)
    assert authority
    path, mark, query = typed_url[authority.end() :].partition("?")

    def read(variable: re.Match[str]) -> str:
        return variable[0] if _is_credential(variable[1]) else option_values.expand(variable[0])

    return (
        option_values.expand(authority[0]) + option_values.VARIABLE.sub(read, path) + mark + query
    )


def has_secrets(url: str) -> bool:
    return _VARIABLE.search(url) is not None


def home_of(start_url: str) -> str:
    """Return what a theme's clues inherit from a start URL: its site, and its secrets' names."""
    return start_url.partition("#")[0] if has_secrets(start_url) else origin_text(start_url) + "/"


class UrlSecrets:
    """Know the start URL's variables alone, so that no link can ask for another."""

    def __init__(self, start_url: str) -> None:
        self._values: dict[str, str] = {}
        self._echoes: list[tuple[re.Pattern[bytes], bytes]] = []
        for variable in _VARIABLE.finditer(start_url):
            name, before = variable[1], start_url[: variable.start()]
            value = option_values.expand(f"${{{name}}}").strip()
            parameter = _PARAMETER.search(before) if "?" in before else None
            sent = quote(os.fsencode(value), _KEPT_IN_VALUE if parameter else _KEPT_IN_URL)
            self._values[name] = sent
            # A value such as 7 or en also stands in the text for reasons of its own.
            is_unmistakable = _is_credential(name) and len(value) >= _SHORTEST_UNMISTAKABLE
            lead = before[parameter.start() - 1 :] if parameter else before[-1]
            pattern = _echo(value, sent, None if is_unmistakable else lead)
            if value:
                self._echoes.append((pattern, f"${{{name}}}".encode()))

    def revealed(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._values.get(found[1], found[0]), text)

    def hidden_in(self, answer: FetchResult, url: str, *, is_text: bool) -> FetchResult:
        body = answer.body
        if body is not None and is_text:
            body = Body(self._hide(body.read()))
        headers = [(name, self._hide_text(value, "latin-1")) for name, value in answer.headers]
        error = answer.error and self._hide_text(answer.error, "utf-8")
        return replace(answer, url=url, headers=headers, body=body, error=error)

    def _hide(self, data: bytes) -> bytes:
        for pattern, name in self._echoes:
            data = pattern.sub(name, data)
        return data

    def _hide_text(self, text: str, encoding: str) -> str:
        return self._hide(text.encode(encoding, "replace")).decode(encoding, "replace")


def _is_credential(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.fullmatch(os.environ.get(name, "")))


def _echo(value: str, sent: str, lead: str | None) -> re.Pattern[bytes]:
    """Match the value as URLs, HTML and JSON spell it; with a `lead`, only after that."""
    data = os.fsencode(value)
    escaped = {sent, quote(data), quote(data, ""), quote_plus(data)}
    spellings = {value, escape(value), value.replace("/", "\\/"), *escaped}
    spellings |= {quote(each, "") for each in escaped}
    spellings |= {re.sub("%..", lambda found: found[0].lower(), each) for each in escaped}
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    if lead is not None:
        start = "/" if lead[0] == "/" else "[?&;]"
        pattern = rf"(?<={start}{re.escape(lead[1:])})(?:{pattern})(?![\w%.+-])"
    return re.compile(os.fsencode(pattern))
