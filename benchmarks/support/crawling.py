"""One timed crawl, and the rows that it wrote."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.support.timing import SCRAPY, Measurement, measure, scratch

CONNECTIONS = 16
COLUMNS = "Url,Title,StatusCode,MD5"


@dataclass(frozen=True)
class Crawl(Measurement):
    rows: list[dict[str, Any]]


def scrapy_crawl(url: str, spider: str = "page", **options: object) -> Crawl:
    """Our `scrapy crawl`, into a new store."""
    options = {"url": url, "columns": COLUMNS, "max_connections_per_host": CONNECTIONS, **options}
    arguments = [part for name, value in options.items() for part in ("-a", f"{name}={value}")]
    with scratch() as folder:
        output, store = folder / "rows.jsonl", folder / "marshal.db"
        command = [*SCRAPY, "crawl", spider, *arguments, "-O", str(output)]
        return _with_rows(measure(command, env={"MARSHAL_STORE": str(store)}), output)


def baseline_crawl(url: str, module: str, *more: str) -> Crawl:
    """A module of benchmarks/baselines/ that takes a URL, an output file and the connections."""
    with scratch() as folder:
        output = folder / "rows.jsonl"
        program = [sys.executable, "-m", f"benchmarks.baselines.{module}"]
        # Outside the checkout, Scrapy does not find our project's settings.
        run = measure([*program, url, output, str(CONNECTIONS), *more], cwd=folder)
        return _with_rows(run, output)


def _with_rows(run: Measurement, output: Path) -> Crawl:
    with output.open("rb") as lines:
        return Crawl(run.seconds, run.peak_mb, run.output, [json.loads(line) for line in lines])
