"""Declare the command `serve`."""

from pathlib import Path
from typing import Annotated

import typer

from marshal_crawl.cli.parameters import (
    DEFAULT_WEB_PORT,
    AllowedHosts,
    PublicSearch,
    Store,
    WebPort,
)
from marshal_crawl.errors import BadInput
from marshal_crawl.router.protocol import DEFAULT_HOST, DEFAULT_PORT


def serve(
    host: Annotated[
        str, typer.Option(metavar="H", help="Any but a loopback address needs MARSHAL_TOKEN.")
    ] = DEFAULT_HOST,
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="0 takes a free one.")
    ] = DEFAULT_PORT,
    public_only: Annotated[
        bool, typer.Option("--public-only", help="Let no request reach a private address.")
    ] = False,
    crontab: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also run this crontab.")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Also run the web server.")] = False,
    web_port: WebPort = DEFAULT_WEB_PORT,
    public_search: PublicSearch = False,
    allowed_hosts: AllowedHosts = None,
    store: Store = None,
) -> None:
    """Answer queries as JSON over TCP."""
    from marshal_crawl.cli.services import router_service, run_services
    from marshal_crawl.download.addresses import Reach

    reach, folder = Reach.PUBLIC if public_only else Reach.PRIVATE, Path()
    services = [router_service(host, port, reach)]
    if not web and (public_search or allowed_hosts or web_port != DEFAULT_WEB_PORT):
        raise BadInput("--web-port, --public-search and --allow-host go with --web.")
    if crontab is not None:
        from marshal_crawl.schedule.service import Schedule

        schedule = Schedule(crontab, store)
        services.append(schedule.run)
        store, folder = schedule.store, schedule.folder
    if web:
        from marshal_crawl.web.server import WebServer

        server = WebServer(host, web_port, public_search, allowed_hosts or (), reach, folder)
        services.append(server.run)
    run_services(services, store)


def register(app: typer.Typer) -> None:
    app.command()(serve)
