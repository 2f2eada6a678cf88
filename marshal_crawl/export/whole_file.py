"""Write an output file that appears whole or not at all."""

import glob
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from marshal_crawl.errors import OutputError

_serial = itertools.count()


@contextmanager
def writing(target: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {target}: {error.strerror or error}.") from error


class WholeFile:
    stream: IO[bytes]

    def __init__(self, path: Path, *, append: bool = False, private: bool = False) -> None:
        """Open the file. A `private` one is its owner's alone from its first byte."""
        self._name = path
        self._part: Path | None = None
        with writing(path):
            if path.exists() and not path.is_file():
                # A device or a pipe cannot be replaced, and a folder fails here with its reason.
                self.stream = path.open("wb")
                return
            self._path = path = path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            prefix = f".{path.name[:40]}."
            _remove_orphans(path.parent, prefix)
            self._part = path.with_name(f"{prefix}{os.getpid()}-{next(_serial)}.part")
            if private:
                self._part.touch(mode=0o600)
            self.stream = self._part.open("wb")
            if path.exists() and not private:
                self._inherit(path, self._part, append)

    def commit(self) -> None:
        with writing(self._name):
            if self._part and not self.stream.closed:
                self.stream.flush()
                os.fsync(self.stream.fileno())
            self.stream.close()
            if self._part:
                self._part.replace(self._path)

    def discard(self) -> None:
        """Does nothing after `commit`."""
        with suppress(OSError):
            self.stream.close()
        if self._part:
            self._part.unlink(missing_ok=True)

    def _inherit(self, path: Path, part: Path, append: bool) -> None:
        try:
            # Opening it shows now, not after the crawl, that it is read-only or held by Excel.
            with path.open("r+b") as earlier:
                shutil.copymode(path, part)
                if append:
                    shutil.copyfileobj(earlier, self.stream)
        except OSError:
            self.discard()
            raise


def _remove_orphans(folder: Path, prefix: str) -> None:
    """Remove what killed processes left. Windows refuses by itself while one has it open."""
    for part in folder.glob(glob.escape(prefix) + "*-*.part"):
        owner = part.name.removeprefix(prefix).partition("-")[0]
        if owner.isdecimal() and (sys.platform == "win32" or not _is_alive(int(owner))):
            with suppress(OSError):
                part.unlink()


def _is_alive(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except PermissionError:
        return True
    except (OSError, OverflowError):
        return False
    return True
