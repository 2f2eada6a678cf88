"""Open a connection, and say what went wrong without the password."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import NumericBinaryLoader

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limits

_DEFAULTS: dict[str, Any] = {
    "application_name": "marshal-crawl",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}
_SETTINGS = """
    -- Every query is a walk along indexes. A plan made while a table was small must not scan it.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_material = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_sort = off; SET jit = off;
    -- A new run or theme is in no statistics, so its value would mislead the planner.
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    -- The locks of a machine that has vanished, or of a writer that is frozen, come free.
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET idle_in_transaction_session_timeout = '{lease}s'"""
_AMBIGUOUS = re.compile(r"://([^/@]*@[^?]*@|[^/@]*/[^?]*@)")


class _SumLoader(NumericBinaryLoader):
    def load(self, data: Any) -> Any:
        """Read a number. The sum of integers is an integer, as in SQLite."""
        number = super().load(data)
        return int(number) if number == int(number) else float(number)


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            given = None
        # libpq would take a part of such a password for the host, and show it.
        if given is None or _AMBIGUOUS.search(url) or not _are_ports(given.get("port")):
            raise BadInput(
                "The store's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
                "In a password, write @ as %40, / as %2F and % as %25."
            )
        self.arguments: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "utf8"}
        port = f":{given['port']}" if "port" in given else ""
        # They may choose a schema, and so another store in the same database.
        options = f"?options={given['options']}" if "options" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}{options}"

    def connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, **self.arguments
        )
        connection.adapters.register_loader("numeric", _SumLoader)
        connection.execute(_SETTINGS.format(lease=limits().lease_seconds))
        return connection


def _are_ports(text: object) -> bool:
    return re.fullmatch(r"[\d,]*", str(text or "")) is not None


def cause_of(error: psycopg.Error) -> str:
    """Return an error's first line. The others may quote a row."""
    return str(error).partition("\n")[0].removeprefix("connection failed: ").rstrip(". ")
