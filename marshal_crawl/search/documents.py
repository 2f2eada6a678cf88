"""Define how a record or a page lies in the index.

A schema is fixed, and themes are not. So a document's first field goes into the first slot, and so
on, and its layout says which name each slot has. Indexing each value twice, for plain words and
under its name, would take much longer; only fields beyond the last slot are.
"""

from binascii import b2a_base64
from functools import lru_cache
from typing import Any

import orjson
from tantivy import Document, SchemaBuilder

from marshal_crawl.model.site import site_name
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import URL_COLUMN
from marshal_crawl.search.words import field_key, folded

TOKENIZER = "words"
# Shelves that no theme can be named like.
PAGES, PRIVATE_PAGES = "/pages", "/private pages"
TITLE, CONTENT = "Title", "Content"
BUILT_IN_FIELDS = (TITLE, CONTENT, URL_COLUMN)
SLOTS = tuple(f"slot{number}" for number in range(16))
OVERFLOW = "overflow"
# The text that a site's pages share, which is searched only when nothing else is found.
TEMPLATE = "template"

_builder = SchemaBuilder().add_integer_field("id", indexed=True)
for _name in ("shelf", "layout"):
    _builder.add_text_field(_name, tokenizer_name="raw", index_option="basic")
for _name in (*SLOTS, OVERFLOW, TEMPLATE, "url"):
    _builder.add_text_field(_name, tokenizer_name=TOKENIZER)
_builder.add_json_field("named", tokenizer_name=TOKENIZER)
_builder.add_bytes_field("stored", stored=True)
SCHEMA = _builder.build()


def site_label(url: str, account: str | None) -> str:
    """Return the second shelf of a page, which it has in common with its template's other pages."""
    return f"/site {site_name(url)} {account or ''}"


def document(identity: int, shelf: str, url: str, fields: str, account: str = "") -> str:
    """Make a document as JSON, which tantivy takes faster than a `Document`.

    `shelf` is a theme, or one of the two for pages. `fields` is a JSON object.
    """
    values = orjson.loads(fields)
    made: dict[str, object] = {
        "id": identity,
        "shelf": [shelf, site_label(url, account)] if shelf in (PAGES, PRIVATE_PAGES) else shelf,
        "layout": _layout(*values),
        "url": folded(url),
        "stored": _to_store(shelf, url, fields, account),
    }
    for slot, value in zip(SLOTS, values.values(), strict=False):
        made[slot] = value if type(value) is str and value.isascii() else _text(value)
    if len(values) > len(SLOTS):
        overflow: list[str] = []
        named: dict[str, list[str]] = {}
        for name in list(values)[len(SLOTS) :]:
            overflow.append(text := _text(values[name]))
            # The space keeps tantivy from taking the text for a date.
            named.setdefault(field_key(name), []).append(" " + text)
        made |= {OVERFLOW: overflow, "named": named}
    return orjson.dumps(made).decode()


def template_document(
    identity: int, shelf: str, url: str, title: str | None, text: str, account: str
) -> str:
    """Return a site's template as a document, whose hit is the page with this URL and title."""
    stored = _to_store(shelf, url, orjson.dumps({TITLE: title, CONTENT: text}).decode(), account)
    made = {"id": identity, "shelf": shelf, TEMPLATE: folded(text), "stored": stored}
    return orjson.dumps(made).decode()


def _to_store(*parts: str) -> str:
    return b2a_base64("\0".join(parts).encode(), newline=False).decode()


@lru_cache(maxsize=1024)
def _layout(*names: str) -> str:
    """Assign fields to slots.

    With one name more than there are slots, if the document overflows.
    """
    return " ".join(map(field_key, names[: len(SLOTS) + 1]))


def stored(found: Document) -> tuple[str, str, Row, str | None]:
    """Return the shelf, URL and fields, and the account that fetched a page."""
    shelf, url, text, account = found["stored"][0].decode().split("\0", 3)
    fields = orjson.loads(text)
    if '"digest"' in text:
        fields = {name: _without_files(value) for name, value in fields.items()}
    return shelf, url, fields, account or None


def plain_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(map(plain_text, value))
    return "" if value is None else str(value)


def _text(value: Any) -> str:
    return folded(value if isinstance(value, str) else plain_text(_without_files(value)))


def _without_files(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_files(each) for each in value]
    return value["url"] if isinstance(value, dict) else value
