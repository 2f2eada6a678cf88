"""Try a theme on one page, with nothing stored."""

from contextlib import aclosing
from typing import Any

from marshal_crawl.download.network import Network
from marshal_crawl.errors import RunFailed
from marshal_crawl.model.themes.clues import Clue
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.records import KeyConflict, keyed
from marshal_crawl.model.themes.theme import URL_COLUMN, Theme
from marshal_crawl.themes.extracted_page import PageFailed
from marshal_crawl.themes.pages import Pages


async def preview(theme: Theme, step: CrawlStep, clue: Clue, network: Network) -> dict[str, Any]:
    """Describe what a theme finds on a page.

    `problem` says why a crawl would store nothing from the page. A file is shown by its URL.
    """
    pages = Pages(theme, step, network)
    try:
        async with aclosing(pages.of(clue)) as walk:
            shown = await anext(walk)
    except PageFailed as error:
        raise RunFailed(f"{clue.url}: {error}.") from None
    finally:
        await pages.close()
    found = shown.found
    problem = shown.error or (found.misfit and f"The page does not fit: {found.misfit}.")
    if not problem:
        try:
            keyed(theme, found.records, shown.url)
        except KeyConflict as conflict:
            problem = str(conflict)
    return {
        "url": shown.real_url,
        "problem": problem,
        "records": [record | {URL_COLUMN: shown.url} for record in found.records],
        "clues": [{"theme": name, "url": pages.followed(url)} for name, url in found.clues],
        "next_page": found.next_page and pages.followed(found.next_page),
        "next_click": found.can_click,
        "matched_nothing": found.unmatched,
        "unreadable": found.unreadable,
        "left_out": found.left_out,
    }
