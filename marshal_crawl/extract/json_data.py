"""Find the JSON that a page holds: as its whole body, as JSON-LD, or inside an element."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborNode

_STARTS_AS_JSON = re.compile(rb"\s*[\[{]")
# Where the data starts in a script such as `window.state = {...};`.
_DATA_START = re.compile(r"""\{\s*"|\[\s*[\[{]""")
_ENTITY = re.compile(r"&#?\w+;")
# JSON can escape these, but no store or file can hold them.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Pages put raw line breaks into their strings.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


@dataclass(frozen=True, slots=True)
class Json:
    """A JSON value that a selector matched."""

    value: Any

    @property
    def text(self) -> str:
        """Return a string as it is, and any other value as JSON."""
        value = self.value
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return _UNSTORABLE.sub("\ufffd", text)


def json_body(utf8: bytes) -> Any:
    """Return the object or array that a body is, or None."""
    if not _STARTS_AS_JSON.match(utf8):
        return None
    try:
        return _DECODER.decode(utf8.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def embedded_json(text: str) -> Any:
    """Return the object or array in a script or an attribute, or None."""
    text = text.strip()
    for start in (0, *(found.start() for found in [_DATA_START.search(text)] if found)):
        try:
            value = _DECODER.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict | list):
            return value
    return None


def linked_data(element: LexborNode) -> list[dict[str, Any]]:
    """Return the JSON-LD objects in an element, with lists and `@graph` opened."""
    objects = []
    for script in element.css('script[type="application/ld+json" i]'):
        data = embedded_json(_ENTITY.sub(_unescaped, script.text()))
        for top in _objects(data):
            objects += [top, *_objects(top.get("@graph"))]
    return objects


def _objects(data: Any) -> list[dict[str, Any]]:
    return [each for each in (data if isinstance(data, list) else [data]) if isinstance(each, dict)]


def _unescaped(entity: re.Match[str]) -> str:
    """Undo an entity inside JSON. Templates escape JSON-LD's strings as if they were HTML."""
    return json.dumps(html.unescape(entity[0]))[1:-1]
