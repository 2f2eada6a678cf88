"""The one message of a round."""

from collections import Counter
from dataclasses import dataclass, field

from marshal_crawl.model.crontab.notify import EVENTS, FAILED
from marshal_crawl.model.outcome import State
from marshal_crawl.schedule.notify.subjects import Subject, as_text, subjects_of
from marshal_crawl.schedule.plan import Plan
from marshal_crawl.store import notices
from marshal_crawl.store.database import Database
from marshal_crawl.store.notices import Notice

_FAILURE = "failure"
_LINES_SHOWN = 20


def start_watching(db: Database, plan: Plan) -> None:
    """Before a round. What happened while nobody was to be told stays untold."""
    told = notices.told_of(db, plan.name)
    if plan.thread.notify.urls:
        subjects = subjects_of(plan).items()
        notices.note_told(db, plan.name, {k: s.end(db) for k, s in subjects if k not in told})
    elif told and plan.is_sound:
        notices.forget_told(db, plan.name)


@dataclass
class Telling:
    """Composed before the round's end is stored, and saved with it, so a kill loses no message."""

    plan: Plan
    positions: dict[str, int] = field(default_factory=dict)
    notice: Notice | None = None

    def save(self, db: Database) -> None:
        notices.note_told(db, self.plan.name, self.positions)
        if self.notice:
            notices.queue_notice(db, self.plan.name, len(self.plan.thread.notify.urls), self.notice)


def compose(db: Database, plan: Plan, state: State, message: str | None) -> Telling:
    """`state` and `message` say how the round ended."""
    failure = message or "" if state is State.FAILED else None
    telling, notify = Telling(plan), plan.thread.notify
    if not notify.urls:
        return telling
    told = notices.told_of(db, plan.name)
    tone, heads, paragraphs = "info", [], []
    telling.positions[_FAILURE] = is_failing = int(failure is not None and FAILED in notify.events)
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
        telling.positions[key] = news.cursor
        totals += news.counts
        paragraphs += [news.text] if news.counts else []
    if paragraphs:
        title = f"{as_text(plan.name, 100)}: {', '.join([*heads, *_counted(totals)])}"
        telling.notice = Notice(tone, title, "\n\n".join(paragraphs))
    return telling


class _News:
    def __init__(self, db: Database, subject: Subject, after: int, events: frozenset[str]) -> None:
        self.cursor = after
        self.counts = Counter[str]()
        lines: list[str] = []
        for entry in subject.entries(db, after):
            self.cursor = entry.cursor
            if entry.kind in events:
                self.counts[entry.kind] += 1
                if len(lines) < _LINES_SHOWN:
                    words = (f"{entry.kind}:", as_text(entry.title, 400), as_text(entry.url, 2000))
                    lines.append(" ".join(filter(None, words)))
        head = f"{subject.name}, {subject.noun}s: {', '.join(_counted(self.counts))}"
        more = self.counts.total() - len(lines)
        lines += [f"and {more:,} more"] if more else []
        self.text = "\n".join([head, *lines]) if after else f"{head}. This is the first round."


def _counted(counts: Counter[str]) -> list[str]:
    return [f"{counts[kind]:,} {kind}" for kind in EVENTS if counts[kind]]
