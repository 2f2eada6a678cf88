"""Read the parameters of one crawl of a theme, from a crontab's step or from `-a`."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from marshal_crawl.errors import BadInput
from marshal_crawl.model import option_values
from marshal_crawl.model.names import fold, unknown
from marshal_crawl.model.options import Options

T = TypeVar("T")
NO_LIMIT = -1
# So many screens stand for the whole of a list.
ALL_SCREENS = 100_000
QUICK_SCROLL_RATIO = 50
_DEFAULT_ATTEMPTS = 3


def _parameter(default: T, name: str, read: Callable[[str], Any]) -> T:
    return field(default=default, metadata={"name": name, "read": read})


def _limit(text: str) -> int:
    try:
        return NO_LIMIT if text == "-1" else option_values.whole(1)(text)
    except ValueError:
        raise ValueError("a whole number above 0, or -1 for no limit") from None


@dataclass(frozen=True)
class CrawlStep:
    """The parameters of a crawl.

    Times are seconds. None leaves the matter to the theme's options.
    """

    theme: str
    load_timeout: float | None = _parameter(None, "loadTimeout", option_values.number(0.001))
    lazy_cycle: float = _parameter(5, "lazyCycle", option_values.number(0))
    update_clue: bool = _parameter(False, "updateClue", option_values.boolean)
    dup_ratio: int = _parameter(100, "dupRatio", option_values.whole(0, 100))
    depth: int = _parameter(NO_LIMIT, "depth", _limit)
    width: int = _parameter(NO_LIMIT, "width", _limit)
    renew: bool = _parameter(False, "renew", option_values.boolean)
    period: float = _parameter(0, "period", option_values.number(0, option_values.LARGEST))
    resume_page_load: bool | None = _parameter(None, "resumePageLoad", option_values.boolean)
    resume_max_count: int | None = _parameter(None, "resumeMaxCount", option_values.whole(1, 100))
    scroll_window_ratio: float = _parameter(2, "scrollWindowRatio", option_values.number(0.01))
    scroll_more_pages: int = _parameter(0, "scrollMorePages", option_values.whole(0, ALL_SCREENS))
    allow_plugin: bool = _parameter(True, "allowPlugin", option_values.boolean)
    allow_image: bool = _parameter(True, "allowImage", option_values.boolean)
    allow_javascript: bool | None = _parameter(None, "allowJavascript", option_values.boolean)
    workers: int | None = _parameter(None, "workers", option_values.whole(1, 256))
    # A crontab gives these three for a whole thread.
    wait_onload: bool = _parameter(True, "waitOnload", option_values.boolean)
    min_idle: float | None = _parameter(None, "minIdle", option_values.number(0))
    max_idle: float | None = _parameter(None, "maxIdle", option_values.number(0))

    def __post_init__(self) -> None:
        if self.max_idle is not None and self.max_idle < (self.min_idle or 0):
            raise BadInput("maxIdle must not be less than minIdle.")

    @property
    def idle(self) -> tuple[float, float] | None:
        """Return the least and the most pause after each page."""
        least = self.min_idle or 0
        most = self.max_idle or least
        return (least, most) if most else None

    def scrolled_to_the_end(self) -> "CrawlStep":
        """Return the step for a list that goes on by scrolling. Its own count of screens stays."""
        if self.scroll_more_pages:
            return self
        return replace(self, scroll_more_pages=ALL_SCREENS, scroll_window_ratio=QUICK_SCROLL_RATIO)

    def applied_to(self, options: Options) -> Options:
        """Return the options as this step changes them.

        A step's timeout, attempts, workers and idle time replace its theme's.
        """
        options = replace(options, workers=self.workers or options.workers)
        if self.load_timeout is not None:
            options = replace(options, timeout=self.load_timeout)
        if self.resume_page_load is False:
            options = replace(options, retries=0)
        elif self.resume_page_load or self.resume_max_count:
            options = replace(options, retries=(self.resume_max_count or _DEFAULT_ATTEMPTS) - 1)
        return replace(options, delay=0) if self.idle else options


_FIELDS = {fold(each.metadata["name"]): each for each in fields(CrawlStep) if each.metadata}
# The vendor's spelling of each parameter, and its attribute.
PARAMETERS: dict[str, str] = {each.metadata["name"]: each.name for each in _FIELDS.values()}
_FIELDS[fold("scroll1_wratio")] = _FIELDS[fold("scrollWindowRatio")]


def is_parameter(name: str) -> bool:
    return fold(name) in _FIELDS


def read_parameter(name: str, text: str) -> tuple[str, Any]:
    """Return the attribute of `CrawlStep` that a name in any spelling sets, and its value."""
    if not is_parameter(name):
        raise unknown("crawl parameter", name, PARAMETERS)
    known = _FIELDS[fold(name)]
    try:
        return known.name, known.metadata["read"](text.strip())
    except ValueError as expected:
        given = text.strip()[:60]
        raise BadInput(f"{known.metadata['name']} must be {expected}, not {given!r}.") from None
