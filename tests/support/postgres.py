"""A PostgreSQL server of our own on loopback, from Debian's package."""

import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

# PostgreSQL refuses to run as root.
_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
QUICK = ("fsync=off", "autovacuum=off", "shared_buffers=32MB")


def program(name):
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = installed[-1] if installed else shutil.which(name)
    assert found, f"{name} is missing. Install PostgreSQL: scripts/system-packages.sh test"
    return found


class PostgresServer:
    def __init__(self, settings=QUICK):
        self.password = secrets.token_hex(8)
        self._settings = ("listen_addresses=127.0.0.1", "unix_socket_directories=", *settings)
        self._numbers = itertools.count()
        self._folder = Path(tempfile.mkdtemp(prefix="marshal-postgres-"))
        (self._folder / "password").write_text(self.password)
        if _USER:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, _USER["user"], _USER["group"])
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        options = "-D data -U marshal --pwfile password -A password -E UTF8 --no-locale --no-sync"
        assert self._spawn("initdb", *options.split()).wait() == 0, self._log()
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://marshal:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"store{next(self._numbers)}"
        self._administer(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        self._administer(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def start(self):
        settings = [part for setting in self._settings for part in ("-c", setting)]
        self._process = self._spawn("postgres", "-D", "data", "-p", str(self.port), *settings)
        while True:
            try:
                return self._administer("SELECT 1")
            except psycopg.OperationalError:
                assert self._process.poll() is None, self._log()
                time.sleep(0.02)

    def stop(self, mode="fast"):
        """With "immediate" it ends as in a crash."""
        self._spawn("pg_ctl", "stop", "-D", "data", "-m", mode, "--no-wait").wait()
        self._process.wait()

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def _administer(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)

    def _spawn(self, name, *arguments):
        with (self._folder / "log").open("ab") as log:
            command = [program(name), *arguments]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **_USER)

    def _log(self):
        return (self._folder / "log").read_text()
