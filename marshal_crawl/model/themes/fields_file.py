"""Read `[fields]`, `[[clues]]` and single selectors from a TOML file."""

import re
from datetime import UTC, datetime

from marshal_crawl.model.names import fold, unknown
from marshal_crawl.model.themes.theme import URL_COLUMN, ClueRule, Field, FieldType, Selector
from marshal_crawl.model.toml_table import TomlTable

_SOURCES = ("css", "xpath", "json", "column")
_PAGING = ("header", "parameter", "step")
_EXCLUSIVE = ({"css", "xpath"}, *({"header", source} for source in _SOURCES))
_SELECTING = (*_SOURCES, "regex")
_FIELD_SETTINGS = (*_SELECTING, "join", "type", "required", "many", "watch", "decimal", "format")
# Written below [fields] by mistake, these would be taken for fields without a word.
_MISPLACED = re.compile(r"(each|next_page|next_click) [^{]|start https?:|options \w+ ?=")


def read_bare_selector(table: TomlTable, name: str) -> Selector | None:
    """Return a setting such as `each`: CSS or XPath in quotes, or a table of settings."""
    value = table.values.get(name)
    if isinstance(value, dict) and name != "next_click":
        inner = table.child(value, name)
        inner.allow(*_SOURCES, *(_PAGING if name == "next_page" else ()))
        return _read_selector(inner)
    text = table.get(name, str)
    return None if text is None else Selector.bare(text, table.place(name))


def read_fields(top: TomlTable) -> tuple[Field, ...]:
    table = top.child(top.get("fields", dict) or {}, "fields")
    fields = []
    for name, value in table.values.items():
        if isinstance(value, list) or _MISPLACED.match(f"{name} {value}"):
            table.complain(name, f"{name} is not a field. Move this line above [fields].")
        elif problem := name_problem(name):
            table.complain(name, problem)
        elif isinstance(value, str):
            fields.append(Field(name, Selector.bare(value, table.place(name))))
        elif not isinstance(value, dict):
            table.complain(name, f'Write {name} = "selector" or {name} = {{ css = "selector" }}.')
        elif field := _read_field(name, table.child(value, name)):
            fields.append(field)
    return tuple(fields)


def name_problem(name: str) -> str | None:
    """Return why a field cannot have this name, or None."""
    if name == URL_COLUMN:
        return "Every record has its page's Url. Give this field another name."
    if not (name[:1] + re.sub("[.-]", "_", name[1:])).isidentifier():
        return f"Name the field {name!r} with a letter, then letters, 0-9 or _."
    return None


def read_clue_rules(top: TomlTable) -> tuple[ClueRule, ...]:
    rules = []
    for index, values in enumerate(top.several("clues", dict)):
        table = top.child(values, "clues", index)
        table.allow("theme", *_SELECTING)
        theme, selector = table.get("theme", str), _read_selector(table)
        if not theme:
            table.complain(None, 'Say which theme these clues are for: theme = "NAME".')
        elif selector:
            field = Field(f"clues for {theme}", selector, FieldType.URL, _regex(table), many=True)
            rules.append(ClueRule(theme.strip(), field))
    return tuple(rules)


def _read_field(name: str, table: TomlTable) -> Field | None:
    table.allow(*_FIELD_SETTINGS)
    selector, kind = _read_selector(table), _read_type(table)
    decimal, pattern = table.get("decimal", str), table.get("format", str)
    if decimal is not None and (kind is not FieldType.NUMBER or decimal not in (",", ".")):
        table.complain("decimal", 'decimal is "," or ".", and goes with type = "number".')
    if pattern is not None and (kind is not FieldType.DATE or not _is_date_format(pattern)):
        table.complain("format", 'format is such as "%d.%m.%Y", and goes with type = "date".')
    required, many, watch = (table.get(flag, bool) for flag in ("required", "many", "watch"))
    flags = (bool(required), bool(many), watch is not False)
    regex = _regex(table)
    return Field(name, selector, kind, regex, *flags, decimal, pattern) if selector else None


def _read_selector(table: TomlTable) -> Selector | None:
    given = [kind for kind in (*_SOURCES, "header", "parameter") if kind in table.values]
    if not given or any(set(given) >= pair for pair in _EXCLUSIVE):
        kinds = 'css = "...", xpath = "...", json = "..." or column = "..."'
        table.complain(None, f"Give one selector: {kinds}.")
        return None
    known = len(table.file.problems)
    column, step = table.values.get("column"), table.values.get("step")
    if not (column is None or _is_positive(column) or (isinstance(column, str) and column.strip())):
        table.complain("column", "column is a heading in quotes, or a number from 1.")
    if step is not None and not (_is_positive(step) and given == ["parameter"]):
        table.complain("step", "step is a whole number above 0, and goes with parameter alone.")
    text = table.get("xpath" if "xpath" in given else "css", str) or ""
    json, header, parameter = (table.get(name, str) for name in ("json", "header", "parameter"))
    join = table.get("join", bool) or None
    if len(table.file.problems) > known:
        return None
    return Selector(
        text.strip(), "xpath" in given, table.place(given[0]),
        json=json, column=column, join=join, header=header, parameter=parameter, step=step,
    )  # fmt: skip


def _is_positive(value: object) -> bool:
    return type(value) is int and value > 0


def _read_type(table: TomlTable) -> FieldType:
    name = table.get("type", str) or FieldType.TEXT
    try:
        return FieldType(fold(name))
    except ValueError:
        table.complain("type", unknown("type", name, FieldType))
        return FieldType.TEXT


def _regex(table: TomlTable) -> re.Pattern[str] | None:
    pattern = table.get("regex", str)
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        table.complain("regex", f"The regex is not valid: {error}. A literal ( or [ needs a \\.")
        return None


def _is_date_format(pattern: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, re.error):
        return False
    return "%" in pattern
