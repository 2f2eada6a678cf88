"""Where an anchor ends and what it says, also in markup that leaves tags open."""

import re

import frostwork

from marshal_crawl.extract.text import fold_space

READABLE_TEXT = ":not(script):not(style)::text"

# Every construct also ends at the end of the text, so that no match is tried and given up.
_REST_OF_TAG = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = re.compile(
    rf"""<!--(?:-?>|.*?(?:--!?>|\Z))
    |<(?P<opaque>script|style|textarea|title|xmp)(?=[\s/>]).*?(?:</(?P=opaque)|\Z)
    |<(?P<name>/?[a-z][^\s/>]*+){_REST_OF_TAG}""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_BLOCK = re.compile(
    r"""<(?=/?(?:address|article|aside|blockquote|br|center|d[dlt]|div|figcaption|figure|footer
    |h[1-6r]|header|li|ol|p|pre|section|t[dhr]|table|ul)[\s/>])""",
    re.IGNORECASE | re.VERBOSE,
)


def anchor_end(page: str, start: int, parser_end: int) -> int:
    """The parser ends an anchor early at a table, and late if an element in it is left open.

    A browser ends it at its end tag or at the next anchor, whichever comes first.
    """
    for tag in _MARKUP.finditer(page, start):
        name = (tag["name"] or "").lower()
        if name == "/a":
            return tag.end()
        if name == "a" and tag.start() > start:
            return min(tag.start(), parser_end)
    return parser_end


def has_blocks(raw: str) -> bool:
    return _BLOCK.search(raw) is not None


def inner_text(raw: str) -> str:
    """Lines and blocks are apart on the screen, so a space keeps their words apart."""
    return fold_space("".join(frostwork.extract(_BLOCK.sub(" <", raw), [READABLE_TEXT])[0]))
