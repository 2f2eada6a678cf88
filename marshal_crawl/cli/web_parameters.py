"""The options of `web` that `serve --web` has too."""

from typing import Annotated

import typer

DEFAULT_WEB_PORT = 8081
WebPort = Annotated[
    int, typer.Option(metavar="P", min=0, max=65535, help="The web server's; 0 takes a free one.")
]
PublicSearch = Annotated[
    bool, typer.Option("--public-search", help="Let anyone search, with no password.")
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host", metavar="NAME", help="A name that the web server goes by. May be repeated."
    ),
]
