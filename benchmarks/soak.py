"""`make soak`: the schedule, the router and the web server against a faulty site, with kills."""

import argparse
import random
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.soaking import checks
from benchmarks.soaking.clients import EXPLAINED, Visitor
from benchmarks.soaking.holds import HoldWatch
from benchmarks.soaking.service import Sample, Service
from benchmarks.soaking.site import FaultySite
from benchmarks.support.report import print_table
from benchmarks.support.timing import scratch

# Shares of the whole time. The stretch between the two sets of kills is left in peace.
EARLY_KILLS, CALM, LATE_KILLS = (0.01, 0.2), (0.2, 0.9), (0.9, 1.0)
PARTS_OF_THE_CALM = 4
SECONDS_TO_CATCH_UP = 120


def endure(service: Service, watch: HoldWatch, seconds: float, seed: int) -> list[Sample]:
    """Kill the service now and then. Return the samples of the calm stretch, one a second."""
    chance, started, samples = random.Random(seed), time.monotonic(), []
    kills = sorted(chance.uniform(*span) for span in [EARLY_KILLS] * 6 + [LATE_KILLS] * 2)
    while (now := (time.monotonic() - started) / seconds) < 1 or kills:
        if kills and kills[0] <= now:
            del kills[0]
            service.stop(kill=True)
            service.start()
        time.sleep(chance.uniform(0.5, 1.5))
        watch.look()
        sample = service.sample()
        if CALM[0] < now < CALM[1]:
            samples.append(sample)
    return samples


def catch_up(service: Service, items: int) -> list[str]:
    deadline = time.monotonic() + SECONDS_TO_CATCH_UP
    while True:
        time.sleep(10)
        if not (faults := list(checks.lost_items(service, items))) or time.monotonic() > deadline:
            return faults


def report_use(samples: list[Sample]) -> list[str]:
    size = len(samples) // PARTS_OF_THE_CALM
    parts = [samples[n * size : (n + 1) * size] for n in range(PARTS_OF_THE_CALM)]
    rows = []
    for number, part in enumerate(parts, 1):
        columns = zip(*part, strict=True)
        rows.append((number, *(f"{median(c):.4g} ({min(c):.0f}-{max(c):.0f})" for c in columns)))
    print("Quarters of the stretch without kills: median (least-most)\n")
    print_table(("Quarter", "Memory (MB)", "Open files", "Threads", "Processes"), rows)
    # In the first, caches fill.
    return list(checks.growth(parts[1], parts[-1]))


def soak(folder: Path, site: FaultySite, seconds: float, seed: int) -> list[str]:
    service = Service(folder, site.url, screenshot_period=seconds / 10)
    visitors = [Visitor(service, site, seed + n) for n in (1, 2)]
    watch = HoldWatch(folder / "marshal.db", site)
    service.start()
    try:
        for visitor in visitors:
            visitor.start()
        faults = report_use(endure(service, watch, seconds, seed))
        site.settle()
        for visitor in visitors:
            visitor.leave()
        faults += catch_up(service, site.items)
        if status := service.stop(kill=False):
            faults.append(f"SIGTERM gave exit status {status}.")
    finally:
        service.stop(kill=True)
        survivors = service.end_survivors()
    if survivors:
        faults.append(f"Processes were left behind: {', '.join(survivors)}.")
    outcomes = sum((visitor.outcomes for visitor in visitors), Counter())
    if set(outcomes) - EXPLAINED or outcomes["answered"] < outcomes.total() / 2:
        faults.append("Clients got errors that the faults and kills do not explain.")
    with closing(sqlite3.connect(folder / "marshal.db")) as db:
        # Pruning drops old rounds, so they cannot be counted.
        [(rounds,)] = db.execute("SELECT max(id) FROM round")
    print(f"Items: {site.items:,}\nThe site's answers: {dict(site.answers)}\nRounds: {rounds}")
    faults += watch.faults()
    print(f"Holds: {dict(watch.holds)}")
    print(f"Clients' requests: {dict(outcomes)}\nCores used: {service.cpu_seconds / seconds:.2f}")
    return [*faults, *checks.damage(service)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder in which the store and log stay")
    given = parser.parse_args()
    if given.minutes < 1:
        parser.error("--minutes must be 1 or more")
    with scratch() as folder, FaultySite(given.seed) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            faults = soak((given.keep or folder).resolve(), site, given.minutes * 60, given.seed)
        finally:
            site.shutdown()
    if faults:
        sys.exit("\n".join(["FAILED", *faults]))
    print("Passed: nothing was lost, doubled or left behind, and growth stayed within bounds.")


if __name__ == "__main__":
    main()
