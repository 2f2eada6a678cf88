"""Say why a POST failed, as a code that scripts can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from marshal_crawl.errors import BadInput, MarshalError, RunFailed


class PostErrorCode(Enum):
    """Each value is the category and the error type. The code itself is the name in lower case."""

    DESTINATION_MISSING = "input", "DestinationMissing"
    DESTINATION_NOT_FOUND = "input", "DestinationNotFound"
    BAD_DESTINATION = "input", "BadDestination"
    BAD_OPTION = "input", "BadOption"
    FILE_UNREADABLE = "input", "FileUnreadable"
    UNKNOWN_HOST = "network", "UnknownHost"
    CONNECT_FAILED = "network", "ConnectFailed"
    CONNECT_TIMEOUT = "network", "ConnectTimeout"
    READ_TIMEOUT = "network", "ReadTimeout"
    TLS_FAILED = "network", "TlsFailed"
    PROXY_FAILED = "network", "ProxyFailed"
    BROKEN_ANSWER = "network", "BrokenAnswer"
    HTTP_STATUS = "http", "HttpStatus"
    REDIRECT_REFUSED = "http", "RedirectRefused"
    TOO_LARGE = "http", "TooLarge"
    OUTPUT_UNWRITABLE = "local", "OutputUnwritable"
    COOKIES_UNREADABLE = "local", "CookiesUnreadable"


class PostError(MarshalError):
    def __init__(self, code: PostErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code.name.lower()
        self.category, self.type = code.value
        self.status: int | None = None
        # The requests that were made, with what came of each.
        self.trace: list[str] = []

    def __str__(self) -> str:
        return str(self.args[1])


class _BadPost(PostError, BadInput):
    pass


class _FailedPost(PostError, RunFailed):
    pass


def failed(code: PostErrorCode, message: str) -> PostError:
    return (_BadPost if code.value[0] == "input" else _FailedPost)(code, message)


@contextmanager
def coded(code: PostErrorCode, kind: type[MarshalError] = MarshalError) -> Iterator[None]:
    """Gives a code to the errors of parts that know nothing of POST."""
    try:
        yield
    except PostError:
        raise
    except kind as error:
        raise failed(code, str(error)) from error.__cause__


def variables(error: PostError | None) -> dict[str, str | None]:
    """Return dataSpider's six error variables."""
    trace = None if error is None else "\n".join([*error.trace, f"{error.type}: {error}"])
    return {
        "message_category": error.category if error else None,
        "message_code": error.code if error else None,
        "message_level": "ERROR" if error else None,
        "error_type": error.type if error else None,
        "error_message": str(error) if error else None,
        "error_trace": trace,
    }
