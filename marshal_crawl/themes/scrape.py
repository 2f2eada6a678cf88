"""Run a scrape's plan as ordinary themes, and give the rows.

Numbers and dates are crawled as text and typed at the end, when all their values are known. The
store is the scrape's own: it outlasts a kill, so that the same command carries on, and no more.
"""

import hashlib
import shutil
import time
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs
from filelock import FileLock

from marshal_crawl.download.network import Network
from marshal_crawl.errors import OutputError, RunFailed
from marshal_crawl.extract.extractor import Extractor
from marshal_crawl.extract.values.booleans import read_boolean
from marshal_crawl.extract.values.dates import read_date
from marshal_crawl.extract.values.numbers import read_number
from marshal_crawl.model.body import Body
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import Column, Row
from marshal_crawl.model.themes.crawl_step import ALL_SCREENS, NO_LIMIT, CrawlStep
from marshal_crawl.model.themes.theme import Extraction, Field, FieldType, Theme
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes.replay import pages_in_force
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.extracted_page import read_text
from marshal_crawl.themes.infer.list_theme import as_text, is_always_kept
from marshal_crawl.themes.infer.values import typed
from marshal_crawl.themes.rows import theme_rows
from marshal_crawl.themes.scrape_files import (
    IN_BROWSER_OPTION,
    check_theme_name,
    key_of_rows,
    refuse_to_overwrite,
    save_themes,
    theme_texts,
)
from marshal_crawl.themes.scrape_plan import SCROLLING, ScrapePlan, ScrapeRequest
from marshal_crawl.themes.tally import ThemeOutcome
from marshal_crawl.themes.theme_file import unpacked_theme

RunCrawl = Callable[[ThemeCrawl], Awaitable[ThemeOutcome]]

_RESUMABLE_SECONDS = 24 * 3600
_SCREENS_A_PAGE = 10


@dataclass(frozen=True)
class Saving:
    """Where a scrape's theme and records are to be kept."""

    name: str
    folder: Path
    store: str

    def __post_init__(self) -> None:
        check_theme_name(self.name)


@dataclass
class Scraped:
    """A scrape's result. `rows` reads them from the store, and may be called again."""

    columns: Sequence[Column]
    rows: Callable[[], Iterator[Row]]
    # The list's, then the details'.
    outcomes: list[ThemeOutcome]
    # What the rows lack, if anything.
    shortfall: str | None
    saved: list[Path] = field(default_factory=list)


class Scrape:
    """Carries out a plan. `run` runs one theme's crawl."""

    def __init__(
        self, request: ScrapeRequest, plan: ScrapePlan, network: Network, run: RunCrawl
    ) -> None:
        self._request, self._plan = request, plan
        self._network, self._run = network, run
        self._fields = {each.name: each for each in (*plan.extraction.fields, *plan.details)}

    @asynccontextmanager
    async def result(self, saving: Saving | None = None) -> AsyncIterator[Scraped]:
        """Crawl, and yield the result. Raises if the list gave nothing."""
        request, plan = self._request, self._plan
        plain = {name: _as_crawled(each) for name, each in self._fields.items()}
        if saving:
            texts = theme_texts(request, plan, saving.name, key_of_rows(plan.rows))
            refuse_to_overwrite(saving.folder, texts)
            with open_store(saving.store) as db:
                scraped = await self._crawl(db, texts, is_kept=True)
                # Otherwise a later page broke with a type or the key that the first ones showed.
                if all(map(_is_clean, scraped.outcomes)) and self._types_hold(db, texts, plain):
                    scraped.saved = save_themes(saving.folder, texts)
                    yield self._shown(scraped, {})
                    return
        texts = theme_texts(request, plan.with_fields(plain), "list", ())
        with _own_store(repr((request, request.options.typed, texts))) as db:
            scraped = await self._crawl(db, texts, is_kept=False)
            retyped = self._typed_by_all(plain, scraped.rows())
            if saving:
                final, key = plan.with_fields(plain | retyped), key_of_rows(scraped.rows())
                scraped.saved = save_themes(
                    saving.folder, theme_texts(request, final, saving.name, key)
                )
            yield self._shown(scraped, retyped)

    async def _crawl(self, db: Database, texts: dict[str, str], *, is_kept: bool) -> Scraped:
        themes = [replace(self._theme(*each), keeps_history=is_kept) for each in texts.items()]
        outcomes = []
        for theme in themes:
            step = list_step(self._request, self._plan) if theme is themes[0] else CrawlStep("")
            step = replace(step, theme=theme.name, renew=is_kept)
            outcome = await self._run(
                ThemeCrawl(theme, step, db, self._network, self._request.remote_reach)
            )
            # Rows without their details are still worth having.
            if theme is themes[0] or outcome.state is State.INTERRUPTED:
                outcome.raise_if_failed()
            outcomes.append(outcome)
        with_details = len(themes) > 1 and outcomes[1].has_output
        read = partial(theme_rows, db, themes[0], details=with_details)
        lacking = (each.message for each in outcomes if each.state is not State.DONE)
        return Scraped(
            read()[0], lambda: iter(read()[1]), outcomes, next(lacking, self._plan.shortfall)
        )

    def _theme(self, name: str, text: str) -> Theme:
        """Return a theme with the options as they were given, since its text has no secrets."""
        source = tomllib.loads(text)
        in_browser = IN_BROWSER_OPTION in source.pop("options", "").split(";")
        options = [*self._request.options.typed, [("javascript", "true")] * in_browser]
        return unpacked_theme({"name": name, "source": source, "options": options})

    def _types_hold(self, db: Database, themes: Iterable[str], plain: dict[str, Field]) -> bool:
        """Tell whether all stored pages agree with the types, which a late `1.10` may not."""
        names = {name for name in plain if plain[name] != self._fields[name]}
        plan = self._plan.with_fields(plain)

        def rows() -> Iterator[Row]:
            kinds = (plan.extraction, Extraction(fields=plan.details))
            for theme, extraction in zip(themes, kinds, strict=False):
                if fields := tuple(each for each in extraction.fields if each.name in names):
                    extractor = Extractor(Extraction(extraction.each, fields))
                    for page, _ in pages_in_force(db, theme):
                        text = Body(read_body(db, page.text))
                        shown = read_text(extractor, page.url, page.real_url, text, page.encoding)
                        yield from shown.found.records

        return self._typed_by_all(plain, rows()).keys() == names

    def _typed_by_all(self, plain: dict[str, Field], rows: Iterable[Row]) -> dict[str, Field]:
        """Return the fields that keep the type that the first pages showed, by name."""
        texts: dict[str, set[Any]] = {n: set() for n in plain if plain[n] != self._fields[n]}
        for row in rows if texts else ():
            for name, seen in texts.items():
                seen.update(cell if isinstance(cell := row.get(name), list) else [cell])
        fields = (typed(plain[name], sorted(filter(None, seen))) for name, seen in texts.items())
        return {each.name: each for each in fields if each.type is not FieldType.TEXT}

    def _shown(self, scraped: Scraped, retyped: dict[str, Field]) -> Scraped:
        """Return the result with its values typed, and without constant columns and copies."""
        optional = {name for name, each in self._fields.items() if not is_always_kept(each)}
        needless: set[str] = set()
        if not self._request.examples:
            needless = _constant(optional, scraped.rows())
            if any(each.name == "text" for each in self._plan.details):
                listed = {each.name for each in self._plan.extraction.fields}
                needless |= _copies("text", optional & listed, scraped.rows())
        columns = [
            retyped[each.name].column if each.name in retyped else each
            for each in scraped.columns
            if each.name not in needless
        ]
        readers = {name: _reader(each) for name, each in retyped.items()}
        most = self._request.pages if self._plan.scrolls else None

        def rows() -> Iterator[Row]:
            for count, row in enumerate(scraped.rows()):
                if most and count == most * len(self._plan.first_rows):
                    return
                for name in needless:
                    del row[name]
                for name, read in readers.items():
                    if cell := row.get(name):
                        row[name] = list(map(read, cell)) if isinstance(cell, list) else read(cell)
                yield row

        return replace(scraped, columns=columns, rows=rows)


