"""Define what the router and its clients agree on."""

import os
from enum import StrEnum, auto

from marshal_crawl.errors import MarshalError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8080


class Code(StrEnum):
    BAD_JSON = auto()
    LINE_TOO_LONG = auto()
    BAD_REQUEST = auto()
    UNKNOWN_OP = auto()
    UNKNOWN_TABLE = auto()
    UNKNOWN_COLUMN = auto()
    BAD_CONNECTION = auto()
    OFF_SITE = auto()
    UNAUTHORIZED = auto()
    TOO_MANY_SIGN_INS = auto()
    HTTP_REFUSED = auto()
    TOO_MANY_CONNECTIONS = auto()
    NOT_STORED = auto()
    RUN_FAILED = auto()
    STORE_FAILED = auto()
    SHUTTING_DOWN = auto()
    INTERNAL_ERROR = auto()
    # The client's own; no router sends it.
    NO_ANSWER = auto()


_BAD_INPUT = ("bad_", "unknown_", Code.LINE_TOO_LONG, Code.OFF_SITE)


class RouterError(MarshalError):
    """An error reply. `code` is text, since a newer router may know more codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.exit_status = 2 if code.startswith(_BAD_INPUT) else 1

    def __str__(self) -> str:
        return self.message


def token_from_environment() -> str | None:
    return os.environ.get("MARSHAL_TOKEN", "").strip() or None
