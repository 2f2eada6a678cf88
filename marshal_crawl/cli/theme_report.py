"""Carry out the `theme` commands in a terminal, and print what they show."""

import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from marshal_crawl.cli.terminal import printable
from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput, NotStored, RunFailed
from marshal_crawl.export.outputs import StandardOutput, is_folder, open_output
from marshal_crawl.export.records import export_theme, write_records
from marshal_crawl.export.tables import written
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.outcome import State, counted
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.model.url_secrets import home_of
from marshal_crawl.runner import run
from marshal_crawl.store.db.connect import locate_store, open_store
from marshal_crawl.store.themes.clues import first_clue
from marshal_crawl.themes.clue_urls import clue_url
from marshal_crawl.themes.loader import load_step
from marshal_crawl.themes.preview import preview
from marshal_crawl.themes.replay import Replayed
from marshal_crawl.themes.rows import detail_themes, theme_rows
from marshal_crawl.themes.run import load_run, run_themes

T = TypeVar("T")
_MISFITS_SHOWN = 5


def show_preview(
    folder: Path,
    name: str,
    url: str | None,
    parameters: list[str],
    store: str | None,
    as_json: bool,
) -> None:
    theme, step = load_step(folder, name, _pairs(parameters))
    clue = _clue(theme, url, locate_store(store, folder.parent))
    result = _fetching(partial(preview, theme, step, clue))
    for line in [_json(result)] if as_json else _lines(result):
        print(printable(line))
    if result["problem"]:
        raise RunFailed(printable(result["problem"]))


def show_new(folder: Path, name: str, urls: list[str], examples: list[str]) -> None:
    from marshal_crawl.themes.infer.examples import read_examples
    from marshal_crawl.themes.new import write_new_theme

    values = read_examples(examples)
    new = _fetching(partial(write_new_theme, folder, name, urls, values))
    print(*map(printable, new.text.splitlines()), sep="\n")
    print(f"Saved {new.path}. `marshal-crawl theme run {name}` gives its records.", file=sys.stderr)
    if new.variables:
        names = ", ".join(new.variables)
        print(f"Secrets are not saved. Set these variables: {names}.", file=sys.stderr)


def show_run(
    folder: Path,
    name: str,
    parameters: list[str],
    store: str | None,
    target: str | None,
    details: bool,
) -> int:
    """Run a theme and write its records. Return the exit status; raise if nothing is written."""
    steps = load_run(folder, name, _pairs(parameters))
    theme = steps[0][0]
    if details:
        detail_themes(theme)
    if target and not is_folder(target):
        # A file that cannot be written is better refused before the crawl.
        open_output(target, [field.column for field in theme.extraction.fields]).discard()
    with open_store(locate_store(store, folder.parent)) as db:
        outcomes = run(lambda runner: run_themes(steps, db, runner.network, runner.theme))
        for outcome in outcomes:
            if outcome is outcomes[0] or details or outcome.state is State.INTERRUPTED:
                outcome.raise_if_failed()
            print(printable(outcome.summary()), file=sys.stderr)
        if target and not details:
            count = export_theme(db, name, target)
        else:
            count = write_records(*theme_rows(db, theme, details), target or "-")
    if target and target != "-":
        print(written(count, target), file=sys.stderr)
    if not (details or theme.extraction.fields) and theme.clue_themes:
        advice = "For the records of the pages that it leads to, add --details."
        print(f"The theme {name} has no fields of its own. {advice}", file=sys.stderr)
    return 0 if all(outcome.state is State.DONE for outcome in outcomes) else 3


def _fetching(work: Callable[[Network], Awaitable[T]]) -> T:
    """Return what `work` gives, its requests passing the user's middlewares as a crawl's do."""
    return run(lambda runner: runner.with_middlewares(lambda: work(runner.network)))


def _pairs(parameters: list[str]) -> list[Pair]:
    return [(key, value) for key, _, value in (each.partition("=") for each in parameters)]


def _clue(theme: Theme, url: str | None, store: str) -> Clue:
    if url or theme.start:
        chosen = clue_url(url, "URL") if url else theme.start[0]
        return Clue(0, chosen, home_of(chosen))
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


def show_repair(folder: Path, name: str, store: str | None, write: bool, force: bool) -> None:
    from marshal_crawl.themes.repair import apply_repair, propose_repair

    path = folder / f"{name}.toml"
    with open_store(locate_store(store, folder.parent), create=False) as db:
        repair = propose_repair(db, folder, name)
        for part, old, new in repair.edits:
            lines = (f"- {part} = {old}", f"+ {part} = {new}")
            print(*map(printable, lines), sep="\n", file=sys.stderr)
        for doubt in repair.doubts[:_MISFITS_SHOWN]:
            print(printable(f"In doubt: {doubt}."), file=sys.stderr)
        replayed = apply_repair(db, folder, name, repair, force=force) if write else repair.replayed
    if repair.edits:
        flags = "--write --force" if repair.doubts else "--write"
        print(f"Saved {path}." if write else f"{flags} saves this in {path}.", file=sys.stderr)
    elif not repair.lost:
        print("No other selector does better on the newest stored pages.", file=sys.stderr)
    if repair.lost:
        raise RunFailed(
            f"No selector gives all that {', '.join(repair.lost)} gave before, so no record "
            f"was changed. Edit that in {path}, then run `theme replay {name}`."
        )
    show_replay(name, replayed)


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
            f"Edit it, or apply it with `theme replay {name} --force`."
        )
