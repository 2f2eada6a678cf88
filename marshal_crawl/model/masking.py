"""Keeping the secrets in a response's headers out of the store."""

import re

from marshal_crawl.model.answer import Header
from marshal_crawl.model.urls import without_userinfo

MASK = "***"
_COOKIE_VALUE = re.compile(r"^([^=;]*=)?[^;]*")
_COOKIE_HEADERS = ("set-cookie", "set-cookie2")
_URL_HEADERS = ("location", "content-location")


def masked_headers(headers: list[Header], has_credentials: bool) -> list[Header]:
    def masked(name: str, value: str) -> str:
        if name in _URL_HEADERS:
            return without_userinfo(value)
        if has_credentials and name in _COOKIE_HEADERS:
            return _COOKIE_VALUE.sub(rf"\1{MASK}", value)
        return value

    return [
        (name, masked(name.lower(), value) if has_credentials or "@" in value else value)
        for name, value in headers
    ]
