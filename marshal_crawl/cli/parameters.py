"""Declare the arguments and options that several commands share."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from marshal_crawl.errors import BadInput

Connection = Annotated[
    str,
    typer.Argument(
        metavar="CONNECTION", help="The start URL and its options: 'example.org;maxDepth=2'."
    ),
]
Store = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="The store. Default: MARSHAL_STORE, else marshal.db."),
]
Columns = Annotated[
    str | None, typer.Option(metavar="A,B", help="The columns of the output, or all.")
]
OutputFile = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .jsonl, .json, .csv, .xlsx, .xml or .parquet file; - for standard output.",
    ),
]
Site = Annotated[str | None, typer.Option(metavar="URL", help="Only this site.")]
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


class ConnectionCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from marshal_crawl.model.options import SPECS, attribute_of, is_option

        flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        for previous, argument in zip(["", *args], args, strict=False):
            name, equals, _ = argument.partition("=")
            is_named = equals or name.startswith("--")
            if is_named and flags.isdisjoint((name, previous)) and is_option(name):
                # Not the value, which may be a password.
                option = SPECS[attribute_of(name)].name
                raise BadInput(
                    f"{option} goes in the connection string, with quotes around all of it: "
                    f'"https://example.org;{option}=..."'
                )
        return super().parse_args(ctx, args)
