"""Declare the command `demo`."""

from typing import Annotated

import typer


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Only serve the site, until Ctrl-C.")
    ] = False,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="For --serve.")] = 8765,
) -> None:
    """Take a tour on a bundled site. It needs no network and leaves no file."""
    from marshal_crawl.cli.tour import serve_demo, take_tour

    if serve:
        serve_demo(port)
    else:
        take_tour()


def register(app: typer.Typer) -> None:
    app.command()(demo)
