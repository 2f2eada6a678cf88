"""Keep a long list in the temporary folder."""

import pickle
import weakref
from array import array
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar, cast

T = TypeVar("T")
_IN_MEMORY_BYTES = 1 << 20


class Spool(Generic[T]):
    """A list that only grows. Each reading of an item gives a new copy."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, self._file.close)
        self._starts = array("q")
        self._end = 0
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        self._starts.append(self._file.seek(self._end))
        self._end += self._file.write(pickle.dumps(item))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, at: int) -> T:
        self._file.seek(self._starts[at])
        return cast(T, pickle.load(self._file))

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))
