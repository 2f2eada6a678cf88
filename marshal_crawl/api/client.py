"""Query a router from Python: `marshal_crawl.Client`."""

import socket
import warnings
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import orjson

from marshal_crawl.api.rows import as_pairs
from marshal_crawl.errors import IncompleteWarning
from marshal_crawl.model.tables import Row, Type, table_named
from marshal_crawl.router.protocol import (
    DEFAULT_HOST,
    DEFAULT_PORT,
    Code,
    RouterError,
    token_from_environment,
)

Reply = dict[str, Any]
_READ_BYTES = 1 << 16
_HEARTBEATS_IN_A_TIMEOUT = 4


class _Channel:
    def __init__(self, address: tuple[str, int], timeout: float | None) -> None:
        self.socket = socket.create_connection(address, timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.reader = self.socket.makefile("rb", _READ_BYTES)

    def begin(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        return self.reader.readline()

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Client:
    """A router's client. Requests may be nested, or come from several threads.

    `token` defaults to MARSHAL_TOKEN. `timeout` is how many seconds the router may be silent; it
    sends heartbeats while it works, so a query may take any time.
    """

    def __init__(
        self,
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        *,
        token: str | None = None,
        timeout: float | None = 300,
    ) -> None:
        self._address = (host, port)
        self._timeout = timeout
        self._common = {
            "token": token or token_from_environment(),
            "heartbeat": timeout and timeout / _HEARTBEATS_IN_A_TIMEOUT,
        }
        self._idle: list[_Channel] = []

    def rows(
        self,
        table: str,
        connection: str,
        columns: Iterable[str] | str | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        source: str | None = None,
        limit: int | None = None,
        **options: object,
    ) -> Iterator[Row]:
        """Yield the rows that `marshal_crawl.rows` would give.

        Dropping the iterator stops the query.

        An error reply raises `RouterError`; an incomplete answer warns with `IncompleteWarning`.
        """
        for name, value in as_pairs(options):
            connection += ';{}="{}"'.format(name, value.replace('"', '""'))
        names = columns if columns is None or isinstance(columns, str) else list(columns)
        keys = {"columns": names, "where": where and dict(where), "source": source, "limit": limit}
        binary: list[str] | None = None
        for reply in self.ask(table=table, connection=connection, **keys):
            if (row := reply.get("row")) is not None:
                if binary is None:
                    binary = [c.name for c in table_named(table).columns if c.type is Type.BYTES]
                for name in binary:
                    if row.get(name) is not None:
                        row[name] = b64decode(row[name])
                yield row
            elif shortfall := shortfall_of(reply):
                warnings.warn(shortfall, IncompleteWarning, stacklevel=2)

    def ask(self, **keys: object) -> Iterator[Reply]:
        """Yield any request's replies as they are sent, up to and with `done`."""
        given = {k: v for k, v in {"id": 1, **self._common, **keys}.items() if v is not None}
        channel = None
        try:
            channel, line = self._begin(orjson.dumps(given) + b"\n")
            while "done" not in (reply := _read_reply(line)):
                yield reply
                line = channel.reader.readline()
            self._idle.append(channel)
            channel = None
            yield reply
        except OSError as error:
            host, port = self._address
            message = f"No answer from a router at {host}, port {port}: {error.strerror or error}."
            raise RouterError(Code.NO_ANSWER, message) from None
        finally:
            if channel:
                channel.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    __del__ = close

    def _begin(self, request: bytes) -> tuple[_Channel, bytes]:
        """Return a channel with the request under way, and its first reply."""
        while True:
            channel = None
            with suppress(IndexError):
                channel = self._idle.pop()
            is_new = channel is None
            channel = channel or _Channel(self._address, self._timeout)
            try:
                if (line := channel.begin(request)) or is_new:
                    return channel, line
            except BaseException as error:
                # A router that has restarted has closed the idle ones.
                if is_new or not isinstance(error, ConnectionError):
                    channel.close()
                    raise
            channel.close()


def _read_reply(line: bytes) -> Reply:
    if not line.endswith(b"\n"):
        raise ConnectionError("the connection closed before the answer's end")
    try:
        reply: Reply = orjson.loads(line)
    except orjson.JSONDecodeError:
        raise ConnectionError("what listens there does not answer in JSON") from None
    if "error" in reply:
        raise RouterError(reply["error"]["code"], reply["error"]["message"])
    return reply


def shortfall_of(reply: Reply) -> str | None:
    """Return why an answer is incomplete, unless the caller itself stopped it."""
    if reply.get("complete", True) or "stopped" in reply:
        return None
    return f"The answer is incomplete. {reply.get('message', '')}".rstrip()
