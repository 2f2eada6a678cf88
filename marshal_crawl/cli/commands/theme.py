"""Declare the `theme` commands."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import OutputFile, Store

Name = Annotated[str, typer.Argument(metavar="NAME", help="The theme in themes/NAME.toml.")]
Themes = Annotated[Path, typer.Option(metavar="FOLDER", help="The folder of the theme files.")]
Details = Annotated[
    bool, typer.Option("--details", help="Add the fields of each record's own page to its row.")
]
Examples = Annotated[
    list[str] | None,
    typer.Option(
        "--example",
        metavar="NAME=VALUE",
        help="A field, by a value that the first page shows. May be repeated.",
    ),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option("-a", metavar="NAME=VALUE", help="A parameter of the crawl, or an option."),
]

theme_app = typer.Typer(no_args_is_help=True, help="Write, try, run and repair themes.")


@theme_app.command()
def new(
    name: Name,
    urls: Annotated[
        list[str],
        typer.Argument(metavar="URL...", help="A list, or several pages with one record each."),
    ],
    examples: Examples = None,
    themes: Themes = Path("themes"),
) -> None:
    """Write a theme from its pages. Nothing is stored."""
    from marshal_crawl.cli.theme_report import show_new

    show_new(themes, name, urls, examples or [])


@theme_app.command()
def run(
    name: Name,
    output: OutputFile = None,
    details: Details = False,
    parameters: Parameters = None,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """Renew and crawl a theme and those that its clues lead to, and write its records."""
    from marshal_crawl.cli.theme_report import show_run

    raise typer.Exit(show_run(themes, name, parameters or [], store, output, details))


@theme_app.command("try")
def try_theme(
    name: Name,
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="Default: its first start URL or clue.")
    ] = None,
    parameters: Parameters = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """Show what a theme extracts from a page. Nothing is stored."""
    from marshal_crawl.cli.theme_report import show_preview

    show_preview(themes, name, url, parameters or [], store, as_json)


@theme_app.command()
def add(
    name: Name,
    urls: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="URL...", help="URLs, or files with one a line; - for standard input."
        ),
    ] = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", metavar="FILE", help="A file of URLs.")
    ] = None,
    renew: Annotated[bool, typer.Option("--renew", help="Make known ones due again.")] = False,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """Add clues to a theme."""
    from marshal_crawl.errors import BadInput
    from marshal_crawl.store.db.connect import locate_store, open_store
    from marshal_crawl.store.themes.clues import add_typed_clues
    from marshal_crawl.themes.clue_urls import gather_urls
    from marshal_crawl.themes.loader import load_theme

    load_theme(themes, name, fetches=False)
    found = gather_urls(urls or [], files or [])
    if not found:
        raise BadInput("No URL was given. Name some, or a file with one a line.")
    with open_store(locate_store(store, themes.parent)) as db:
        new = add_typed_clues(db, name, found, renew=renew)
    print(f"Clues of {name}: {new:,} added, {len(found) - new:,} known.", file=sys.stderr)


@theme_app.command()
def replay(
    name: Name,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Apply it even if the theme looks broken.")
    ] = False,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """Extract again from the stored pages, with no fetch. Prints the changes as JSON Lines."""
    from marshal_crawl.cli.theme_report import show_replay
    from marshal_crawl.store.db.connect import locate_store, open_store
    from marshal_crawl.themes.loader import load_theme
    from marshal_crawl.themes.replay import replay as replay_theme

    theme = load_theme(themes, name, fetches=False)
    with open_store(locate_store(store, themes.parent), create=False) as db:
        show_replay(name, replay_theme(db, theme, dry_run=dry_run, force=force))


@theme_app.command()
def repair(
    name: Name,
    write: Annotated[
        bool, typer.Option("--write", help="Save the new selectors, and replay.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --write: even if some changes are in doubt.")
    ] = False,
    themes: Themes = Path("themes"),
    store: Store = None,
) -> None:
    """After a redesign, learn new selectors from the records in force."""
    from marshal_crawl.cli.theme_report import show_repair

    show_repair(themes, name, store, write, force)


@theme_app.command()
def accept(name: Name, themes: Themes = Path("themes"), store: Store = None) -> None:
    """Release a held round: its records come into force as they are."""
    from marshal_crawl.model.outcome import counted
    from marshal_crawl.store.db.connect import locate_store, open_store
    from marshal_crawl.themes.accept import accept as accept_round

    with open_store(locate_store(store, themes.parent), create=False) as db:
        counts = accept_round(db, name)
    if counts is None:
        print(f"No round of {name} is held.", file=sys.stderr)
    else:
        print(f"Accepted. Records of {name}: {counted(counts)}.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.add_typer(theme_app, name="theme")
