"""Provide a set that forgets, so that memory does not grow with the site."""

from collections.abc import Hashable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


class RecentSet(set[T]):
    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def trim(self) -> None:
        if len(self) > self._capacity:
            self.clear()
