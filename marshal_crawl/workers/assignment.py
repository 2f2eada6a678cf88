"""Describe the work that a leader shares out, and decide whether it may go to another machine."""

import re
from dataclasses import dataclass, field
from typing import Any

from marshal_crawl.model import option_values
from marshal_crawl.model.options import SPECS, Options, attribute_of

_FILES = ("cookies", "extract", "process")
_NAMED = r"\0+"
# What may stand around the variables, each of which is written as NUL here.
_HARMLESS = {
    "headers": rf"\0+|[\w-]+\s*:\s*((?i:basic|bearer|token) )?{_NAMED}",
    "proxy": r"(\w+://)?(([^:@/]*:)?\0+@)?[^@]*",
    "login": r"[^@?#]*",
}
HARVEST, CRAWL = "harvest", "crawl"


def is_only_named(text: str, form: str = _NAMED) -> bool:
    """Tell whether a secret value gives nothing away, since the environment has its secret part."""
    return (
        not text or re.fullmatch(form, option_values.mark_variables(text.strip(), "\0")) is not None
    )


def can_travel(options: Options) -> bool:
    if any(getattr(options, name) for name in _FILES):
        return False
    typed = [(attribute_of(name), text) for layer in options.typed for name, text in layer]
    return all(
        is_only_named(text, _HARMLESS.get(name, _NAMED))
        for name, text in typed
        if SPECS[name].secret
    )


@dataclass(frozen=True)
class Assignment:
    kind: str
    # Names the work, as its lock does.
    work: str
    title: str
    size: int
    # JSON for the kind. It may hold secrets unless the assignment can travel.
    details: dict[str, Any] = field(repr=False)
    can_travel: bool
    # The leader's id as a worker.
    leader_id: int = 0
