"""Read the values of a `parameter` or `step` element, and collect what is wrong with them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar, overload

from marshal_crawl.errors import BadInput
from marshal_crawl.model import option_values
from marshal_crawl.model.accounts import MASK
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import fold, unknown
from marshal_crawl.schedule.crontab.markup import Element

T = TypeVar("T")
D = TypeVar("D")
# Raises ValueError with what it expected, as those of `model.values` do, or BadInput.
Reader = Callable[[str], T]
_USERINFO = re.compile(r"^(\w+://)?[^/:]*+:.*@|^(\w+://)[^/]*@", re.DOTALL)


@dataclass(frozen=True)
class CrontabProblem:
    line: int
    text: str
    # A warning stops nothing.
    is_error: bool = True

    def __str__(self) -> str:
        return f"line {self.line}: {'' if self.is_error else 'warning: '}{self.text}"


def errors_among(problems: list[CrontabProblem]) -> list[CrontabProblem]:
    return [problem for problem in problems if problem.is_error]


class Parameters:
    """Reads an element's values. A bad one is noted as a problem, and gives the default."""

    def __init__(self, element: Element, problems: list[CrontabProblem]) -> None:
        self.line = element.line
        # What was read, in the proper spelling and with no secret.
        self.understood: list[Pair] = []
        self._problems = problems
        self._asked: list[str] = []
        self._given: defaultdict[str, list[Element]] = defaultdict(list)
        attributes = [
            Element(name, element.line, pieces=[text])
            for name, text in element.attributes.items()
            if name != "name"
        ]
        for child in (*attributes, *element.children):
            self._given[fold(child.name)].append(child)
        if element.text:
            self.error(f"<{element.name}> holds text outside any element. Put it in one.")

    @overload
    def get(
        self, name: str, read: Reader[T], *, secret: bool = ..., aliases: Iterable[str] = ...
    ) -> T | None: ...

    @overload
    def get(
        self,
        name: str,
        read: Reader[T],
        default: D,
        *,
        secret: bool = ...,
        aliases: Iterable[str] = ...,
    ) -> T | D: ...

    def get(
        self,
        name: str,
        read: Reader[T],
        default: object = None,
        *,
        secret: bool = False,
        aliases: Iterable[str] = (),
    ) -> object:
        """Return an element's value. An empty one counts as absent."""
        given = self.take(name, *aliases)
        if any(each.text != given[0].text for each in given):
            self._note(given[-1].line, f"{name} is given twice, with different values. Keep one.")
        found = self._read(name, given[:1], read, secret)
        return found[0] if found else default

    def required(self, name: str, read: Reader[str] = option_values.line, *aliases: str) -> str:
        if not any(self.has(each) for each in (name, *aliases)):
            self.error(f"{name} is missing. Add <{name}>...</{name}>.")
        return self.get(name, read, "", aliases=aliases)

    def all(self, name: str, read: Reader[T], *, secret: bool = False) -> list[T]:
        """Return the values of an element that may be repeated."""
        return self._read(name, self.take(name), read, secret)

    def has(self, name: str) -> bool:
        return any(each.text for each in self._given.get(fold(name), ()))

    def take(self, name: str, *aliases: str) -> list[Element]:
        """Return the elements as typed, for a caller that reads and shows them itself."""
        self._asked.append(name)
        spellings = dict.fromkeys(map(fold, (name, *aliases)))
        return [each for key in spellings for each in self._given.pop(key, ()) if each.text]

    def error(self, text: str, line: int | None = None) -> None:
        self._note(line or self.line, text)

    def warn(self, text: str) -> None:
        self._problems.append(CrontabProblem(self.line, text, is_error=False))

    def refuse_the_rest(self) -> None:
        for first, *_ in self._given.values():
            self._note(first.line, str(unknown("parameter", first.name, self._asked)))

    def _read(self, name: str, given: list[Element], read: Reader[T], secret: bool) -> list[T]:
        found = []
        for element in given:
            shown = MASK if secret else _USERINFO.sub(rf"\1\2{MASK}@", element.text)
            try:
                found.append(read(option_values.expand(element.text)))
                self.understood.append((name, shown))
            except ValueError as expected:
                instead = "" if secret else f", not {shown[:60]!r}"
                self._note(element.line, f"{name} must be {expected}{instead}.")
            except BadInput as error:
                self._note(element.line, f"{name}: {error}")
        return found

    def _note(self, line: int, text: str) -> None:
        self._problems.append(CrontabProblem(line, text))
