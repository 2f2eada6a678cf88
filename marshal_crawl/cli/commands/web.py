"""Declare the command `web`."""

from typing import Annotated

import typer

from marshal_crawl.cli.parameters import (
    DEFAULT_WEB_PORT,
    AllowedHosts,
    PublicSearch,
    Store,
    WebPort,
)
from marshal_crawl.router.protocol import DEFAULT_HOST


def web(
    host: Annotated[
        str, typer.Option(metavar="H", help="Any but a loopback address needs an administrator.")
    ] = DEFAULT_HOST,
    port: WebPort = DEFAULT_WEB_PORT,
    public_search: PublicSearch = False,
    allowed_hosts: AllowedHosts = None,
    store: Store = None,
) -> None:
    """Run the search server and the web pages."""
    from marshal_crawl.cli.services import run_services
    from marshal_crawl.web.server import WebServer

    run_services([WebServer(host, port, public_search, allowed_hosts or ()).run], store)


def register(app: typer.Typer) -> None:
    app.command()(web)
