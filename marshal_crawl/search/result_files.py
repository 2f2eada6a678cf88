"""Reading the records of a result file."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any

import orjson
from lxml import etree

from marshal_crawl.errors import BadInput
from marshal_crawl.model.urls import WEB_SCHEMES, without_userinfo
from marshal_crawl.store.uploads import Uploaded

_KEY_CHARACTERS, _VERSION_DIGITS = 500, 15


def read_result_file(stream: IO[bytes], theme: str, names: set[str]) -> Iterator[Uploaded]:
    """One record at a time, however large the file. The fields' names are added to `names`."""
    parts = etree.iterparse(
        stream,
        tag=("extraction", "item"),
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,
    )
    head = None
    try:
        for _, element in parts:
            parent = element.getparent()
            # A field may be named `item` too.
            if parent is not None and parent.getparent() is not None and _is_item(element, parent):
                head = head or _read_head(element.getroottree(), theme)
                yield _read_item(element, *head, names)
                # The parser may still be working behind this element, so only earlier ones go.
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    _require_item(parent[0])
                    del parent[0]
    except etree.XMLSyntaxError as error:
        raise BadInput(f"It is not well-formed XML: {error.msg}.") from None
    if head is None:
        _read_head(parts.root.getroottree(), theme)
    _refuse_strays(parts.root)


def _refuse_strays(root: Any) -> None:
    """A record that was passed over would be confirmed and lost."""
    for part in root.iterchildren("*"):
        if part.tag == "records":
            for element in part:
                _require_item(element)
        elif (stray := next(part.iter("{*}item"), None)) is not None:
            raise BadInput(f"Line {stray.sourceline}: an item belongs in extraction/records.")


def _require_item(element: Any) -> None:
    if element.tag != "item":
        raise BadInput(f"Line {element.sourceline}: records holds item elements, and no others.")


def _is_item(element: Any, parent: Any) -> bool:
    is_in_records = parent.tag == "records" and parent.getparent().getparent() is None
    return bool(element.tag == "item" and is_in_records)


def _read_head(tree: Any, theme: str) -> tuple[int, str]:
    """When the page was fetched, and its URL."""
    root = tree.getroot()
    if tree.docinfo.doctype or root.tag != "extraction":
        raise BadInput(
            "A result file has the root element extraction, no namespace and no DOCTYPE."
        )
    head = {child.tag: (child.text or "").strip() for child in root}
    if head.get("theme") != theme:
        raise BadInput(f"Its theme is {head.get('theme', '')[:100]!r}, not {theme!r}.")
    url = head.get("realpath") or head.get("fullpath", "")
    # A hit's URL becomes a link, and `javascript:` must not.
    if not url.lower().startswith(WEB_SCHEMES):
        raise BadInput("It needs an http or https URL as realpath or fullpath, before its records.")
    fetched_at = 0
    with suppress(ValueError, OverflowError):
        fetched_at = int(datetime.fromisoformat(head.get("createdate", "")).timestamp() * 1000)
    return fetched_at, without_userinfo(url)


def _read_item(item: Any, fetched_at: int, url: str, names: set[str]) -> Uploaded:
    key, version = item.get("key", ""), item.get("version", "")
    if not 0 < len(key) <= _KEY_CHARACTERS:
        raise BadInput(f"Line {item.sourceline}: an item needs a key of 1 to 500 characters.")
    if not version.isdecimal() or len(version) > _VERSION_DIGITS:
        raise BadInput(f"Line {item.sourceline}: an item needs a whole number as its version.")
    fields: dict[str, Any] = {}
    for field in item:
        if not isinstance(name := field.tag, str) or name in fields:
            advice = "Put several values in value elements inside it."
            raise BadInput(f"Line {field.sourceline}: a field has one element. {advice}")
        fields[name] = _value(field)
    names.update(fields)
    gone = item.get("gone", "false").lower() not in ("false", "0")
    return Uploaded(key, int(version), fetched_at, int(gone), url, orjson.dumps(fields).decode())


def _value(element: Any) -> Any:
    if not len(element):
        # An attachment is known by its URL.
        return element.get("url") or element.text
    if all(child.tag == "value" for child in element):
        return [child.get("url") or "".join(child.itertext()) for child in element]
    return " ".join(element.itertext())
