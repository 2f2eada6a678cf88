"""Write a scrape's plan as theme files, with no secret in them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.export.whole_file import writing
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.option_values import names_a_variable
from marshal_crawl.model.options import SPECS, attribute_of
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.theme import ClueRule, Extraction, Field, FieldType
from marshal_crawl.themes.scrape_plan import ScrapePlan, ScrapeRequest
from marshal_crawl.themes.writer import theme_text

IN_BROWSER_OPTION = "javascript=true"
_THEME_NAME = re.compile(r"\w[\w-]{0,80}")


def check_theme_name(name: str) -> None:
    if not _THEME_NAME.fullmatch(name):
        raise BadInput("Name the theme with letters, digits, _ and -, such as jobs.")


def theme_texts(
    request: ScrapeRequest, plan: ScrapePlan, name: str, key: Sequence[str]
) -> dict[str, str]:
    """Return the text of the list's theme, and of the details' if there are any, by name."""

    def options(in_browser: bool) -> str:
        given = options_to_save(name, request.own_options)
        return ";".join(dict.fromkeys([*given, *[IN_BROWSER_OPTION] * in_browser]))

    extraction, others = plan.extraction, {}
    if plan.clues:
        rule = ClueRule(f"{name}_details", Field("clues", plan.clues, FieldType.URL, many=True))
        extraction = replace(extraction, clues=(rule,))
        details = Extraction(fields=plan.details)
        others[rule.theme] = theme_text(details, options=options(plan.details_in_browser))
    own = theme_text(
        extraction,
        start=[request.url],
        key=key,
        options=options(plan.in_browser),
        scrolls=plan.scrolls,
    )
    return {name: own, **others}


def key_of_rows(rows: Iterable[Row]) -> tuple[str, ...]:
    """Return the field that tells the records apart, so that an edit is no new record."""
    distinct = list({repr(row): row for row in rows}.values())
    for name in ("id", "link"):
        values = {str(row[name]) for row in distinct if row.get(name) is not None}
        if len(values) == len(distinct):
            return (name,)
    return ()


def secret_variables(name: str, layers: Iterable[Iterable[Pair]]) -> dict[Pair, str]:
    """Return the environment variable that stands in a saved theme for each secret option."""
    variables: dict[Pair, str] = {}
    for option, text in (pair for layer in layers for pair in layer):
        spec = SPECS[attribute_of(option)]
        if spec.secret and spec.name not in ("cookies", "login") and not names_a_variable(text):
            variable = re.sub(r"\W", "_", f"{name}_{spec.name}", flags=re.ASCII).upper()
            is_taken = variable in variables.values()
            variables[option, text] = f"{variable}_{len(variables)}" if is_taken else variable
    return variables


def options_to_save(name: str, layers: Sequence[Sequence[Pair]]) -> list[str]:
    """Return the options as a theme file has them, with a variable for each secret."""
    variables = secret_variables(name, layers)
    options = []
    for pair in (pair for layer in layers for pair in layer):
        text = f"${{{variables[pair]}}}" if pair in variables else pair[1]
        is_plain = text == text.strip() and not re.search('[;"]', text)
        options.append(f"{pair[0]}=" + (text if is_plain else '"' + text.replace('"', '""') + '"'))
    return options


def refuse_to_overwrite(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        path = folder / f"{name}.toml"
        if path.exists() and path.read_bytes() != text.encode():
            raise BadInput(f"{path} exists already. Delete it, or save under another name.")


def save_themes(folder: Path, texts: dict[str, str]) -> list[Path]:
    paths = [folder / f"{name}.toml" for name in texts]
    for path, text in zip(paths, texts.values(), strict=True):
        with writing(path):
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    return paths
