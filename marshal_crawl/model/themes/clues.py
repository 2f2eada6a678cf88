"""Define clues, and decide what the crawl of one proves."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from marshal_crawl.model.fetch_result import GONE_STATUSES, FetchResult, Problem
from marshal_crawl.model.times import DAY_MS

LONGEST_PAUSE_MS = DAY_MS
_PASSING_CLIENT_ERRORS = (401, 403, 407, 408, 409, 421, 423, 425, 429)
# A redirect is the last answer only if it leaves the site, as one to a sign-in service does.
_WALLS = (401, 403, 301, 302, 303, 307, 308)


class ClueState(StrEnum):
    START = auto()
    EXTRACTED = auto()
    UNKNOWNSCHEMA = auto()
    FAILED = auto()
    GONE = auto()  # it used to fit, and answers 404 or 410


@dataclass(frozen=True, slots=True)
class Clue:
    id: int
    url: str
    # The root of the site that the user named, and from which this clue descends. That site
    # alone is sent credentials, and says which addresses may be reached.
    home: str
    is_start: bool = False
    failures: int = 0
    renewals: int = 0
    waiting_since: int = 0


@dataclass(frozen=True, slots=True)
class ClueResult:
    """How the walk of a clue's pages ended."""

    state: ClueState
    error: str | None = None
    may_pass: bool = False
    # Whether the result lacks something, which it does not for a page that is simply gone.
    is_shortfall: bool = False
    is_themes_fault: bool = False
    # The depth that the walk was held to; None if it had none, or reached the list's end.
    cut_at: int | None = None
    # Whether it stopped short of the list's end.
    is_cut: bool = False
    # Of the answer that failed its first page.
    status: int | None = None
    # How many matches of `each` gave no record.
    left_out: int = 0

    @property
    def is_refusal(self) -> bool:
        """Tell whether it failed in a way that only renewing the clue tries again."""
        return self.state is ClueState.FAILED and not self.may_pass


def may_pass(answer: FetchResult) -> bool:
    """Tell whether asking again in a later round could go better."""
    if answer.problem is not None:
        return answer.problem not in (Problem.ROBOTS, Problem.LIMIT)
    return not 400 <= (answer.status or 0) < 500 or answer.status in _PASSING_CLIENT_ERRORS


def retry_pause_ms(earlier_failures: int) -> int:
    """Return the pause before a retry: none after the first failure, then 1, 3, 9... seconds."""
    if not earlier_failures:
        return 0
    return min(1000 * int(3 ** min(earlier_failures - 1, 20)), LONGEST_PAUSE_MS)


def has_caught_up(known: int, total: int, dup_ratio: int) -> bool:
    return known * 100 > total * dup_ratio


class Finding(StrEnum):
    OPEN = auto()  # it has not ended
    WHOLE = auto()  # it met every record that the clue shows
    PART = auto()
    GONE = auto()
    MISFIT = auto()
    REFUSED = auto()  # for good, as by robots.txt or a 400
    FAILED = auto()


EXTRACTED = (Finding.WHOLE, Finding.PART)


def finding_of(clue: Clue, ending: ClueResult, is_list: bool) -> Finding:
    if ending.state is ClueState.EXTRACTED:
        return Finding.PART if ending.is_cut or ending.error else Finding.WHOLE
    if ending.state is ClueState.UNKNOWNSCHEMA or ending.is_themes_fault:
        return Finding.MISFIT
    if ending.status in _WALLS:
        return Finding.MISFIT
    if ending.status in GONE_STATUSES:
        # A start list that has moved says nothing about its items.
        return Finding.FAILED if is_list and clue.is_start else Finding.GONE
    return Finding.REFUSED if ending.is_refusal else Finding.FAILED


def after_having_fitted(clue: Clue, ending: ClueResult, is_list: bool) -> ClueResult:
    """Return what a refusal means of a clue that used to fit: a deleted item, or a loss."""
    if finding_of(clue, ending, is_list) is Finding.GONE:
        return replace(ending, state=ClueState.GONE)
    return replace(ending, is_shortfall=True)
