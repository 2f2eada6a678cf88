"""Find the lists in a JSON answer, their fields, and the ways to their next page."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer.page import CAMEL, Page
from marshal_crawl.themes.infer.values import field_name

# The keys that lead to a value. `_EVERY` stands for each item of an array.
Path = tuple[str | int, ...]

_EVERY = -1
_DEEPEST_LIST = 6
_DEEPEST_FIELD = 4
_MOST_FIELDS = 100
_MARKUP = re.compile(r"</[a-z]+\d?>|<br ?/?>|&(?:#\d+|amp|quot|hellip|nbsp);")
_LEADING = ("id", "title", "name", "link", "html_url", "price", "date", "author", "image")
_CURSOR = re.compile(r"next|cursor|after|continu|token")
_PAGE = re.compile(r"(?:current_?)?page(?:_?(?:number|num|no|index))?|p")
_OFFSET = re.compile(r"offset|skip|start(?:_?(?:index|at))?|from")
_HAS_MORE = re.compile(r"has_?(?:more|next)(?:_?(?:pages?|results|items))?|more", re.IGNORECASE)
_MORE = re.compile(r"total|count|pages|has_?(?:more|next)|last_?page")


def json_lists(data: Any) -> list[tuple[Selector, list[Any]]]:
    """Return the selector and the items of each array of records, the fullest first."""
    arrays = sorted(_arrays(data, ()), key=lambda each: -len(repr(each[1][:1000])))
    return [(Selector(json=jmespath_of(path) or "@"), items) for path, items in arrays]


def json_fields(items: Sequence[Any]) -> list[Field]:
    """Return a field for each value of the records, named after its keys."""
    columns: dict[Path, list[Any]] = defaultdict(list)
    for item in items:
        for path, value in _leaves(item, ()):
            columns[path].append(value)
    # Keys such as `_links` are about the answer, not of the record.
    paths = [p for p in columns if not (str(p[0]).startswith("_") and len(p) > 1)]
    varying = [path for path in paths if len(set(columns[path])) > 1]
    labels = {path: _label(path, varying) for path in paths}

    def rank(path: Path) -> tuple[int, ...]:
        name = field_name(labels[path])
        return _LEADING.index(name) if name in _LEADING else len(_LEADING), len(path) > 2

    fields: list[Field] = []
    for path in sorted(paths, key=rank)[:_MOST_FIELDS]:
        values = columns[path]
        has_markup = any(isinstance(each, str) and _MARKUP.search(each) for each in values)
        selector = Selector("body" if has_markup else "", json=jmespath_of(path))
        name = field_name(labels[path], [field.name for field in fields])
        fields.append(Field(name, selector, _type(values), many=_EVERY in path))
    return fields


def more_flag(page: Page) -> str | None:
    """Return the JMESPath of a flag such as `has_more`, if it says that the list goes on."""
    flags = (path for path, value in _leaves(page.tree.json, ()) if value is True)
    about = (path for path in flags if _is_about_the_page(path))
    return next((jmespath_of(p) for p in about if _HAS_MORE.fullmatch(str(p[-1]))), None)


def json_next_pages(page: Page, each: Selector, count: int) -> Iterator[Selector]:
    """Yield the ways that may lead to the next page of `count` records, likeliest first."""
    # A last page may have a cursor too.
    if_more = f"{flag} && " if (flag := more_flag(page)) else ""
    given = dict(parse_qsl(urlsplit(page.url).query))
    leaves = [each for each in _leaves(page.tree.json, ()) if _is_about_the_page(each[0])]
    names = {path: field_name(CAMEL.sub("_", " ".join(map(str, path)))) for path, _ in leaves}
    onward = [(path, value) for path, value in leaves if _CURSOR.search(names[path])]
    onward = [(p, v) for p, v in onward if not re.search("prev|start|before", names[p])]
    onward.sort(key=lambda each: "next" not in names[each[0]])
    for path, value in onward:
        if isinstance(value, str) and value.startswith(("http:", "https:", "/", "?")):
            yield Selector(json=jmespath_of(path))
        elif not isinstance(value, bool):
            for name in _parameters_for(path, value, given):
                yield Selector(json=if_more + jmespath_of(path), parameter=name)
    for name in [*given, *(str(path[-1]) for path, value in leaves if type(value) is int)]:
        if _PAGE.fullmatch(name.lower()):
            yield Selector(parameter=name if name in given or "current" not in name else "page")
        elif _OFFSET.fullmatch(name.lower()):
            yield Selector(parameter=name, step=count)
    if any(map(_MORE.search, names.values())):
        yield from (Selector(parameter="page"), Selector(parameter="offset", step=count))
    # The last record's id may be the cursor.
    for name in ("starting_after", "after", "after_id") if if_more else ():
        yield Selector(json=f"{if_more}{each.json}[-1].id", parameter=name)


def _is_about_the_page(path: Path) -> bool:
    return bool(path) and all(isinstance(key, str) for key in path)


def _parameters_for(path: Path, value: Any, given: dict[str, str]) -> list[str]:
    """Return the names under which APIs take such a value back: `nextPageToken` as `pageToken`."""
    key = str(path[-1])
    bare = re.sub(r"^(?:next|end)[_-]?", "", key)
    guesses = [name for name in given if _CURSOR.search(name.lower())]
    guesses.append(bare[:1].lower() + bare[1:])
    guesses += ["page", "offset"] if isinstance(value, int) else ["cursor", "after"]
    return list(dict.fromkeys(filter(None, [*guesses, key])))


def _arrays(data: Any, path: Path) -> Iterator[tuple[Path, list[Any]]]:
    if isinstance(data, list):
        if data and all(isinstance(item, dict | list) for item in data):
            yield path, data
    elif isinstance(data, dict) and len(path) < _DEEPEST_LIST:
        kinds = {tuple(each) if isinstance(each, dict) else None for each in data.values()}
        if len(data) > 2 and len(kinds) == 1 and None not in kinds:
            # Records under their ids.
            yield (*path, "*"), list(data.values())
            return
        for key, value in data.items():
            yield from _arrays(value, (*path, key))


def _leaves(data: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(data, dict | list):
        if data not in (None, "") and path:
            yield path, data
    elif len(path) < _DEEPEST_FIELD and isinstance(data, dict):
        for key, value in data.items():
            yield from _leaves(value, (*path, key))
    elif len(path) < _DEEPEST_FIELD and _EVERY not in path:
        for index, value in enumerate(data):
            # A record that is itself an array has a column for each place.
            yield from _leaves(value, (*path, _EVERY if path else index))


def jmespath_of(path: Path) -> str:
    text = ""
    for key in path:
        if isinstance(key, int):
            text += "[]" if key == _EVERY else f"[{key}]"
        else:
            is_plain = key == "*" or (key.isascii() and key.isidentifier())
            text += "." + (key if is_plain else json.dumps(key, ensure_ascii=False))
    return text.removeprefix(".")


def _label(path: Path, varying: list[Path]) -> str:
    """Return a path's keys, less those that only wrap a value: `title.rendered` is `title`."""
    keys = [str(key + 1) if isinstance(key, int) else key for key in path if key != _EVERY]
    if path[-1] in ("rendered", "value", "text", "$t") and len(keys) > 1:
        keys.pop()
    elif len(keys) > 1 and all(other[0] == path[0] for other in varying):
        keys.pop(0)
    return CAMEL.sub("_", " ".join(keys))


def _type(values: list[Any]) -> FieldType:
    if all(type(each) in (int, float) and abs(each) <= 2**53 for each in values):
        return FieldType.NUMBER
    is_url = (isinstance(each, str) and re.fullmatch(r"https?://\S+", each) for each in values)
    return FieldType.URL if all(is_url) else FieldType.TEXT
