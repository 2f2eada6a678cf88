"""Define what an operator can put right.

Each interface turns these into a message; bugs pass through.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class MarshalError(Exception):
    exit_status = 1


class BadInput(MarshalError):
    """An option, argument or file that cannot be understood."""

    exit_status = 2


class StoreError(MarshalError):
    """The store cannot be read or written."""


class NotStored(MarshalError):
    """The store has never held what was asked for."""


class OutputError(MarshalError):
    """An output file cannot be written."""


class RunFailed(MarshalError):
    """A run ended without a result."""


class SignInFailed(MarshalError):
    """A site did not let us in, or no longer does."""


class Interrupted(MarshalError):
    """The operator stopped the process."""

    exit_status = 130


class IncompleteWarning(UserWarning):
    """A run gave its rows, but a page gave no answer or a limit was hit."""


def unexpected(error: BaseException) -> RunFailed:
    return RunFailed(f"The run failed on an unexpected {type(error).__name__}: {error}")


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Explain a missing extra, around the import of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        # This interpreter's pip reads the extra from the installed package, whatever its source.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise MarshalError(
            f"This needs {error.name}, which comes with the extra `{extra}`. "
            f'Run: {python} -m pip install "marshal-crawl[{extra}]"'
        ) from error
