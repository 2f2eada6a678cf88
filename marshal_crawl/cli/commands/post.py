"""Declare the command `post`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def _text(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description)


def post(
    file: Annotated[str, _text("BODY", "The file to send; - for standard input.", "--file")],
    output: Annotated[
        str, _text("FILE", "Where the answer goes; - for standard output.", "--output", "-o")
    ],
    destination: Annotated[
        str, typer.Argument(metavar="DESTINATION", help="A URL, or a name in destinations.toml.")
    ] = "",
    path: Annotated[str, _text("P", "Added to the destination's URL.", "--path")] = "",
    content_type: Annotated[str, _text("TYPE", "The type of the file.")] = "text/plain",
    xhtml: Annotated[bool, typer.Option("--xhtml", help="Save the answer as XHTML.")] = False,
    username: Annotated[
        str | None, _text("U", "For Basic authentication, with MARSHAL_POST_PASSWORD.")
    ] = None,
    subdomain_cookies: Annotated[
        bool, typer.Option(help="Send the cookies of a parent domain too.")
    ] = True,
    timeout: Annotated[
        str | None, _text("S", "Seconds to connect, and the longest silence. Default: 60.")
    ] = None,
    proxy: Annotated[str | None, _text("URL", "A proxy, or none.")] = None,
    any_status: Annotated[
        bool, typer.Option("--any-status", help="Save a 4xx or 5xx answer too, as a success.")
    ] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send again if the server redirects the POST.")
    ] = False,
    destinations: Annotated[str, _text("FILE", "The named destinations.")] = "destinations.toml",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the status and the error variables.")
    ] = False,
) -> None:
    """POST a file and save the answer."""
    from marshal_crawl.file_post.errors import PostError, PostErrorCode, failed, variables
    from marshal_crawl.file_post.request import PostRequest
    from marshal_crawl.file_post.send import send

    def report(status: int | None, error: PostError | None) -> None:
        if as_json:
            print(json.dumps({"status": status, **variables(error)}))

    order = PostRequest(
        destination=destination,
        destinations=Path(destinations),
        file=file,
        output=output,
        path=path,
        content_type=content_type,
        xhtml=xhtml,
        username=username,
        subdomain_cookies=subdomain_cookies,
        timeout=timeout,
        proxy=proxy,
        any_status=any_status,
        resend=resend,
    )
    try:
        if as_json and output == "-":
            raise failed(
                PostErrorCode.BAD_OPTION, "--json takes standard output, so name an output file."
            )
        posted = send(order)
    except PostError as error:
        report(error.status, error)
        raise
    report(posted.status, None)
    if output != "-":
        print(posted.summary(output), file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(post)
