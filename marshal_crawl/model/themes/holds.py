"""Whether a round of a theme looks like a redesign, a sign-in wall or a soft 404."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from marshal_crawl.model.tables import Row
from marshal_crawl.model.toml_table import TomlTable

_NEARLY_ALWAYS = 90
_FEWEST_VANISHED = 20
_SHARES = ("misfits", "emptied", "vanished")


@dataclass(frozen=True)
class HoldRules:
    """A round is held above these percentages, so 100 holds none."""

    misfits: int = 30
    emptied: int = 50
    vanished: int = 50
    # So many pages or records must be affected.
    least: int = 3


def read_hold_rules(top: TomlTable) -> HoldRules:
    table = top.child(top.get("hold", dict) or {}, "hold")
    table.allow(*_SHARES, "least")
    given = {}
    for name, value in table.values.items():
        if type(value) is int and (0 <= value <= 100 if name in _SHARES else value > 0):
            given[name] = value
        else:
            expected = "a percentage from 0 to 100" if name in _SHARES else "above 0"
            table.complain(name, f"{name} must be a whole number, {expected}, with no quotes.")
    return HoldRules(**given)


class HoldReason(NamedTuple):
    reason: str
    emptied: Sequence[str] = ()


@dataclass
class Evidence:
    """What a round showed. A known page is one of a clue that fitted when it was last read."""

    fields: Sequence[str]
    fitting_pages: int = 0
    known_pages: int = 0
    lapsed_pages: int = 0
    # With those of clues that are read for the first time.
    misfit_pages: int = 0
    records: int = 0
    empty: Counter[str] = field(default_factory=Counter)
    # The records of the lists that were walked to their end, before and now.
    listed_before: int = 0
    listed_now: int = 0
    # For each set of values that known pages changed to, the sets that they had.
    converging: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))

    def note_record(self, record: Row) -> None:
        self.records += 1
        self.empty.update(name for name in self.fields if not is_filled(record, name))

    def is_nearly_always_filled(self, name: str) -> bool:
        return (self.records - self.empty[name]) * 100 >= self.records * _NEARLY_ALWAYS


def is_filled(record: Row, name: str) -> bool:
    return record.get(name) not in (None, "", [])


def objection_to(
    seen: Evidence, rules: HoldRules, in_force: Callable[[], Evidence], waived: Collection[str]
) -> HoldReason | None:
    """`in_force` describes the last good records, and their theme's fitting pages."""

    def is_many(count: int, total: int, share: int, least: int = rules.least) -> bool:
        return count >= least and count * 100 > total * share

    suspects = [
        name
        for name in seen.fields
        if name not in waived and is_many(seen.empty[name], seen.records, rules.emptied)
    ]
    reasons, emptied = [], []
    known, misfits = seen.known_pages, seen.misfit_pages
    if is_many(seen.lapsed_pages, known, rules.misfits):
        reasons.append(f"{seen.lapsed_pages:,} of {known:,} pages no longer fit")
    elif misfits and not seen.fitting_pages and rules.misfits < 100:
        is_all = 0 < in_force().fitting_pages <= seen.lapsed_pages
        if is_all or misfits >= rules.least:
            reasons.append(f"no page fits, of {misfits:,} read")
    alike = max(map(len, seen.converging.values()), default=0)
    if is_many(alike, known, rules.misfits, max(rules.least, 2)):
        reasons.append(
            f"{alike:,} of {known:,} pages that differed now give one and the same record"
        )
    if suspects and (good := in_force()).records >= rules.least:
        emptied = [name for name in suspects if good.is_nearly_always_filled(name)]
        reasons += [
            f"{name} is empty in {seen.empty[name]:,} of {seen.records:,} records, "
            "and was nearly always filled"
            for name in emptied
        ]
    before, now = seen.listed_before, seen.listed_now
    if is_many(before - now, before, rules.vanished, max(rules.least, _FEWEST_VANISHED)):
        reasons.append(f"the lists shrank from {before:,} records to {now:,}")
    return HoldReason("; ".join(reasons), emptied) if reasons else None
