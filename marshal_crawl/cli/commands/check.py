"""Declare the command `check`."""

from typing import Annotated

import typer

Crontab = Annotated[
    str | None,
    typer.Argument(
        metavar="[FILE]",
        help="Default: crontab.xml here, else in ~/.datascraper.",
        show_default=False,
    ),
]


def check(file: Crontab = None) -> None:
    """Print a crontab as it was understood, then its problems. Fetches nothing."""
    from marshal_crawl.cli.check_report import print_plans, print_problems
    from marshal_crawl.schedule.checks import with_theme_problems
    from marshal_crawl.schedule.crontab.parameters import errors_among
    from marshal_crawl.schedule.plan import find_crontab, read_bytes, read_plans
    from marshal_crawl.schedule.rehearsal import rehearsed

    path = find_crontab(file)
    plans = with_theme_problems(read_plans(path, read_bytes(path)), path.parent)
    plans = [rehearsed(plan, path.parent) for plan in plans]
    problems = [problem for plan in plans for problem in plan.problems]
    print_plans(plans)
    print_problems(path, problems)
    raise typer.Exit(2 if errors_among(problems) else 0)


def register(app: typer.Typer) -> None:
    app.command()(check)
