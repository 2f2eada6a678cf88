"""Compose a round's one message from the changes of the themes and sites that it watches."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from marshal_crawl.changes.pages import describe
from marshal_crawl.changes.records import changes_of_theme
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Row
from marshal_crawl.schedule.crontab.threads import EVENTS, FAILED
from marshal_crawl.schedule.notify.outbox import recipients_of
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.store.db.counters import place_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.changes import (
    ChangeFilter,
    Kind,
    PageChange,
    read_changes,
    reported_cursor,
)
from marshal_crawl.store.schedule import notices
from marshal_crawl.store.schedule.notices import Notice
from marshal_crawl.store.themes.records import last_cursor

_NOT_TEXT = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# Chat services act on @everyone, <@123> and <!channel> even in plain text.
_MENTION = re.compile(r"(?<![\w/])@(?=[\w&!])|<(?=![a-z]|#|\w+:)", re.IGNORECASE)
_FIELDS_SHOWN = 3
_VALUE_LENGTH = 40
_BEFORE_CHANGE = 15
_WORDS_LENGTH = 120
_FAILURE = "failure"
_LINES_SHOWN = 20
_TEMPLATES_SHOWN = 3


class Entry(NamedTuple):
    cursor: int
    kind: str
    title: str
    url: str
    # Returns what has changed, which is worked out only for the lines that are shown.
    details: Callable[[], str] = str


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
    """Return the value as one line that addresses nobody."""
    text = _NOT_TEXT.sub(" ", str(value)[: most * 10]).strip()
    text = text if len(text) <= most else text[: most - 1] + "\u2026"
    return _MENTION.sub(lambda sign: sign[0] + "\u200b", text)


def _site(site: str) -> Subject:
    def entries(db: Database, after: int) -> Iterator[Entry]:
        for change in read_changes(db, ChangeFilter(site), after):
            title = f"on {change.pages:,} pages" if change.pages else change.title
            details = partial(_page_details, db, change)
            yield Entry(change.cursor, change.kind, title or "", change.url, details)

    return Subject(site, "page", lambda db: reported_cursor(db, site), entries)


def _page_details(db: Database, change: PageChange) -> str:
    """Return the first changed words of a page or of the template."""
    # Reading a PDF would hold up the scheduler.
    if any(each.text is None for each in versions(db, [change.new_visit or 0]).values()):
        return ""
    words = describe(db, change).get("words") or []
    shown = [as_text(each, _WORDS_LENGTH) for each in words[:_FIELDS_SHOWN]]
    shown += ["\u2026"] * (len(words) > _FIELDS_SHOWN)
    return f"({'; '.join(shown)})" if shown else ""


def _theme(name: str) -> Subject:
    def entries(db: Database, after: int) -> Iterator[Entry]:
        if last_cursor(db, name) > after:
            for change in changes_of_theme(db, name, after):
                yield _record_entry(place_of(db, change["cursor"]), change)

    return Subject(name, "record", lambda db: last_cursor(db, name), entries)


def _record_entry(place: int, change: Row) -> Entry:
    """Return an entry with the record's title, name or first text, and with its link."""
    texts = {name.lower(): v for name, v in change["record"].items() if v and isinstance(v, str)}
    links = [v for v in texts.values() if re.fullmatch(r"https?://\S+", v)]
    plain = next((text for text in texts.values() if text not in links), "")
    title = as_text(texts.get("title") or texts.get("name") or plain, 100)
    fields = list((change.get("fields") or {}).items())
    parts = [f"{name}: {_change(v['old'], v['new'])}" for name, v in fields]
    details = "; ".join(parts[:_FIELDS_SHOWN] + ["\u2026"] * (len(parts) > _FIELDS_SHOWN))
    own = next((texts[name] for name in ("link", "url", "href") if texts.get(name) in links), None)
    title = f"{title} ({details})" if details else title
    return Entry(place, change["change"], title, own or change["Url"])


