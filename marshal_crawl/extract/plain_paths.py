"""Turn plain XPath into CSS, which spares a page the building of its second tree."""

import re
from typing import NamedTuple

_NAME = r"[a-z][a-z0-9-]*"
_VALUE = r"""(?:'[\w :/.-]+'|"[\w :/.-]+")"""
_TEST = re.compile(
    rf"\[(?:@({_NAME})(?: ?= ?({_VALUE}))?|(contains|starts-with)\(@({_NAME}), ?({_VALUE})\))\]"
)
_STEP = re.compile(rf"(?P<slashes>//?)(?P<tag>{_NAME}(?![\w(-])|\*)(?P<tests>(?:{_TEST.pattern})*)")
_ENDING = re.compile(rf"(?:/@(?P<attribute>{_NAME})|/(?P<text>text\(\)))?")
_OPERATORS = {"contains": "*=", "starts-with": "^="}


class PlainPath(NamedTuple):
    css: str
    # Whether it searches below the context, not the whole page.
    is_relative: bool
    attribute: str | None
    wants_text: bool


def plain_path(xpath: str) -> PlainPath | None:
    is_relative = xpath.startswith(".")
    position, parts = int(is_relative), []
    while step := _STEP.match(xpath, position):
        tests = "".join(map(_attribute_selector, _TEST.finditer(step["tests"])))
        parts.append((" " if step["slashes"] == "//" else " > ") + step["tag"] + tests)
        position = step.end()
    ending = _ENDING.fullmatch(xpath, position)
    # CSS would look for the earlier steps of a relative path above the context too.
    if not ending or not parts or parts[0].startswith(" >") or (is_relative and len(parts) > 1):
        return None
    return PlainPath("".join(parts)[1:], is_relative, ending["attribute"], bool(ending["text"]))


def _attribute_selector(test: re.Match[str]) -> str:
    # The flag `s` compares letter case for every attribute, as XPath does.
    if test[3]:
        return f"[{test[4]}{_OPERATORS[test[3]]}{test[5]} s]"
    return f"[{test[1]}={test[2]} s]" if test[2] else f"[{test[1]}]"
