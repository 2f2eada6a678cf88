"""A generated site whose pages answer after a set delay, served by a process of its own."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass

from benchmarks.support.generated import GeneratedSite, page_path
from benchmarks.support.nginx import HOST
from benchmarks.support.timing import ROOT


@dataclass(frozen=True)
class Delays:
    """Every page takes `seconds`, except each `slow_every`th, which takes `slow_seconds`."""

    seconds: float
    slow_seconds: float = 0
    slow_every: int = 0

    def of_page(self, number: int) -> float:
        is_slow = self.slow_every and (number + 1) % self.slow_every == 0
        return self.slow_seconds if is_slow else self.seconds


@contextmanager
def slow_server(site: GeneratedSite, delays: Delays) -> Iterator[str]:
    """Gives the start URL. Whatever is not a page is a 404, at once."""
    program = (
        "from benchmarks.support.slow import *\n"
        f"asyncio.run(serve(GeneratedSite{astuple(site)}, Delays{astuple(delays)}))"
    )
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield f"http://{HOST}:{int(process.stdout.readline())}/"
        finally:
            process.terminate()


async def serve(site: GeneratedSite, delays: Delays) -> None:
    numbers = {page_path(number).encode(): number for number in range(site.pages)}
    clock = asyncio.get_running_loop().time

    async def answer(path: bytes) -> bytes:
        status, body = b"404 Not Found", b""
        if (number := numbers.get(path)) is not None:
            due = clock() + delays.of_page(number)
            status, body = b"200 OK", site.html(number)
            await asyncio.sleep(due - clock())
        form = b"HTTP/1.1 %b\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b"
        return form % (status, len(body), body)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                writer.write(await answer(request.split()[1]))
        writer.close()

    server = await asyncio.start_server(converse, HOST, 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()
