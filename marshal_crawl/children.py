"""Start a process of this package."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# The child must find this very package and the project's settings, installed or not.
_PROGRAM = (
    "import sys; sys.path += sys.argv[1:]; "
    "from marshal_crawl.memory import tune_garbage_collector; tune_garbage_collector(); "
    "from {} import main; main()"
)


def start_child(module: str, request: object, stdout: int | None) -> subprocess.Popen[bytes]:
    """Run a module in a new process.

    Its `main` gets the request as a line of JSON, and is to stop at the end of its input.
    """
    paths = [str(Path(__file__).parents[1]), *sys.path]
    command = [sys.executable, "-P", "-c", _PROGRAM.format(module), *paths]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout)
    assert child.stdin
    # Not as arguments, which other users can read.
    with suppress(BrokenPipeError):
        child.stdin.write(json.dumps(request).encode() + b"\n")
        child.stdin.flush()
    return child
