"""Read a TOML file's values with their lines, so that every mistake is reported with its place."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import fold, unknown

T = TypeVar("T")
Keys = tuple[str | int, ...]

_HEADER = re.compile(r"\s*(\[\[?)([^\]]+)\]\]?\s*(#|$)")
_KEY = re.compile(r"""\s*("[^"]*"|'[^']*'|[\w.-]+)\s*=""")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_KINDS = {str: "text in quotes", bool: "true or false, with no quotes", dict: "a table"}


class FileProblems(BadInput):
    """Each problem starts with its file and line."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(self.problems))


class TomlFile:
    def __init__(self, path: Path, values: dict[str, Any] | None = None) -> None:
        """Read a file.

        With `values`, which another process has read from it, the file is not opened.
        """
        self.path = path
        self.problems: list[str] = []
        text = self._read() if values is None else ""
        self._lines = _key_lines(text)
        try:
            self.root = TomlTable(self, (), values or tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise FileProblems([self._syntax_problem(str(error), text)]) from None

    def place(self, keys: Keys) -> str:
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return f"{self.path}, line {self._lines.get(keys, 1)}"

    def _read(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise FileProblems([f"{self.path}: cannot be read: {error.strerror}."]) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = f"{self.path}, line {line}: This is not UTF-8. Save the file as UTF-8."
            raise FileProblems([problem]) from None

    def _syntax_problem(self, message: str, text: str) -> str:
        lines = text.rstrip("\n").split("\n")
        position = _POSITION.search(message)
        number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
        line = lines[number - 1]
        if re.search("[\u201c\u201d\u2018\u2019\xa0]", line):
            advice = "Use straight quotes and plain spaces."
        elif "\\" in line:
            advice = "Text with a backslash goes in single quotes."
        elif "overwrite" in message or "twice" in message:
            advice = "Give each name once."
        else:
            advice = 'Write name = "text" on one line; names beyond a-z go in quotes too.'
        return f"{self.path}, line {number}: {_POSITION.sub('', message)}. {advice}"


class TomlTable:
    """Notes each mistake and goes on, so that one reading finds them all."""

    def __init__(self, file: TomlFile, keys: Keys, values: dict[str, Any]) -> None:
        self.file, self.keys, self.values = file, keys, values
        self._spelling: dict[str, str] = {}

    def place(self, name: str | None = None) -> str:
        keys = self.keys if name is None else (*self.keys, self._spelling.get(name, name))
        return self.file.place(keys)

    def complain(self, name: str | None, message: object) -> None:
        self.file.problems.append(f"{self.place(name)}: {message}")

    def allow(self, *names: str) -> None:
        """Refuse all other names, and know these in any letter case."""
        known = {fold(name): name for name in names}
        given, self.values = self.values, {}
        for spelling, value in given.items():
            name = known.get(fold(spelling))
            if name is None:
                self.complain(spelling, unknown("setting", spelling, names))
            elif name in self.values:
                self.complain(spelling, f"{name} is given twice. Keep one.")
            else:
                self.values[name], self._spelling[name] = value, spelling

    def get(self, name: str, kind: type[T]) -> T | None:
        value = self.values.get(name)
        if value is None or isinstance(value, kind):
            return value
        self.complain(name, f"{name} must be {_KINDS[kind]}.")
        return None

    def several(self, name: str, kind: type[T]) -> list[T]:
        """Read a list, or one value that stands for a list of it."""
        value = self.values.get(name, [])
        items = value if isinstance(value, list) else [value]
        if all(isinstance(item, kind) for item in items):
            return items
        self.complain(name, f"Each of {name} must be {_KINDS[kind]}.")
        return []

    def child(self, values: dict[str, Any], name: str, *index: int) -> "TomlTable":
        return TomlTable(self.file, (*self.keys, self._spelling.get(name, name), *index), values)


def _key_lines(text: str) -> dict[Keys, int]:
    lines: dict[Keys, int] = {}
    counts: dict[Keys, int] = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = _split(header[2])
            lines.setdefault(table, number)
            if header[1] == "[[":
                counts[table] = counts.get(table, -1) + 1
                table = (*table, counts[table])
                lines[table] = number
        elif key := _KEY.match(line):
            lines.setdefault((*table, *_split(key[1])), number)
    return lines


def _split(dotted: str) -> Keys:
    return tuple(part.strip(" \"'") for part in dotted.split("."))
