"""Decide whether a round shows a site's bad day, and so must be held.

Harvests (harvest/judge.py) and themes (themes/judge.py) gather the evidence. Every rule is here.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.holds import HoldRules

_NEARLY_ALWAYS = 90
# Sites delete things every day, so it takes more of those to raise a doubt.
_FEWEST_NOT_FOUND = 5
_FEWEST_VANISHED = 20
_FEWEST_IN_A_SECTION = 10


class Lapse(StrEnum):
    """What became of pages that were good. A page that gave no answer proves nothing."""

    MISFIT = "no longer fit"
    REFUSED = "are refused"
    NOT_FOUND = "are not found"
    NOTICE = "that differed now give one and the same"


@dataclass
class Evidence:
    """What a round showed. A known page was good when last read, and has answered again."""

    # What the round gives: records, with these fields, or else pages.
    fields: Sequence[str] | None = None
    known_pages: int = 0
    lapses: Counter[Lapse] = field(default_factory=Counter)
    # The lapses that would displace a good row, and are seldom meant. Fewer of them hold a round.
    overwritten: int = 0
    is_start_page_a_notice: bool = False
    # What the walks that reached their end have met, before and now.
    listed_before: int = 0
    listed_now: int = 0
    # A theme's pages, with those that are read for the first time.
    fitting_pages: int = 0
    misfit_pages: int = 0
    records: int = 0
    empty: Counter[str] = field(default_factory=Counter)

    def note_record(self, record: Row) -> None:
        self.records += 1
        self.empty.update(name for name in self.fields or () if record.get(name) in (None, "", []))

    def is_nearly_always_filled(self, name: str) -> bool:
        return (self.records - self.empty[name]) * 100 >= self.records * _NEARLY_ALWAYS


class HoldReason(NamedTuple):
    reason: str
    emptied: Sequence[str] = ()


def reason_to_hold(
    seen: Evidence,
    rules: HoldRules,
    *,
    is_wary: bool = False,
    in_force: Callable[[], Evidence] = Evidence,
    waived: Collection[str] = (),
) -> HoldReason | None:
    """Return why the round must be held, or None if it may come into force.

    With `is_wary` one page is enough, so that a narrow round cannot slip a known fault through.
    `in_force` describes a theme's last good round. `waived` fields were accepted as empty.
    """
    if is_wary:
        rules = replace(rules, least=1)
    reasons = []
    if _have_many_lapsed(seen, rules) or _have_all_lapsed(seen, rules, in_force):
        reasons += [_describe(seen, lapse) for lapse in Lapse if seen.lapses[lapse]]
    elif seen.misfit_pages >= rules.least and not seen.fitting_pages and rules.misfits < 100:
        reasons.append(f"no page fits, of {seen.misfit_pages:,} read")
    emptied = [name for name in _emptied(seen, rules, in_force) if name not in waived]
    reasons += [
        f"{name} is empty in {seen.empty[name]:,} of {seen.records:,} records, "
        "and was nearly always filled"
        for name in emptied
    ]
    before, now = seen.listed_before, seen.listed_now
    if _is_many(before - now, before, rules.vanished, max(rules.least, _FEWEST_VANISHED)):
        whole, unit = ("site", "pages") if seen.fields is None else ("lists", "records")
        reasons.append(f"the {whole} shrank from {before:,} {unit} to {now:,}")
    return HoldReason("; ".join(reasons), emptied) if reasons else None


def _is_many(count: int, total: int, percent: float, least: int) -> bool:
    return count >= least and count * 100 > total * percent


def _have_many_lapsed(seen: Evidence, rules: HoldRules) -> bool:
    known, lapsed, share, least = seen.known_pages, seen.lapses.total(), rules.misfits, rules.least
    return share < 100 and (
        seen.is_start_page_a_notice
        or _is_many(lapsed - seen.lapses[Lapse.NOT_FOUND], known, share, least)
        or _is_many(lapsed, known, share, max(least, _FEWEST_NOT_FOUND) if least > 1 else 1)
        or _is_many(seen.overwritten, known, share / 3, max(least, _FEWEST_IN_A_SECTION))
    )


def _have_all_lapsed(seen: Evidence, rules: HoldRules, in_force: Callable[[], Evidence]) -> bool:
    """Tell whether a theme too small for `least` has lost every page. One alone may be deleted."""
    lapsed = seen.lapses.total()
    if not lapsed or seen.fitting_pages or rules.misfits == 100:
        return False
    return seen.lapses != Counter([Lapse.NOT_FOUND]) and 0 < in_force().fitting_pages <= lapsed


def _emptied(seen: Evidence, rules: HoldRules, in_force: Callable[[], Evidence]) -> list[str]:
    return [
        name
        for name in seen.fields or ()
        if _is_many(seen.empty[name], seen.records, rules.emptied, rules.least)
        and in_force().records >= rules.least
        and in_force().is_nearly_always_filled(name)
    ]


def _describe(seen: Evidence, lapse: Lapse) -> str:
    text = f"{seen.lapses[lapse]:,} of {seen.known_pages:,} pages {lapse}"
    if lapse is Lapse.NOTICE:
        return f"{text} {'notice' if seen.fields is None else 'record'}"
    return text
