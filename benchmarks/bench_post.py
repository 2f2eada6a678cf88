"""Posting a large file and receiving one as large, against curl."""

import filecmp
import os
import socketserver
import threading
from http.client import parse_headers
from pathlib import Path
from statistics import median

from benchmarks.support.report import at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, Measurement, measure, scratch

MB = 1_000_000
SIZES_MB = (250, 1000)
ROUNDS = 3


class _Server(socketserver.TCPServer):
    """Reads the whole request, then answers with the file. nginx would answer before the end."""

    file: Path

    def finish_request(self, request, client_address):
        with request.makefile("rb") as reader, self.file.open("rb") as answer:
            reader.readline()
            left, buffer = int(parse_headers(reader)["Content-Length"]), bytearray(MB)
            size = self.file.stat().st_size
            assert left == size
            while left and (count := reader.readinto1(buffer)):
                left -= count
            assert not left
            request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
            request.sendfile(answer)


def _contest(server: _Server, folder: Path, size_mb: int) -> dict[str, list[Measurement]]:
    body, output = folder / "body", folder / "output"
    with body.open("wb") as file:
        for _ in range(size_mb):
            file.write(os.urandom(MB))
    server.file = body
    url = f"http://127.0.0.1:{server.server_address[1]}/post"
    commands = {
        # -T streams; --data-binary would read the file into memory first.
        "curl": ["curl", "-qsSf", "-XPOST", "-HExpect:", "-T", body, "-o", output, url],
        "post": [*MARSHAL_CRAWL, "post", url, "--file", body, "--output", output],
    }
    results: dict[str, list[Measurement]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            os.sync()
            results[name].append(measure(command, env={"MARSHAL_POST_COOKIES": str(folder)}))
            if not filecmp.cmp(body, output, shallow=False):
                raise SystemExit(f"{name} saved something other than the answer.")
            output.unlink()
    return results


def main() -> None:
    rows = []
    with scratch() as folder, _Server(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for size_mb in SIZES_MB:
            results = _contest(server, folder, size_mb)
            curl, ours = (median(run.seconds for run in runs) for runs in results.values())
            work = f"Posting and receiving {size_mb:,} MB, times curl's time"
            ratio = at_most(work, ours / curl, 2) if size_mb == SIZES_MB[-1] else ours / curl
            rows.append((size_mb, curl, ours, ratio, max(run.peak_mb for run in results["post"])))
        server.shutdown()
    print_table(["MB each way", "curl, s", "post, s", "Ratio", "Peak MB of post"], rows)
