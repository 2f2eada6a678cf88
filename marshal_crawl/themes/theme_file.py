"""Read a theme from its file. Whether its selectors are valid is for the extractor to say."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marshal_crawl.errors import BadInput
from marshal_crawl.model.connection import Pair, split_options
from marshal_crawl.model.names import unknown
from marshal_crawl.model.options import Options, read_options, with_stand_ins
from marshal_crawl.model.routes import typed_address
from marshal_crawl.model.themes.fields_file import read_bare_selector, read_clue_rules, read_fields
from marshal_crawl.model.themes.holds import read_hold_rules
from marshal_crawl.model.themes.theme import Extraction, Theme
from marshal_crawl.model.toml_table import FileProblems, TomlFile, TomlTable
from marshal_crawl.model.urls import parse_typed

_SETTINGS = ("start", "each", "empty", "key", "next_page", "next_click", "scroll", "options")


def read_theme(
    name: str, top: TomlTable, defaults: list[Pair], overrides: list[Pair], *, fetches: bool = True
) -> Theme:
    """Return the theme, its options between those given. Mistakes go to `top.file.problems`."""
    top.allow(*_SETTINGS, "fields", "clues", "hold")
    extraction = Extraction(
        read_bare_selector(top, "each"),
        read_fields(top),
        read_bare_selector(top, "empty"),
        read_clue_rules(top),
        read_bare_selector(top, "next_page"),
        read_bare_selector(top, "next_click"),
    )
    if extraction.next_page and extraction.next_click:
        top.complain("next_click", "Give next_page or next_click, not both.")
    key = tuple(top.several("key", str))
    if not top.file.problems:
        _check_fields(top, extraction, key)
    start, userinfo = _read_start(top)
    try:
        own = split_options(";".join(top.several("options", str)))
        layers = [defaults, userinfo, own, overrides]
        options = read_options(*(layers if fetches else map(with_stand_ins, layers)))
    except BadInput as error:
        top.complain("options", error)
        options = Options()
    source = {key: value for key, value in top.values.items() if key not in ("options", "start")}
    hold, scrolls = read_hold_rules(top), bool(top.get("scroll", bool))
    return Theme(name, extraction, start, key, options, hold, source, scrolls=scrolls)


def packed_theme(theme: Theme) -> dict[str, Any]:
    """Return the theme as JSON for another process, with its options as they were typed."""
    source = theme.source | {"start": list(theme.start)}
    return {"name": theme.name, "source": source, "options": theme.options.typed}


def unpacked_theme(packed: dict[str, Any]) -> Theme:
    file = TomlFile(Path(f"{packed['name']}.toml"), packed["source"])
    theme = read_theme(packed["name"], file.root, [], [])
    if file.problems:
        raise FileProblems(file.problems)
    return replace(theme, options=read_options(*packed["options"]))


def _check_fields(top: TomlTable, extraction: Extraction, key: tuple[str, ...]) -> None:
    names = [field.name for field in extraction.fields]
    if not names and not extraction.clues:
        top.complain(None, "The theme takes nothing from a page. Add [fields] or [[clues]].")
    if extraction.each and extraction.each.settings.keys() == {"json"}:
        for field in extraction.fields:
            if field.selector.json is None:
                advice = f'each gives JSON, so write {field.name} = {{ json = "..." }}.'
                top.file.problems.append(f"{field.selector.place}: {advice}")
    for name in key:
        if name not in names:
            top.complain("key", unknown("field", name, names) if names else "key needs [fields].")


def _read_start(top: TomlTable) -> tuple[tuple[str, ...], list[Pair]]:
    """Return the URLs, and the credentials written in them as options."""
    urls: list[str] = []
    userinfo: list[Pair] = []
    for text in top.several("start", str):
        try:
            typed = parse_typed(text)
        except BadInput as error:
            top.complain("start", error)
            continue
        urls.append(typed_address(typed.url, text))
        pairs = (("username", typed.username), ("password", typed.password))
        userinfo += [pair for pair in pairs if pair[1]]
    return tuple(dict.fromkeys(urls)), userinfo
