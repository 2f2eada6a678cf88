"""Describe how a page becomes documents: the extract file, the function and the columns."""

import hashlib
import importlib
import inspect
import logging
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marshal_crawl.errors import BadInput
from marshal_crawl.model.options import Options
from marshal_crawl.model.tables import DOCUMENTS, Column, Row
from marshal_crawl.model.themes.fields_file import read_bare_selector, read_fields
from marshal_crawl.model.themes.theme import Extraction, FieldType
from marshal_crawl.model.toml_table import FileProblems, TomlFile

logger = logging.getLogger(__name__)
_FOR_THEMES = ("start", "empty", "key", "next_page", "next_click", "options", "clues", "hold")


class FunctionFailed(Exception):
    pass


@dataclass(frozen=True)
class UserFunction:
    name: str
    call: Callable[[Row], Any]
    # The source of its module.
    version: bytes

    def __call__(self, document: Row) -> list[Row]:
        try:
            # Standard output may be carrying the documents.
            with redirect_stdout(sys.stderr):
                result = self.call(document)
                is_many = isinstance(result, Iterable) and not isinstance(result, Mapping | str)
                results = [each for each in (result if is_many else [result]) if each is not None]
        except (Exception, SystemExit) as error:
            raise FunctionFailed(f"{self.name} raised {_describe(error)}") from None
        return [self._checked(each) for each in results]

    def _checked(self, result: object) -> Row:
        if not isinstance(result, Mapping):
            kind = type(result).__name__
            raise FunctionFailed(f"{self.name} gave a {kind}, not a dict, several dicts or None")
        for name in result:
            # Each is an element's name in XML.
            if not isinstance(name, str) or not _is_name(name):
                advice = "Start a key with a letter, then letters, 0-9 or _"
                raise FunctionFailed(f"{self.name} gave the key {name!r}. {advice}")
        return dict(result)


def load_function(text: str) -> UserFunction:
    module_name, _, function_name = text.rpartition(":")
    if not module_name or not function_name.isidentifier():
        raise BadInput(f"The option process must be module:function, not {text[:60]!r}.")
    folder = Path.cwd()
    if module_name.endswith(".py"):
        path = Path(module_name).expanduser().absolute()
        folder, module_name = path.parent, path.stem
    # Last, so that no file there takes the place of a library's module.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        with redirect_stdout(sys.stderr):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise BadInput(f"process cannot import {module_name}: {_describe(error)}.") from None
    function, file = getattr(module, function_name, None), getattr(module, "__file__", None)
    if not callable(function):
        raise BadInput(f"process finds no function {function_name} in {file or module_name}.")
    if inspect.iscoroutinefunction(function):
        raise BadInput(f"process needs a plain function, and {function_name} is async.")
    source = Path(file).read_bytes() if file and Path(file).is_file() else b""
    return UserFunction(text, function, text.encode() + source)


def _is_name(name: str) -> bool:
    return (name[:1] + name[1:].replace(".", "_").replace("-", "_")).isidentifier()


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = frame.filename == __file__ or frame.filename.startswith("<")
    place = "" if is_ours else f" ({Path(frame.filename).name}, line {frame.lineno})"
    return f"{type(error).__name__}: {str(error)[:300]}{place}"


@dataclass(frozen=True)
class DocumentSpec:
    extraction: Extraction
    function: UserFunction | None
    columns: tuple[Column, ...]

    @property
    def version(self) -> str:
        """Name how documents are made, so that no run resumes with those made another way."""
        meaning = repr((self.extraction, self.function and self.function.version))
        return hashlib.sha256(meaning.encode()).hexdigest()[:16]


def read_recipe(options: Options) -> DocumentSpec:
    if options.tables:
        raise BadInput("`documents` stores no other tables. `harvest` takes the same rules.")
    extraction = _read_extraction(options.extract) if options.extract else Extraction()
    if options.markdown and options.retrieve_as_html:
        raise BadInput("Give markdown or retrieve_as_html, not both: Content has one form.")
    if options.content == "main" and extraction.each:
        raise BadInput("Give content=main or each, not both: either chooses the part of a page.")
    columns = {column.name: column for column in DOCUMENTS.columns}
    if not options.add_content_as_attribute:
        del columns["Content"]
    # A field named Title or Content takes that column's place.
    columns |= {field.name: field.column for field in extraction.fields}
    function = load_function(options.process) if options.process else None
    return DocumentSpec(extraction, function, tuple(columns.values()))


def _read_extraction(path: str) -> Extraction:
    file = TomlFile(Path(path).expanduser())
    top = file.root
    top.allow("each", "fields", *_FOR_THEMES)
    extraction = Extraction(read_bare_selector(top, "each"), read_fields(top))
    if extraction.each and extraction.each.json is not None:
        top.complain("each", "A document is a part of a web page. Only a theme reads a JSON list.")
    for field in extraction.fields:
        if field.type is FieldType.FILE:
            advice = 'Only a theme downloads files. Use type = "url".'
            file.problems.append(f"{field.selector.place}: {advice}")
    if not file.problems and not extraction.selectors:
        top.complain(None, "The file takes nothing from a page. Add each or [fields].")
    if file.problems:
        raise FileProblems(file.problems)
    if unused := [name for name in _FOR_THEMES if name in top.values]:
        logger.warning("%s: `documents` does not use %s.", path, ", ".join(unused))
    return extraction
