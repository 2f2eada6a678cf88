"""Run a crawl in a child process, and give its rows to a Python caller.

Twisted's reactor starts only once in a process, and never inside a running event loop. The rows
wait in a temporary file, so a slow reader holds nothing up and the caller never opens the store.
"""

import json
import pickle
import pkgutil
import subprocess
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import SEEK_CUR
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

from marshal_crawl.children import start_child
from marshal_crawl.errors import IncompleteWarning, MarshalError, OutputError, RunFailed
from marshal_crawl.logs import show_messages
from marshal_crawl.model.outcome import Outcome, State
from marshal_crawl.model.tables import Row

if TYPE_CHECKING:
    from marshal_crawl.runner import Runner

_POLL_SECONDS = 0.05
_STOP_SECONDS = 10
_SIZE_BYTES = 8


def rows_from_child(work: str, **arguments: Any) -> Iterator[Row]:
    """Yield the rows that `work` sends. Dropping the iterator stops the child.

    `work` is "module:function", an `async (runner, send, **arguments) -> Outcome`.
    """
    last: Any = None
    with TemporaryDirectory() as folder, Path(folder, "rows").open("x+b") as spool:
        request = {"work": work, "arguments": arguments, "spool": spool.name}
        with start_child(__name__, request, None) as child:
            assert child.stdin
            try:
                for last in _read(spool, child):
                    if isinstance(last, dict):
                        yield last
            finally:
                # The end of its input tells the child to stop, also when we are killed.
                child.stdin.close()
                try:
                    child.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    child.kill()
    if not isinstance(last, tuple):
        raise RunFailed("The crawl's process ended unexpectedly.")
    state, message = last
    if state is State.FAILED:
        raise RunFailed(message)
    if state is not State.DONE:
        warnings.warn(message, IncompleteWarning, stacklevel=2)


def _read(spool: IO[bytes], child: subprocess.Popen[bytes]) -> Iterator[Any]:
    while True:
        has_ended = child.poll() is not None
        while head := spool.read(_SIZE_BYTES):
            size = int.from_bytes(head)
            data = spool.read(size) if len(head) == _SIZE_BYTES else b""
            if not data or len(data) < size:
                spool.seek(-len(head) - len(data), SEEK_CUR)
                break
            yield pickle.loads(data)
        if has_ended:
            return
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)


def main() -> None:
    from marshal_crawl.runner import cancel_at_end_of_input, run

    show_messages(quiet=True)
    request = json.loads(sys.stdin.buffer.readline())
    spool = Path(request["spool"]).open("ab")  # noqa: SIM115 (open until the process ends)

    def write(values: Iterable[object]) -> None:
        try:
            for data in map(pickle.dumps, values):
                spool.write(len(data).to_bytes(_SIZE_BYTES) + data)
            spool.flush()
        except OSError as error:
            raise OutputError(f"Cannot write to the temporary folder: {error.strerror}.") from error

    async def send(rows: Iterable[Row]) -> None:
        write(rows)

    async def work(runner: "Runner") -> Any:
        cancel_at_end_of_input()
        return await pkgutil.resolve_name(request["work"])(runner, send, **request["arguments"])

    try:
        outcome: Outcome = run(work)
        outcome.raise_if_failed()
        write([(outcome.state, outcome.summary())])
    except MarshalError as error:
        write([(State.FAILED, str(error))])
