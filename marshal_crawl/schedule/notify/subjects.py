"""The themes and sites that a thread watches, and their changes as lines of a message."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.model.tables import Row
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.store.database import Database
from marshal_crawl.store.page_changes import ChangeFilter, read_changes, reported_cursor
from marshal_crawl.store.record_changes import last_cursor

_NOT_TEXT = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# Chat services act on @everyone, <@123> and <!channel> even in plain text.
_MENTION = re.compile(r"(?<![\w/])@(?=[\w&!])|<(?=![a-z]|#|\w+:)", re.IGNORECASE)
_FIELDS_SHOWN = 3


class Entry(NamedTuple):
    cursor: int
    kind: str
    title: str
    url: str


class Subject(NamedTuple):
    name: str
    noun: str
    end: Callable[[Database], int]
    entries: Callable[[Database, int], Iterator[Entry]]


def subjects_of(plan: Plan) -> dict[str, Subject]:
    steps = [planned.step for planned in plan.steps]
    themes = {f"theme {s.theme}": _theme(s.theme) for s in steps if s.theme and s.crawls}
    return themes | {f"site {step.site}": _site(step.site) for step in steps if step.site}


def as_text(value: object, most: int) -> str:
    """One line that addresses nobody."""
    text = _NOT_TEXT.sub(" ", str(value)[: most * 10]).strip()
    text = text if len(text) <= most else text[: most - 1] + "\u2026"
    return _MENTION.sub(lambda sign: sign[0] + "\u200b", text)


def _site(site: str) -> Subject:
    def entries(db: Database, after: int) -> Iterator[Entry]:
        for change in read_changes(db, ChangeFilter(site), after):
            yield Entry(change.cursor, change.kind, change.title or "", change.url)

    return Subject(site, "page", lambda db: reported_cursor(db, site), entries)


def _theme(name: str) -> Subject:
    def entries(db: Database, after: int) -> Iterator[Entry]:
        if last_cursor(db, name) > after:
            yield from map(_record_entry, changes_of_theme(db, name, after))

    return Subject(name, "record", lambda db: last_cursor(db, name), entries)


def _record_entry(change: Row) -> Entry:
    """A record is called by its title or name, or else its first text, and leads to its link."""
    texts = {name.lower(): v for name, v in change["record"].items() if v and isinstance(v, str)}
    links = [v for v in texts.values() if re.fullmatch(r"https?://\S+", v)]
    plain = next((text for text in texts.values() if text not in links), "")
    title = as_text(texts.get("title") or texts.get("name") or plain, 100)
    fields = list((change.get("fields") or {}).items())
    parts = [f"{name}: {_value(v['old'])} \u2192 {_value(v['new'])}" for name, v in fields]
    details = "; ".join(parts[:_FIELDS_SHOWN] + ["\u2026"] * (len(parts) > _FIELDS_SHOWN))
    own = next((texts[name] for name in ("link", "url", "href") if texts.get(name) in links), None)
    title = f"{title} ({details})" if details else title
    return Entry(change["cursor"], change["change"], title, own or change["Url"])


def _value(value: Any) -> str:
    if isinstance(value, list):
        return as_text(", ".join(map(_value, value)) or "empty", 40)
    return as_text(
        value["name"] if isinstance(value, dict) else "empty" if value is None else value, 40
    )
