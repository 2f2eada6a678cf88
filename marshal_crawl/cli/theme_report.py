"""Print what `theme try` and `theme replay` show."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from marshal_crawl.cli.terminal import printable
from marshal_crawl.errors import BadInput, NotStored, RunFailed
from marshal_crawl.export.outputs import StandardOutput
from marshal_crawl.model.outcome import counted
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.model.urls import origin_text
from marshal_crawl.runner import run
from marshal_crawl.store.db.connect import locate_store, open_store
from marshal_crawl.store.themes.clues import first_clue
from marshal_crawl.themes.clue_urls import clue_url
from marshal_crawl.themes.loader import load_step
from marshal_crawl.themes.preview import preview
from marshal_crawl.themes.replay import Replayed

_MISFITS_SHOWN = 5


def show_preview(
    folder: Path,
    name: str,
    url: str | None,
    parameters: list[str],
    store: str | None,
    as_json: bool,
) -> None:
    pairs = [(key, value) for key, _, value in (each.partition("=") for each in parameters)]
    theme, step = load_step(folder, name, pairs)
    clue = _clue(theme, url, locate_store(store, folder.parent))
    result = run(lambda runner: preview(theme, step, clue, runner.network))
    for line in [_json(result)] if as_json else _lines(result):
        print(printable(line))
    if result["problem"]:
        raise RunFailed(printable(result["problem"]))


def _clue(theme: Theme, url: str | None, store: str) -> Clue:
    if url or theme.start:
        chosen = clue_url(url, "URL") if url else theme.start[0]
        return Clue(0, chosen, origin_text(chosen) + "/")
    with suppress(NotStored), open_store(store, create=False) as db:
        if clue := first_clue(db, theme.name):
            return clue
    raise BadInput(f"{theme.name} has no start and no clues yet. Give a URL to try it on.")


def _lines(result: dict[str, Any]) -> list[str]:
    lines = [f"Page: {result['url']}", f"Records: {len(result['records'])}"]
    lines += [f"  {_json(record)}" for record in result["records"]]
    lines.append(f"Clues: {len(result['clues'])}")
    lines += [f"  {clue['theme']}  {clue['url']}" for clue in result["clues"]]
    by_click = "by a click" if result["next_click"] else "none"
    lines.append(f"Next page: {result['next_page'] or by_click}")
    lines += [f"Matched nothing: {k} ({v})" for k, v in result["matched_nothing"].items()]
    lines += [f"Unreadable: {name}: {why}" for name, why in result["unreadable"].items()]
    if result["left_out"]:
        lines.append(f"Left out for lack of a required field: {result['left_out']}")
    return lines


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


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
