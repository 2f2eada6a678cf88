"""A router in its own process, and a client that costs little beside it."""

import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from benchmarks.support.timing import MARSHAL_CRAWL, environment

_ROW = b'{"id":null,"row":'


class Server(NamedTuple):
    port: int
    pid: int


@contextmanager
def router(store: Path) -> Iterator[Server]:
    command = [*MARSHAL_CRAWL, "serve", "--port", "0", "--store", str(store)]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            found = re.search(r"listens on .*:(\d+)", line := process.stderr.readline())
            assert found, line
            messages = threading.Thread(target=sys.stderr.writelines, args=[process.stderr])
            messages.start()
            yield Server(int(found[1]), process.pid)
        finally:
            process.terminate()
        messages.join()


class Peer:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self.reader = self._socket.makefile("rb", 1 << 18)

    def send(self, **request: object) -> None:
        self._socket.sendall(orjson.dumps(request) + b"\n")

    def lines(self, **request: object) -> Iterator[bytes]:
        """The rows' lines. The answer must be complete."""
        self.send(**request)
        while (line := self.reader.readline()).startswith(_ROW):
            yield line
        assert orjson.loads(line).get("complete"), line

    def count(self, **request: object) -> int:
        return sum(1 for _ in self.lines(**request))

    def rows(self, **request: object) -> list[dict[str, Any]]:
        return [orjson.loads(line)["row"] for line in self.lines(**request)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        self._socket.close()
