"""Runs a whole process, and measures its wall time and the peak memory of its process tree."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
SAMPLE_SECONDS = 0.1

MARSHAL_CRAWL = (sys.executable, "-m", "marshal_crawl")
SCRAPY = (sys.executable, "-m", "scrapy")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    output: str


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        yield Path(folder)


def environment(more: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return variables for this checkout, with no proxy, user's setting or name that resolves."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("MARSHAL_", "SCRAPY_"))
    }
    # An installed program does not compile its modules at each start.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    return {**inherited, "PYTHONPATH": str(ROOT), "MARSHAL_HOSTS": "*=", **(more or {})}


def tree_memory_mb(pid: int, proportional: bool = False) -> float:
    """Resident memory, summed. Shared pages count in each process, or once if `proportional`."""
    resident = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                resident += (
                    process.memory_full_info().pss if proportional else process.memory_info().rss
                )
    return resident / 1e6


def measure(
    command: Sequence[str | Path],
    cwd: Path = ROOT,
    env: Mapping[str, str] | None = None,
    statuses: Container[int] = (0,),
) -> Measurement:
    """Ends the benchmark if the exit status is not among `statuses`. `env` adds variables."""
    samples = [0.0]
    ended = threading.Event()

    def sample(pid: int) -> None:
        while not ended.wait(SAMPLE_SECONDS):
            samples.append(tree_memory_mb(pid))

    started = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        threading.Thread(target=sample, args=[process.pid]).start()
        try:
            output, messages = process.communicate()
            seconds = time.perf_counter() - started
        finally:
            ended.set()
            process.kill()
    if process.returncode not in statuses:
        shown = " ".join(map(str, command))
        raise SystemExit(f"{messages[-3000:]}\nExit status {process.returncode}: {shown}")
    return Measurement(seconds, max(samples), output)
