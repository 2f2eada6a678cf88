"""Whom a thread tells, and of what."""

import re
from dataclasses import dataclass, field

from marshal_crawl.model.crontab.parameters import Parameters

FAILED = "failed"
EVENTS = ("new", "changed", "gone", FAILED)


@dataclass(frozen=True)
class Notify:
    # Apprise URLs, which are secrets.
    urls: tuple[str, ...] = field(default=(), repr=False)
    events: frozenset[str] = frozenset(EVENTS)
    line: int = 0


def read_notify(parameters: Parameters) -> Notify:
    urls = parameters.all("notify", _url, secret=True)
    events = frozenset(event for some in parameters.all("notifyOn", _events) for event in some)
    if events and not urls:
        parameters.warn("notifyOn has no effect without <notify>.")
    return Notify(tuple(dict.fromkeys(urls)), events or frozenset(EVENTS), parameters.line)


def _url(text: str) -> str:
    if not re.fullmatch(r"[\w+.-]+://[^\n]*", text.strip()):
        raise ValueError("one Apprise URL, such as mailto://user:password@example.org")
    return text.strip()


def _events(text: str) -> list[str]:
    events = re.findall(r"[^\s,;|\uff0c]+", text.lower())
    if events == ["all"]:
        return list(EVENTS)
    if not events or not set(events) <= set(EVENTS):
        raise ValueError(f"some of {', '.join(EVENTS)}")
    return events
