"""Find and load the themes of a folder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.extract.selectors import selector_problems
from marshal_crawl.model.accounts import with_cookies_in
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import fold, unknown
from marshal_crawl.model.options import SPECS, is_option, read_options
from marshal_crawl.model.themes.crawl_step import (
    PARAMETERS,
    CrawlStep,
    is_parameter,
    read_parameter,
)
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.model.toml_table import FileProblems, TomlFile
from marshal_crawl.project import user_options
from marshal_crawl.themes.theme_file import read_theme

FOLDER = Path("themes")


def theme_names(folder: Path = FOLDER) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml") if not path.name.startswith("."))


def load_theme(
    folder: Path,
    name: str,
    defaults: Iterable[Pair] | None = None,
    overrides: Iterable[Pair] = (),
    *,
    fetches: bool = True,
) -> Theme:
    """Load a theme.

    `folder` holds the theme files. Raises `FileProblems` for a file with mistakes.
    """
    known = theme_names(folder)
    if name not in known:
        raise _no_such_theme(folder, name, known)
    file = TomlFile(folder / f"{name}.toml")
    overrides = list(overrides)
    defaults = user_options() if defaults is None else defaults
    theme = read_theme(name, file.root, list(defaults), overrides, fetches=fetches)
    if not any(fold(key) == "cookies" for key, _ in overrides):
        theme = replace(theme, options=with_cookies_in(folder.parent, theme.options))
    problems = file.problems + selector_problems(theme.extraction.selectors)
    problems += [
        f"{rule.field.selector.place}: {_no_such_theme(folder, rule.theme, known)}"
        for rule in theme.extraction.clues
        if rule.theme not in known
    ]
    if problems:
        raise FileProblems(problems)
    return theme


def load_step(
    folder: Path, name: str, arguments: Iterable[Pair], defaults: Iterable[Pair] | None = None
) -> tuple[Theme, CrawlStep]:
    """Load a theme and its step from `-a` values, each a parameter of the step or an option."""
    parameters, options = {}, []
    for key, text in arguments:
        if is_parameter(key):
            attribute, value = read_parameter(key, text)
            parameters[attribute] = value
        elif is_option(key):
            options.append((key, text))
        else:
            known = [*PARAMETERS, *(spec.name for spec in SPECS.values())]
            raise unknown("parameter or option", key, known)
    # Read alone first, so that a mistake in them is not blamed on the theme's file.
    for option in options:
        read_options([("username", "-")], [option])
    return load_theme(folder, name, defaults, options), CrawlStep(name, **parameters)


def theme_problems(folder: Path, name: str) -> list[str]:
    try:
        load_theme(folder, name)
    except FileProblems as error:
        return error.problems
    except BadInput as error:
        return [str(error)]
    return []


def _no_such_theme(folder: Path, name: str, known: list[str]) -> BadInput:
    if name.lower().endswith(".toml"):
        return BadInput(f"Name a theme without its folder and ending: {Path(name).stem[:100]}.")
    missing = f"There is no {folder / name[:100]}.toml."
    return BadInput(f"{unknown('theme', name, known)} {missing}" if known else missing)
