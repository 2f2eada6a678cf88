"""Read where a file goes: a URL, or a name in destinations.toml."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from marshal_crawl.errors import BadInput
from marshal_crawl.file_post.errors import PostErrorCode, coded, failed
from marshal_crawl.model import option_values
from marshal_crawl.model.names import fold, unknown
from marshal_crawl.model.toml_table import FileProblems, TomlFile, TomlTable
from marshal_crawl.model.urls import WEB_SCHEMES, parse_typed

FILE_NAME = "destinations.toml"
_GROUP = "destinations"


def _username(text: str) -> str:
    if ":" in text:
        raise ValueError("a name without a colon, which Basic authentication cannot carry")
    return option_values.line(text)


def _media_type(text: str) -> str:
    if not re.fullmatch(
        r"[\w!#$&^.+-]+/[\w!#$&^.+-]+\s*(;.*)?", option_values.line(text), re.ASCII
    ):
        raise ValueError("a media type, such as text/xml; charset=UTF-8")
    return text


def _path(text: str) -> str:
    if text.lower().startswith(WEB_SCHEMES):
        raise ValueError("what follows the destination's URL, not a whole URL")
    return option_values.line(text)


_READERS: dict[str, Callable[[str], Any]] = {
    "url": str,
    "timeout": option_values.number(0.001),
    "proxy": option_values.proxy,
    "username": _username,
    "password": option_values.line,
    "path": _path,
    "contenttype": _media_type,
}
_KEYS = ("url", "timeout", "proxy", "username", "password")


@dataclass(frozen=True, repr=False)
class Destination:
    url: str
    timeout: float = 60
    proxy: str | None = None
    username: str = ""
    password: str | None = None
    # Tells this destination's cookies from those of others. Empty for a plain URL.
    identity: str = field(default="", kw_only=True)

    def url_for(self, path: str) -> str:
        """Return the URL for a path.

        The path goes below the destination's own, and its query after the destination's.
        """
        if not (path := read_setting("path", path)):
            return self.url
        base, _, first = self.url.partition("?")
        below, _, second = path.partition("#")[0].partition("?")
        if below:
            base = f"{base.removesuffix('/')}/{below.removeprefix('/')}"
        query = "&".join(filter(None, (first, second)))
        return parse_typed(f"{base}?{query}" if query else base).url


def read_setting(name: str, value: object) -> Any:
    """Read one setting. Errors never quote the value, which may be a secret."""
    kinds = (str, int, float) if name == "timeout" else (str,)
    if not isinstance(value, kinds):
        raise BadInput(f"The {name} must be {'a number' if name == 'timeout' else 'in quotes'}.")
    try:
        text = str(value) if name == "password" else str(value).strip()
        return _READERS[fold(name)](text)
    except ValueError as expected:
        raise BadInput(f"The {name} must be {expected}.") from None


def find_destination(text: str, file: Path) -> Destination:
    if not (text := text.strip()):
        message = f"No destination was given. Give a URL, or a name from {file}."
        raise failed(PostErrorCode.DESTINATION_MISSING, message)
    with coded(PostErrorCode.BAD_DESTINATION):
        if re.search("[:/]", text):
            return _at(text)
        tables = _tables(file)
        exact = [name for name in tables if name == text]
        names = exact or [name for name in tables if fold(name) == fold(text)]
        if len(names) == 1:
            return _named(names[0], tables[names[0]])
        # Where names have dots too, a slip of the finger must not send the file to a stranger.
        if ("." in text or text == "localhost") and not any("." in name for name in tables):
            return _at(text)
    problem = (
        f"{unknown('destination', text, tables)} Names come from {file}"
        if tables
        else f"Unknown destination {text[:60]!r}. Add [{text[:60]}] with its url to {file}"
    )
    raise failed(
        PostErrorCode.DESTINATION_NOT_FOUND, f"{problem}; a URL starts with https:// or http://."
    )


def _at(text: str) -> Destination:
    url, username, password = parse_typed(text)
    return Destination(url, username=read_setting("username", username), password=password or None)


def _tables(file: Path) -> dict[str, TomlTable]:
    if not file.exists():
        return {}
    found: dict[str, TomlTable] = {}
    root = TomlFile(file).root
    pending = [("", root)]
    for name, table in pending:
        # TOML reads [shop.test] as a table inside a table.
        prefix = "" if fold(name) in ("", _GROUP) else f"{name}."
        inner = [key for key, value in table.values.items() if isinstance(value, dict)]
        pending += [(prefix + key, table.child(table.values.pop(key), key)) for key in inner]
        if table is root:
            for key in table.values:
                table.complain(key, f"{key} must stand below a line such as [my_destination].")
        elif (table.values or not inner) and found.setdefault(name, table) is not table:
            table.complain(None, f"[{name}] is there twice. Keep one.")
    if root.file.problems:
        raise FileProblems(root.file.problems)
    return found


def _named(name: str, table: TomlTable) -> Destination:
    table.allow(*_KEYS)
    if "url" not in table.values:
        table.complain(None, f'[{name}] needs a line such as url = "https://example.org".')
    settings: dict[str, Any] = {}
    for key, value in table.values.items():
        try:
            setting = read_setting(
                key, option_values.expand(value) if isinstance(value, str) else value
            )
            settings[key] = _at(setting) if key == "url" else setting
        except BadInput as error:
            table.complain(key, error)
    if table.file.problems:
        raise FileProblems(table.file.problems)
    plain: Destination = settings.pop("url")
    return replace(plain, identity=f"{table.file.path.resolve()}\n{name}", **settings)
