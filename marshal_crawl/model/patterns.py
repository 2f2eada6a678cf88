"""Search for users' regular expressions so that none can stall the process.

RE2 takes linear time. The little that it lacks, such as look-ahead, runs under a time limit.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limit_exceeded, limits

T = TypeVar("T")
# Java's [a-z&&[^m]], which RE2 would take for plain characters.
_INTERSECTION = re.compile(r"(?<!\\)\[[^\]]{1,200}&&")


@dataclass(frozen=True)
class Pattern:
    # Takes UTF-8.
    search: Callable[[bytes], object]
    # Returns a text without the matches.
    remove: Callable[[str], str]
    # The most steps for each byte of text; None for a pattern that backtracks.
    size: int | None


def check_patterns(named: Iterable[tuple[str, str]], remote: bool) -> None:
    """Check all the rules of a run, each given with its option's name."""
    size = 0
    for name, text in named:
        try:
            size += compile_pattern(text, may_backtrack=not remote).size or len(text)
        except ValueError as error:
            raise BadInput(f"{name} cannot be {text[:60]!r}: {error}") from None
        if size > limits().rule_size:
            raise BadInput(limit_exceeded("rule_size", "The rules are too large"))


@lru_cache(maxsize=64)
def compile_pattern(text: str, may_backtrack: bool = True) -> Pattern:
    import re2

    if not text:
        raise ValueError("it needs a regular expression.")
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        if _INTERSECTION.search(text):
            raise re2.error(b"&& in a class")
        linear = re2.compile(text.encode(), options)
    except re2.error as error:
        if may_backtrack:
            return _backtracking(text)
        raise ValueError(
            f"{error.args[0].decode(errors='replace')[:100]}. A request's rules have RE2's syntax, "
            "with no look-around; skip_link_with_matching_url leaves links out."
        ) from None

    def remove(found_in: str) -> str:
        return str(linear.sub(b"", found_in.encode()).decode(errors="replace"))

    return Pattern(linear.search, remove, linear.programsize)


def _backtracking(text: str) -> Pattern:
    import regex

    try:
        compiled = regex.compile(text, regex.VERSION1)
    except (regex.error, RecursionError) as error:
        advice = "In a regular expression any text is .* and a literal ( [ + or ? needs a \\."
        raise ValueError(f"{error}. {advice}") from None

    def in_time(method: Callable[..., T], *arguments: str) -> T:
        try:
            return method(*arguments, timeout=limits().rule_seconds)
        except TimeoutError:
            slow = limit_exceeded("rule_seconds", f"The rule {text[:60]!r} takes too long")
            raise BadInput(f"{slow}. Without look-around and back-references it is fast.") from None

    return Pattern(
        lambda utf8: in_time(compiled.search, utf8.decode()),
        lambda found_in: in_time(compiled.sub, "", found_in),
        None,
    )
