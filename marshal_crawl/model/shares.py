"""Dividing a host's connections among processes."""

from collections.abc import Mapping
from typing import NamedTuple


class Share(NamedTuple):
    held: int = 0
    wanted: int = 0
    expires_at: int = 0


def fair_share(limit: int, wanted: Mapping[str, int], who: str, turn: int) -> int:
    """Equal parts, and what one does not want goes to the others.

    With more processes than connections, `turn` says which of them go without.
    """
    names = sorted(name for name in wanted if wanted[name])
    if len(names) > limit:
        first = turn * limit % len(names)
        return int(who in (names * 2)[first : first + limit])
    for index, name in enumerate(sorted(names, key=wanted.__getitem__)):
        part = min(wanted[name], limit // (len(names) - index))
        if name == who:
            return part
        limit -= part
    return 0
