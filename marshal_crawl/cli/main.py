"""Run `marshal-crawl`. Commands import their work late, so that `--help` is quick."""

import errno
import io
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from marshal_crawl.cli import commands
from marshal_crawl.errors import MarshalError
from marshal_crawl.logs import show_messages
from marshal_crawl.memory import tune_garbage_collector
from marshal_crawl.version import VERSION


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"marshal-crawl {VERSION}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Point it at a web site and get tables."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # Those would show local variables, secrets among them.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    tune_garbage_collector()
    show_messages()
    # Data is UTF-8, whatever the locale or the code page of a Windows pipe.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    try:
        build_app()(prog_name="marshal-crawl")
    except MarshalError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            # The reader has all it wants, as with `| head`.
            _drop_output()
        else:
            print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        _drop_output()
        sys.exit(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")


def _drop_output() -> None:
    """Discard standard output. Python must not try to flush it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