def list_step(request: ScrapeRequest, plan: ScrapePlan) -> CrawlStep:
    """Return the parameters with which the list is crawled."""
    if plan.scrolls:
        screens = _SCREENS_A_PAGE * request.pages if request.pages else ALL_SCREENS
        return replace(SCROLLING, scroll_more_pages=min(screens, ALL_SCREENS))
    return CrawlStep("", depth=request.pages or NO_LIMIT)


def _as_crawled(field: Field) -> Field:
    is_json_number = field.selector.json is not None and field.type is FieldType.NUMBER
    return field if is_json_number and not field.decimal else as_text(field)


def _reader(field: Field) -> Callable[[str], Any]:
    if field.type is FieldType.BOOLEAN:
        return read_boolean
    if field.type is FieldType.NUMBER:
        return cache(lambda text: read_number(text, field.decimal))
    return cache(lambda text: read_date(text, field.format))


def _is_clean(outcome: ThemeOutcome) -> bool:
    has_unreadable = any(reason.startswith("unreadable") for reason in outcome.skipped)
    return outcome.state is State.DONE and not has_unreadable


def _constant(names: set[str], rows: Iterator[Row]) -> set[str]:
    first = next(rows, {})
    constant: set[str] = set()
    for count, row in enumerate(rows):
        constant = {n for n in (constant if count else names & row.keys()) if row[n] == first[n]}
        if not constant:
            break
    return constant if len(constant) < len(names) else set()


def _copies(original: str, names: set[str], rows: Iterator[Row]) -> set[str]:
    """Return the columns that equal another in every row, as an excerpt may the whole text."""
    for row in rows:
        names = {name for name in names if original in row and row[name] == row[original]}
        if not names:
            break
    return names


@contextmanager
def _own_store(command: str) -> Iterator[Database]:
    """Yield the store that an interrupted run of this command left today, or else a new one."""
    home = platformdirs.user_cache_path("marshal-crawl", appauthor=False) / "scrapes"
    with ExitStack() as stack:
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_stale(home)
            folder = home / hashlib.sha256(command.encode()).hexdigest()[:24]
            folder.mkdir(exist_ok=True)
            stack.enter_context(FileLock(folder / "lock", blocking=False))
        except OSError:
            # The same command is running, or there is no cache to write to.
            folder = Path(stack.enter_context(TemporaryDirectory()))
        try:
            with open_store(folder / "marshal.db") as db:
                yield db
        except (RunFailed, OutputError):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def _remove_stale(home: Path) -> None:
    for folder in home.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _RESUMABLE_SECONDS:
                with FileLock(folder / "lock", blocking=False):
                    shutil.rmtree(folder)
