"""What the walk of a clue proves."""

from enum import StrEnum, auto

from marshal_crawl.model.clues import Clue, ClueState, Ending

_GONE = (404, 410)
# A redirect is the last answer only if it leaves the site, as one to a sign-in service does.
_WALLS = (401, 403, 301, 302, 303, 307, 308)


class Finding(StrEnum):
    OPEN = auto()  # it has not ended
    WHOLE = auto()  # it met every record that the clue shows
    PART = auto()
    GONE = auto()
    MISFIT = auto()
    FAILED = auto()


EXTRACTED = (Finding.WHOLE, Finding.PART)


def finding_of(clue: Clue, ending: Ending, is_list: bool) -> Finding:
    if ending.state is ClueState.EXTRACTED:
        return Finding.PART if ending.is_cut or ending.error else Finding.WHOLE
    if ending.state is ClueState.UNKNOWNSCHEMA or ending.is_themes_fault:
        return Finding.MISFIT
    if ending.status in _WALLS:
        return Finding.MISFIT
    # A start list that has moved says nothing about its items.
    is_gone = ending.status in _GONE and not (is_list and clue.is_start)
    return Finding.GONE if is_gone else Finding.FAILED
