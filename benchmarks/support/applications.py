"""What the real web applications have in common: their server processes, and their databases."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from benchmarks.support.nginx import HOST
from benchmarks.support.timing import environment

PASSWORD = "only-on-loopback-7"
_START_SECONDS = 120

# For each table, its rows.
Snapshot = dict[str, list[dict[str, Any]]]


class Application(Protocol):
    url: str
    # The options that sign in as its administrator.
    sign_in: str

    def edit(self) -> None:
        """Edit one item, add one and delete one."""

    def snapshot(self) -> Snapshot:
        """Return all of its database."""

    def requests(self) -> list[str]:
        """Return the method and path of each request so far, such as `GET /`."""


def program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return found
    raise SystemExit(f"{name} is missing. Run: scripts/system-packages.sh bench")


@contextmanager
def server(command: Sequence[object], address: int | Path, log: Path, **popen) -> Iterator[None]:
    """Run a command meanwhile, once it listens at a port or a Unix socket."""
    popen = {"env": environment(), "stdin": subprocess.DEVNULL, "cwd": log.parent} | popen
    with (
        log.open("wb") as output,
        subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **popen) as process,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(address):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{log.read_text()[-2000:]}\n{command[0]} did not start.")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def _listens(address: int | Path) -> bool:
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as peer:
        return peer.connect_ex((HOST, address) if is_port else str(address)) == 0
