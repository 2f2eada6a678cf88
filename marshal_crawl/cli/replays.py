"""What `theme replay` prints."""

import sys

from marshal_crawl.cli.tabular import printable
from marshal_crawl.errors import RunFailed
from marshal_crawl.export.outputs import StandardOutput
from marshal_crawl.themes.accepting import counted
from marshal_crawl.themes.replaying import Replayed

_MISFITS_SHOWN = 5


def show_replay(name: str, result: Replayed) -> None:
    StandardOutput().write(result.changes)
    for misfit in result.misfits[:_MISFITS_SHOWN]:
        print(printable(f"Does not fit: {misfit}."), file=sys.stderr)
    verb = "Records" if result.is_applied else "Nothing was stored. Records would be"
    misfits = f"; clues that do not fit: {len(result.misfits):,}" if result.misfits else ""
    pages = f"Stored pages of {name} read: {result.pages:,}{misfits}."
    print(f"{pages} {verb}: {counted(result.counts)}.", file=sys.stderr)
    if result.objection and not result.is_applied:
        raise RunFailed(
            f"The theme still looks broken: {result.objection.reason}. "
            "Repair it, or apply it with --force."
        )
