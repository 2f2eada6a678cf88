"""Read a request's keys, and check each. A null is the same as no key."""

import hmac
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import split_list, unknown
from marshal_crawl.model.tables import Table, table_named
from marshal_crawl.router.protocol import Code, RouterError

_COMMON_KEYS = ("id", "op", "token", "heartbeat")
_ID_BYTES = 1024
_LARGEST = 2**53


@contextmanager
def refused_as(code: Code) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise RouterError(code, str(error)) from None


def bad_request(message: str) -> RouterError:
    return RouterError(Code.BAD_REQUEST, message)


class Request:
    def __init__(self, line: bytes) -> None:
        try:
            keys = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            message = f"The line is not UTF-8 JSON: {error.msg} at column {error.colno}."
            raise RouterError(Code.BAD_JSON, message) from None
        if not isinstance(keys, dict):
            raise bad_request("A request must be a JSON object.")
        self._keys: dict[str, Any] = keys
        self.id = self.identifier("id")

    def has(self, key: str) -> bool:
        return self._keys.get(key) is not None

    def allow_only(self, keys: Collection[str]) -> None:
        for key in self._keys:
            if key not in keys and key not in _COMMON_KEYS and self.has(key):
                raise unknown("key", key, (*keys, *_COMMON_KEYS))

    def has_token(self, token: str) -> bool:
        given = self._keys.get("token")
        expected = token.encode(errors="surrogateescape")
        return isinstance(given, str) and hmac.compare_digest(given.encode(), expected)

    def identifier(self, key: str) -> bytes:
        """Return an id as JSON, which is how ids are compared and repeated."""
        try:
            encoded = orjson.dumps(self._keys.get(key))
        except orjson.JSONEncodeError:
            raise bad_request(f"The {key} is nested too deeply.") from None
        if len(encoded) > _ID_BYTES:
            raise bad_request(f"The {key} must be at most {_ID_BYTES:,} bytes.")
        # orjson's result keeps a buffer much larger than itself.
        return bytes(memoryview(encoded))

    def text(self, key: str) -> str | None:
        value = self._keys.get(key)
        if value is None or isinstance(value, str):
            return value
        raise bad_request(f"{key} must be a string.")

    def required_text(self, key: str) -> str:
        if (value := self.text(key)) is None:
            raise bad_request(f"The request needs the key {key}.")
        return value

    def whole(self, key: str) -> int | None:
        value = self._keys.get(key)
        if value is None:
            return None
        if type(value) in (int, float) and 0 <= value < _LARGEST and not value % 1:
            return int(value)
        raise bad_request(f"{key} must be a whole number, 0 or more.")

    def seconds(self, key: str, least: float) -> float | None:
        value: float | None = self._keys.get(key)
        if value is None or (type(value) in (int, float) and least <= value < _LARGEST):
            return value
        raise bad_request(f"{key} must be a number of seconds, {least:g} or more.")

    def names(self, key: str) -> tuple[str, ...] | None:
        value = self._keys.get(key)
        if value is None:
            return None
        names = split_list(value) if isinstance(value, str) else value
        if isinstance(names, list) and names and all(isinstance(name, str) for name in names):
            return tuple(dict.fromkeys(names))
        raise bad_request(f"{key} must be a list of one or more names.")

    def mapping(self, key: str) -> dict[str, Any]:
        value = self._keys.get(key)
        if value is None or isinstance(value, dict):
            return value or {}
        raise bad_request(f"{key} must be an object.")

    def table(self) -> Table:
        with refused_as(Code.UNKNOWN_TABLE):
            return table_named(self.required_text("table"))
