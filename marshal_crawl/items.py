"""Show a page to pipelines as an item, and keep any item as JSON that gives it back."""

import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, MutableMapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import orjson
from itemadapter import ItemAdapter

from marshal_crawl.model.body import Body
from marshal_crawl.model.filenames import suggested_name
from marshal_crawl.model.page import Page
from marshal_crawl.model.tables import Row
from marshal_crawl.model.times import local_iso, parse_http_date
from marshal_crawl.store.pages.visits import Visit

_TYPE = "$type"
# How to write and read each kind of value that JSON lacks.
_VALUES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    datetime: (str, datetime.fromisoformat),
    date: (str, date.fromisoformat),
    time: (str, time.fromisoformat),
    Decimal: (str, Decimal),
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    set: (list, set),
}
_READERS = {kind.__name__: read for kind, (_, read) in _VALUES.items()}
_OPTIONS = (
    orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
)


class PageItem(dict[str, Any]):
    """A row of the Page table. What a pipeline changes in it or adds to it is stored."""

    def __repr__(self) -> str:
        # Scrapy logs each dropped item, and Content is long.
        return f"<PageItem {self.get('Url')}>"


def page_item(page: Page, visit: Visit, account: str | None) -> PageItem:
    """Return the row that the store would give for this page."""
    answer, above = page.answer, visit.parent_titles
    body, was_answered = answer.body, answer.status is not None
    modified = parse_http_date(answer.header("last-modified") or "")
    content = page.text.read() if page.text else b64encode(body.read()) if body else None
    return PageItem(
        Url=page.queued.url,
        Title=page.title,
        StatusCode=answer.status,
        StatusDescription=answer.reason,
        ResponseUrl=answer.response_url if was_answered else None,
        Method="GET",
        ProtocolVersion=answer.protocol,
        ContentType=answer.header("content-type"),
        CharacterSet=answer.charset,
        ContentEncoding=answer.header("content-encoding"),
        ContentLength=answer.content_length if was_answered else None,
        LastModified=modified and local_iso(modified),
        Server=answer.header("server"),
        LoadTime=answer.load_time,
        MD5=body and body.hash("md5").hex(),
        Error=page.error,
        Depth=visit.depth,
        ParentUrl=visit.parent_url,
        TitlePath=("" if above is None else f"{above}/") + (page.title or ""),
        TitlePathRoot=above or "",
        SuggestedName=suggested_name(answer, page.title) if was_answered else None,
        FetchedAt=local_iso(answer.fetched_at),
        Account=account,
        ContentIsBase64=body is not None and page.text is None,
        Content=None if content is None else content.decode(),
        Image=page.screenshot and page.screenshot.read(),
        Pdfa=page.pdf and page.pdf.read(),
        Canonical=page.canonical,
        Redirects=answer.hops,
    )


def keep_changes(page: Page, before: Row, after: Row) -> None:
    """Put on the page what pipelines have changed in its row. A missing key is a null."""
    after = dict.fromkeys(before) | after
    edits = {name: v for name, v in after.items() if name not in before or before[name] != v}
    # Search, changes and the views read these where they are always kept.
    for name, attribute in (("Title", "title"), ("Error", "error")):
        if isinstance(edits.get(name, False), str | None):
            setattr(page, attribute, edits.pop(name))
    for name, attribute in (("Image", "screenshot"), ("Pdfa", "pdf")):
        if name in edits:
            setattr(page, attribute, (data := edits.pop(name)) and Body(data))
    if page.text and isinstance(edits.get("Content"), str):
        page.text = Body(edits.pop("Content").encode())
    page.edits = Body(plain_json(edits)) if edits else None


def plain_json(value: object) -> bytes:
    """Return JSON for a table's values, in which any other kind of value is its text."""
    return orjson.dumps(
        value, lambda v: list(v) if isinstance(v, set) else str(v), orjson.OPT_NON_STR_KEYS
    )


def exact_json(value: object) -> bytes:
    """Return JSON from which `revived` makes the same items and values. Raises TypeError."""
    try:
        return orjson.dumps(value, _tagged, _OPTIONS)
    except orjson.JSONEncodeError as error:
        raise TypeError(str(error.__cause__ or error)) from None


def _tagged(value: Any) -> Any:
    kind = type(value)
    if kind in _VALUES:
        return {_TYPE: kind.__name__, "value": _VALUES[kind][0](value)}
    if isinstance(value, tuple):
        return list(value)
    if not ItemAdapter.is_item(value):
        raise TypeError(f"a {kind.__name__} cannot be stored")
    return {_TYPE: f"{kind.__module__}:{kind.__name__}", **ItemAdapter(value)}


def revived(value: Any) -> Any:
    """Return what `exact_json` was given. It imports nothing, and makes only items and values."""
    if isinstance(value, list):
        return [revived(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: revived(each) for name, each in value.items() if name != _TYPE}
    if (tag := value.get(_TYPE)) is None:
        return fields
    if tag in _READERS:
        return _READERS[tag](fields["value"])
    module, _, name = tag.partition(":")
    kind: Any = getattr(sys.modules.get(module), name, None)
    if not (isinstance(kind, type) and ItemAdapter.is_item_class(kind)):
        return fields
    if issubclass(kind, MutableMapping):
        return kind(fields)  # type: ignore[call-arg]
    # Not by its constructor, which may convert the values a second time.
    item = getattr(kind, "model_construct", lambda: object.__new__(kind))()
    for name, each in fields.items():
        object.__setattr__(item, name, each)
    return item