def _change(old: Any, new: Any) -> str:
    """Return both values, and of long ones the part where they first differ."""
    texts = [_NOT_TEXT.sub(" ", _value(each)) for each in (old, new)]
    same = os.path.commonprefix(texts)  # noqa: RUF071 (these are no paths)
    if max(map(len, texts)) > _VALUE_LENGTH and len(same) > _BEFORE_CHANGE:
        start = len(same) - _BEFORE_CHANGE
        start = same.find(" ", start, -1) + 1 or start
        texts = ["\u2026" + text[start:] for text in texts]
    before, after = (as_text(text, _VALUE_LENGTH) for text in texts)
    return f"{before} \u2192 {after}" + " (other content)" * (before == after)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "empty"
    return str(value["name"] if isinstance(value, dict) else "empty" if value is None else value)


def start_watching(db: Database, plan: Plan) -> None:
    """Note where a round starts. What happened while nobody was to be told stays untold."""
    told = notices.told_of(db, plan.name)
    if plan.thread.notify.urls:
        subjects = subjects_of(plan).items()
        notices.note_told(db, plan.name, {k: s.end(db) for k, s in subjects if k not in told})
    elif told and plan.is_sound:
        notices.forget_told(db, plan.name)


@dataclass
class RoundMessage:
    """A round's message. It is saved with the round's end, so that a kill cannot lose it."""

    plan: Plan
    positions: dict[str, int] = field(default_factory=dict)
    notice: Notice | None = None

    def save(self, db: Database) -> None:
        notices.note_told(db, self.plan.name, self.positions)
        if self.notice:
            notices.queue_notice(db, self.plan.name, recipients_of(self.plan), self.notice)


def compose(db: Database, plan: Plan, state: State, message: str | None) -> RoundMessage:
    """Return the message of a round that ended with this state and message."""
    failure = message or "" if state is State.FAILED else None
    composed, notify = RoundMessage(plan), plan.thread.notify
    if not notify.urls:
        return composed
    told = notices.told_of(db, plan.name)
    tone, heads, paragraphs = "info", [], []
    composed.positions[_FAILURE] = is_failing = int(failure is not None and FAILED in notify.events)
    if is_failing and not told.get(_FAILURE):
        tone, heads = "failure", ["failed"]
        paragraphs.append(f"The round failed. {as_text(failure, 1000)}")
    elif told.get(_FAILURE) and failure is None and FAILED in notify.events:
        tone, heads = "success", ["recovered"]
        paragraphs.append("The thread has recovered: its round ran to the end.")
        if state is State.INCOMPLETE:
            tone, heads = "info", ["recovered in part"]
            paragraphs[-1] += f" It is incomplete: {as_text(message, 1000)}"
    totals = Counter[str]()
    for key, subject in subjects_of(plan).items():
        news = _News(db, subject, told.get(key, 0), notify.events)
        composed.positions[key] = news.cursor
        totals += news.counts
        paragraphs += [news.text] if news.counts else []
    if paragraphs:
        title = f"{as_text(plan.name, 100)}: {', '.join([*heads, *_counted(totals)])}"
        composed.notice = Notice(tone, title, "\n\n".join(paragraphs))
    return composed


class _News:
    def __init__(self, db: Database, subject: Subject, after: int, events: frozenset[str]) -> None:
        self.cursor = after
        self.counts = Counter[str]()
        lines: list[str] = []
        for entry in subject.entries(db, after):
            self.cursor = entry.cursor
            is_template = entry.kind == Kind.TEMPLATE
            if (Kind.CHANGED if is_template else entry.kind) in events:
                self.counts[entry.kind] += 1
                # The template comes last, and is not to be cut off.
                if len(lines) < _LINES_SHOWN + _TEMPLATES_SHOWN * is_template:
                    title, url = as_text(entry.title, 400), as_text(entry.url, 2000)
                    words = (f"{entry.kind}:", title, entry.details(), url)
                    lines.append(" ".join(filter(None, words)))
        head = f"{subject.name}, {subject.noun}s: {', '.join(_counted(self.counts))}"
        more = self.counts.total() - len(lines)
        lines += [f"and {more:,} more"] if more else []
        self.text = "\n".join([head, *lines]) if after else f"{head}. This is the first round."


def _counted(counts: Counter[str]) -> list[str]:
    return [f"{counts[kind]:,} {kind}" for kind in (*EVENTS, Kind.TEMPLATE) if counts[kind]]
