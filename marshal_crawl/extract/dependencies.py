"""Find what a browser loads for a page besides the URLs in its image, link and script tables."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import frostwork

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.links import Base

_SOURCES = (
    frostwork.Page()
    .field_all("sets", "img::attr(srcset), source::attr(srcset), link::attr(imagesrcset)")
    .field_all(
        "urls",
        "source::attr(src), video::attr(src), video::attr(poster), audio::attr(src), "
        "track::attr(src), embed::attr(src), object::attr(data), input::attr(src), "
        "image::attr(href), use::attr(href), body::attr(background), table::attr(background), "
        "td::attr(background)",
    )
    .field_all("attributes", "[style]::attr(style)")
    .field_all("styles", "style::text")
    .field_all("sheets", "link[rel*=tylesheet]::attr(href), link[rel*=TYLESHEET]::attr(href)")
)
# A candidate's URL may hold commas, but neither starts nor ends with one.
_CANDIDATE = re.compile(r"([^\s,]\S*)(?:(?<=,)|[^,]*)")
_STRING = r""" "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? """
_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    | (?P<opening>@import\b | image-set\( | type\( | @namespace\b) | (?P<end>[;{{}}])
    | url\(\s*+(?P<url>{_STRING} | (?:[^)\s\\]|\\[0-9a-f]{{1,6}}\s?|\\.)*+)
    | (?P<string>{_STRING})""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.DOTALL)


class Dependencies(NamedTuple):
    files: list[str]
    # These have dependencies of their own.
    sheets: list[str]


def of_page(html: Html) -> Dependencies:
    found = _SOURCES.extract(html.utf8, "utf-8")
    sets = [url.rstrip(",") for each in found.get_all("sets") for url in _CANDIDATE.findall(each)]
    inline = _of_css([*found.get_all("attributes"), *found.get_all("styles")], html.base)
    return Dependencies(
        _targets(html.base, [*sets, *found.get_all("urls")]) + inline.files,
        _targets(html.base, found.get_all("sheets")) + inline.sheets,
    )


def of_sheet(css: str, url: str) -> Dependencies:
    return _of_css([css], Base(url))


def _of_css(texts: Iterable[str], base: Base) -> Dependencies:
    found = [each for text in texts for each in _references(text)]
    return Dependencies(
        _targets(base, [url for url, is_import in found if not is_import]),
        _targets(base, [url for url, is_import in found if is_import]),
    )


def _references(css: str) -> Iterator[tuple[str, bool]]:
    """Yield each URL, and whether it is imported."""
    within, is_type = "", False
    for token in _TOKEN.finditer(css):
        opening = (token["opening"] or "").lower()
        if opening == "type(":
            is_type = True
        elif opening or token["end"]:
            within, is_type = opening, False
        elif token["string"] and is_type:
            is_type = False
        elif (written := token["url"] or (within and token["string"])) and within != "@namespace":
            text = written[1:-1] if written[0] in "\"'" else written
            yield _ESCAPE.sub(_unescape, text), within == "@import"


def _unescape(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[2] or ""
    code = int(match[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"


def _targets(base: Base, hrefs: Iterable[str]) -> list[str]:
    # An empty URL or a bare fragment means the document itself.
    return base.targets(href for href in hrefs if href.strip()[:1] not in ("", "#"))
