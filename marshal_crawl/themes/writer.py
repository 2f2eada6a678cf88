"""Write a theme as TOML that a person can read, and edit one without losing its comments."""

import re
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item

from marshal_crawl.model.names import fold
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Selector

SINGLE_SELECTORS = ("each", "empty", "next_page", "next_click")
_NEEDS_NO_ESCAPE = re.compile(r"[^'\x00-\x1f\x7f]*")


def theme_text(
    extraction: Extraction,
    *,
    start: Sequence[str] = (),
    key: Sequence[str] = (),
    options: str = "",
    scrolls: bool = False,
    comment: str = "",
) -> str:
    """Return the text of a theme's file."""
    document = tomlkit.document()
    for line in comment.splitlines():
        document.add(tomlkit.comment("".join(filter(str.isprintable, line))))
    if start:
        document["start"] = tomlkit.item(list(start)).multiline(len(start) > 1)
    if options:
        document["options"] = _item(options)
    for name in SINGLE_SELECTORS:
        if selector := getattr(extraction, name):
            document[name] = _shortest(selector.settings, selector)
    if scrolls:
        document["scroll"] = True
    if key:
        document["key"] = list(key)
    if extraction.fields:
        document["fields"] = {}
        fields: Any = document["fields"]
        for field in extraction.fields:
            fields[field.name] = _shortest(_settings(field), field.selector)
    if extraction.clues:
        document["clues"] = clues = tomlkit.aot()
        for rule in extraction.clues:
            settings = {"theme": rule.theme, **_clue_settings(rule.field)}
            clues.append({name: _item(value) for name, value in settings.items()})
    return tomlkit.dumps(document)


def edited_text(text: str, old: Extraction, new: Extraction) -> str:
    """Return a theme's text with the selectors of `new`, which has the same parts as `old`."""
    document = tomlkit.parse(text)
    for name in SINGLE_SELECTORS:
        if (selector := getattr(new, name)) != getattr(old, name):
            document[_spelled(document, name)] = _shortest(selector.settings, selector)
    for before, after in zip(old.fields, new.fields, strict=True):
        if before != after:
            fields: Any = document[_spelled(document, "fields")]
            if isinstance(fields[after.name], str | InlineTable):
                fields[after.name] = _shortest(_settings(after), after.selector)
            else:
                _update(fields[after.name], _settings(before), _settings(after))
    for index, (rule, mended) in enumerate(zip(old.clues, new.clues, strict=True)):
        if rule != mended:
            clues: Any = document[_spelled(document, "clues")]
            table = clues[index] if isinstance(clues, list) else clues
            _update(table, _clue_settings(rule.field), _clue_settings(mended.field))
    return tomlkit.dumps(document)


def field_text(field: Field) -> str:
    """Return a field's settings as they stand in a file."""
    return _shortest(_settings(field), field.selector).as_string()


def _settings(field: Field) -> dict[str, Any]:
    given = {
        "type": field.type is not FieldType.TEXT and field.type.value,
        "decimal": field.decimal,
        "format": field.format,
        "many": field.many,
        "required": field.required,
    }
    unwatched = {} if field.watch else {"watch": False}
    return _clue_settings(field) | {name: v for name, v in given.items() if v} | unwatched


def _clue_settings(field: Field) -> dict[str, Any]:
    return field.selector.settings | ({"regex": field.regex.pattern} if field.regex else {})


def _shortest(settings: Mapping[str, Any], selector: Selector) -> Item:
    """Return a bare string where that says it all, or else an inline table."""
    if len(settings) == 1 and Selector.bare(selector.text) == selector:
        return _item(selector.text)
    pairs = ", ".join(f"{name} = {_item(value).as_string()}" for name, value in settings.items())
    return tomlkit.value(f"{{ {pairs} }}")


def _item(value: Any) -> Item:
    if not isinstance(value, str):
        item: Item = tomlkit.item(value)
        return item
    has_escapes = '"' in value or "\\" in value
    return tomlkit.string(value, literal=has_escapes and bool(_NEEDS_NO_ESCAPE.fullmatch(value)))


def _update(
    table: MutableMapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]
) -> None:
    for name, value in new.items():
        if old.get(name) != value:
            table[_spelled(table, name)] = _item(value)
    for name in old.keys() - new.keys():
        del table[_spelled(table, name)]


def _spelled(table: Mapping[str, Any], name: str) -> str:
    """Return a setting's name as the file writes it."""
    return next((key for key in table if fold(key) == fold(name)), name)
