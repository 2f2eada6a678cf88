"""Renew and crawl a theme, and then those that its clues lead to."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from marshal_crawl.download.network import Network
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.store.db.database import Database
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.loader import load_step, load_theme
from marshal_crawl.themes.tally import ThemeOutcome

Steps = list[tuple[Theme, CrawlStep]]


def load_run(folder: Path, name: str, arguments: Sequence[Pair] = ()) -> Steps:
    """Return the crawls, each after those that give it clues. `arguments` are for the first."""
    theme, step = load_step(folder, name, [("renew", "true"), *arguments])
    seen = {name}

    def led_to(source: Theme) -> Iterator[Theme]:
        for each in source.clue_themes:
            if each not in seen:
                seen.add(each)
                yield from led_to(following := load_theme(folder, each))
                yield following

    later = reversed(list(led_to(theme)))
    renewal = CrawlStep("", renew=step.renew, period=step.period)
    return [(theme, step), *((each, replace(renewal, theme=each.name)) for each in later)]


async def run_themes(
    steps: Steps,
    db: Database,
    network: Network,
    crawl: Callable[[ThemeCrawl], Awaitable[ThemeOutcome]],
) -> list[ThemeOutcome]:
    """Return the outcomes of the crawls, up to the first that gave no output."""
    outcomes = []
    for theme, step in steps:
        outcomes.append(await crawl(ThemeCrawl(theme, step, db, network)))
        if not outcomes[-1].has_output:
            break
    return outcomes
