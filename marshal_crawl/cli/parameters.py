"""The arguments and options that several commands share."""

from typing import Annotated

import typer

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
        help="A .jsonl, .json, .csv, .xml or .parquet file; - for JSON Lines on standard output.",
    ),
]
Site = Annotated[str | None, typer.Option(metavar="URL", help="Only this site.")]
