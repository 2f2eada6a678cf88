"""Ten waves of 200 clients: in each, a tenth never read and a tenth leave after one row."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.support.generated import GeneratedSite, page_path
from benchmarks.support.nginx import nginx
from benchmarks.support.report import at_least, at_most, print_table
from benchmarks.support.timing import scratch, tree_memory_mb
from benchmarks.tcp import Peer, router

# Its Page table is several times what the sockets' buffers hold, so a stalled client does stall.
SITE = GeneratedSite(12, page_bytes=200_000)
CLIENTS, WAVES = 200, 10


def visit(peer: Peer, url: str, number: int) -> bool | None:
    """Whether the answer had every row; None for a client that does not wait for it."""
    if number % 10 < 2:
        peer.send(table="Page", connection=url)
        if number % 10:
            with peer:
                peer.reader.readline()
        return None
    if number % 10 < 5:
        return peer.count(table="Page", connection=url, columns=["Url", "MD5"]) == SITE.pages
    if number % 10 < 7:
        return peer.count(table="Page", connection=url, source="store") == SITE.pages
    page = url.rstrip("/") + page_path(number % SITE.pages)
    return peer.count(table="Page-AHref", connection=url, where={"Url": page}) == SITE.links


def crowd() -> None:
    answers, memory = [], []
    with nginx(SITE.folder()) as site, scratch() as folder, router(folder / "a.db") as server:
        with Peer(server.port) as peer:
            peer.count(table="Page", connection=site.url)
        for _ in range(WAVES):
            with ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as pool:
                peers = [stack.enter_context(Peer(server.port)) for _ in range(CLIENTS)]
                answers += pool.map(visit, peers, [site.url] * CLIENTS, range(CLIENTS))
            with Peer(server.port) as peer:
                while (status := peer.rows(op="status")[0])["running"] or status["waiting"]:
                    time.sleep(0.05)
            memory.append(tree_memory_mb(server.pid))
    whole, expected = answers.count(True), len(answers) - answers.count(None)
    half = WAVES // 2
    growth = max(memory[half:]) / max(memory[:half])
    print_table(
        [f"{len(answers):,} queries, {CLIENTS} at once", "Result", "Ratio"],
        [
            [
                "Complete answers",
                f"{whole:,} of {expected:,}",
                at_least("Complete answers to a crowd, share", whole / expected, 1),
            ],
            [
                "MB after each wave",
                " ".join(f"{mb:.0f}" for mb in memory),
                at_most("The router's memory in the later waves against the earlier", growth, 1.1),
            ],
        ],
    )
