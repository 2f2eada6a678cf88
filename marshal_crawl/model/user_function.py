"""The function that `process=module:function` names."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marshal_crawl.errors import BadInput
from marshal_crawl.model.tables import Row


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
