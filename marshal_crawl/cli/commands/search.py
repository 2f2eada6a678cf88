"""Declare the command `search`."""

import re
import sys
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import Store
from marshal_crawl.model.names import unknown


def search(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="WORDS", help='Words, "a phrase", field:word, a OR b, -unwanted.'),
    ] = None,
    theme: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this theme, indexed first if need be.")
    ] = None,
    page: Annotated[int, typer.Option(metavar="N", help="Which page of hits.")] = 1,
    limit: Annotated[int, typer.Option(metavar="N", help="Hits to a page.")] = 10,
    as_json: Annotated[
        bool, typer.Option("--json", help="JSON Lines, as when the output is not a terminal.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First make the index anew from the store.")
    ] = False,
    store: Store = None,
) -> None:
    """Search records and harvested pages in the local index."""
    from marshal_crawl.cli.search_report import print_results, update_index
    from marshal_crawl.errors import BadInput
    from marshal_crawl.search.searcher import Search, SearchRequest
    from marshal_crawl.store.db.connect import open_store

    _refuse_options(context, words or [])
    if words is None and not rebuild:
        raise BadInput("Give the words to search for.")
    question = SearchRequest(" ".join(words or ()), theme, page, limit, with_private=True)
    with open_store(store, create=False) as db:
        folder = update_index(db, theme, rebuild)
        if words is not None:
            results = Search(db, question).run(folder)
            print_results(db, question, results, as_json or not sys.stdout.isatty())


def _refuse_options(context: typer.Context, words: list[str]) -> None:
    """Refuse a mistyped option.

    `-closed` is a word to leave out, but `--them` and `-o` are meant as options.
    """
    if "-h" in words:
        typer.echo(context.get_help())
        raise typer.Exit
    for word in words:
        if found := re.fullmatch(r"(--[\w-]+)(?:=.*)?|(-[a-zA-Z])", word):
            known = (name for each in context.command.params for name in each.opts)
            raise unknown("option", found[1] or found[2], (n for n in known if n.startswith("-")))


def register(app: typer.Typer) -> None:
    # With `-h` as an option, `-horse` would ask for help.
    settings = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
    app.command(context_settings=settings)(search)
