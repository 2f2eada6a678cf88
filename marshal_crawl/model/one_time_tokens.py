"""Recognise the one-time tokens with which a site guards its actions against forgery.

A site needs no such token to show a page, so a URL that has one acts, whatever its words. A token
gives itself away by its parameter's name, or by being random where no identifier is called for.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import parse_qsl

from marshal_crawl.model.urls import origin_text, without_query

_TOKEN_NAME = re.compile(r"nonce|[cx]srf|token|(?:sess|form)_?key", re.IGNORECASE)
_POSITION_NAME = re.compile(
    r"page|next|prev|cursor|continu|marker|offset|after|before|since|start|limit|size|^p$",
    re.IGNORECASE,
)
_IDENTIFIER_NAME = re.compile(
    r"(?:ids?|sha|commit|rev|revision|ref|branch|tag|slug|name|title|path|file|sku|number|query"
    r"|search|version|(?<![a-z])(?:[qsv]|ver|from|to))\W*$|^utm_",
    re.IGNORECASE,
)
_VERB_NAME = re.compile(r"action|act|do|op|cmd|task", re.IGNORECASE)
_ALPHABET = re.compile(r"[\w+=.~:-][\w+/=.~: -]{7,}", re.ASCII)
_HEXADECIMAL = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]+", re.IGNORECASE)
# A UUID, and JSON in Base64, which is how cursors are made.
_IDENTIFIER = re.compile(r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})|eyJ[^.]*")
_CHANGE_OF_CLASS = re.compile(r"(?=\d[a-zA-Z]|[a-zA-Z]\d|[a-z][A-Z]|[A-Z]{2}[a-z])")
_NUMBERED = re.compile(r"/\d+(?:/|$)")
# Such a token only lets a file be read.
_SIGNED_DOWNLOAD = re.compile(
    r"^[^?]*\.(?:zip|gz|tgz|csv|txt|(?:doc|xls|ppt)x?|od[pst]|epub|mp[34]|webm)\?"
    r"|[?&](?:x-\w+-)?(?:expires|expiry|exp)=",
    re.IGNORECASE,
)
_SHORTEST = 6


def is_named_token(name: str, value: str) -> bool:
    is_ours = value.startswith("${")  # the start URL's own key
    is_token = _TOKEN_NAME.search(name) and not (_POSITION_NAME.search(name) or name.endswith("id"))
    return bool(is_token) and len(value) >= _SHORTEST and not is_ours


def may_be_token(name: str, value: str) -> bool:
    """Tell whether a value is random, under a name that does not say what else it is."""
    if not _ALPHABET.fullmatch(value) or _IDENTIFIER.fullmatch(value):
        return False
    if _IDENTIFIER_NAME.search(name) or _POSITION_NAME.search(name):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(value))
    return bool(_HEXADECIMAL.fullmatch(value)) or changes >= max(3, len(value) / 6)


def parameters(url: str) -> list[tuple[str, str]]:
    """Return the parameters that could be tokens of an action."""
    if "?" not in url or _SIGNED_DOWNLOAD.search(url):
        return []
    return parse_qsl(url.partition("?")[2].replace(";", "&"))


def has_token(url: str) -> bool:
    """Judge by the URL alone. A random value is a token if something else names what to act on."""
    pairs = parameters(url)
    if any(is_named_token(*pair) for pair in pairs):
        return True
    others = [pair for pair in pairs if not may_be_token(*pair)]
    if len(others) == len(pairs):
        return False
    return bool(_NUMBERED.search(without_query(url), len(origin_text(url)))) or any(
        _VERB_NAME.fullmatch(name) or (value.isdecimal() and not _POSITION_NAME.search(name))
        for name, value in others
    )


def unexplained_values(page_url: str, links: Iterable[str]) -> dict[str, set[str]]:
    """Return the random values in a page's links that name no page, each with its links.

    A parameter names pages if the page's own URL has it, or if it alone tells two links apart.
    """
    naming = {name for name, _ in parameters(page_url)}
    siblings: dict[tuple[object, ...], str] = {}
    found = defaultdict[tuple[str, str], set[str]](set)
    for link in links:
        pairs = parameters(link)
        for name, value in pairs:
            if may_be_token(name, value):
                found[name, value].add(link)
                rest = (without_query(link), name, *(pair for pair in pairs if pair[0] != name))
                if siblings.setdefault(rest, value) != value:
                    naming.add(name)
    own = {value for _, value in parameters(page_url)} | set(without_query(page_url).split("/"))
    return {
        value: urls for (name, value), urls in found.items() if not (name in naming or value in own)
    }
