"""Running the product as a user does: in its own process, in a folder of the test's."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.stores import sqlite_rows

ROOT = Path(__file__).parents[2]


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    def by_path(self):
        """The rows by their URL's path and query."""
        return {"/" + row["Url"].split("/", 3)[3]: row for row in self.rows}


class Product:
    def __init__(self, folder, postgres_store=None):
        self.folder = folder
        self.on_postgres = postgres_store is not None
        self.store = postgres_store or folder / "marshal.db"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("MARSHAL_") and not name.lower().endswith("_proxy")
        }
        self.environment = inherited | {
            "PYTHONPATH": str(ROOT),
            "PYTHONWARNINGS": "error:::marshal_crawl",
            "SCRAPY_SETTINGS_MODULE": "marshal_crawl.settings",
            # No name resolves unless a test says so.
            "MARSHAL_HOSTS": "*=",
        }
        if postgres_store:
            self.environment["MARSHAL_STORE"] = postgres_store
            self.environment["MARSHAL_INDEXES"] = str(folder / "indexes")
        self._started = []

    def start(self, *arguments, module="marshal_crawl", env=None, **popen):
        """A process that is killed at the end of the test at the latest."""
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | popen,
        )
        self._started.append(process)
        return process

    def run(self, *arguments, status=0, **options):
        """`marshal-crawl ARGUMENTS`. A status of None takes any."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=150)
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        assert "Traceback" not in stderr, stderr
        assert "ScrapyDeprecationWarning" not in stderr, stderr
        return Result(process.returncode, stdout, stderr)

    def harvest(self, connection, *arguments, **options):
        return self.run("harvest", connection, "-o", "-", *arguments, **options)

    def export(self, table, *arguments, **options):
        return self.run("export", table, "-o", "-", *arguments, **options).rows

    def scrapy(self, *arguments, **options):
        return self.run("crawl", *arguments, module="scrapy", **options)

    def sql(self, query, *parameters):
        if self.on_postgres:
            return self.store.rows(query, parameters)
        return sqlite_rows(self.store, query, parameters)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
