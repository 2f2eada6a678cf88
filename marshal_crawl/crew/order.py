"""What a leader tells those who are to help it."""

from dataclasses import dataclass, field
from typing import Any

HARVEST, CRAWL = "harvest", "crawl"


@dataclass(frozen=True)
class Order:
    kind: str
    # Names the work, as its lock does.
    work: str
    title: str
    size: int
    # JSON for the kind. It may hold secrets unless the order can travel.
    details: dict[str, Any] = field(repr=False)
    can_travel: bool
    # The leader's id as a worker.
    crew: int = 0
