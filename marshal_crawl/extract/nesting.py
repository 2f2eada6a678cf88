"""Refusing a page that nests too deeply: building its tree takes the square of its depth."""

import re
from collections import Counter

from marshal_crawl.extract.fields import ExtractionError
from marshal_crawl.extract.tree import Tree
from marshal_crawl.model.limits import limits, past

_TAG = re.compile(rb"<(/?)([a-z][a-z0-9-]{0,30})", re.IGNORECASE)
_RAW_TEXT = re.compile(rb"<(script|style)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)", re.I | re.DOTALL)
# These hold nothing, or end where the next of their kind begins.
_NEVER_PILE_UP = frozenset(
    b"""a area base br col dd dt embed hr img input li link meta option p param path source td th
    tr track wbr circle ellipse line polygon polyline rect stop use""".split()
)


def bounded_tree(utf8: bytes) -> Tree:
    require_shallow(utf8)
    return Tree(utf8)


def require_shallow(utf8: bytes) -> None:
    if is_too_deep(utf8):
        raise ExtractionError(
            past("nested_elements", "The page has too many elements inside each other")
        )


def is_too_deep(utf8: bytes) -> bool:
    return _nests_deeper_than(utf8, limits().nested_elements)


def _nests_deeper_than(utf8: bytes, most: int) -> bool:
    if utf8.count(b"<") <= most:
        return False
    stack: list[bytes] = []
    is_open: Counter[bytes] = Counter()
    for tag in _TAG.finditer(_RAW_TEXT.sub(b"", utf8)):
        name = tag[2].lower()
        if name in _NEVER_PILE_UP:
            continue
        if not tag[1]:
            stack.append(name)
            is_open[name] += 1
            if len(stack) > most:
                return True
        elif is_open[name]:
            while (closed := stack.pop()) != name:
                is_open[closed] -= 1
            is_open[name] -= 1
    return False
