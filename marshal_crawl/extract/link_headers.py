"""What an answer's headers say about its links."""

import re
from html import escape
from string import punctuation
from urllib.parse import quote

import frostwork

from marshal_crawl.extract.links import Base
from marshal_crawl.model.answer import Answer

_SESSION_COOKIE = re.compile(r"jsessionid=[^\s;]{8,}", re.IGNORECASE)


def with_refresh(links: list[str], answer: Answer) -> list[str]:
    """A Refresh header leads on as the meta element does."""
    value = answer.header("refresh")
    if value is None or not answer.is_success:
        return links
    content = escape(quote(value, safe=punctuation + " \t", encoding="latin-1"))
    element = f'<meta http-equiv="refresh" content="{content}">'.encode()
    refresh = frostwork.navigation(element, answer.url).meta_refresh
    if refresh is None or refresh.url == answer.url:
        return links
    return list(dict.fromkeys([*Base(answer.url).targets([refresh.url]), *links]))


def without_session(links: list[str], answer: Answer) -> list[str]:
    """Java servers put a new session's id into every link, in case its cookie is refused.

    Kept, it would give those pages a second row, under a URL that is new in every run.
    """
    if answer.header("set-cookie") is None:
        return links
    for name, value in answer.headers:
        if name.lower() == "set-cookie" and (cookie := _SESSION_COOKIE.match(value)):
            parameter = re.compile(f";{re.escape(cookie[0])}", re.IGNORECASE)
            links = list(dict.fromkeys(parameter.sub("", link) for link in links))
    return links
