"""Write a new theme from a list's first page, or from several pages with one record each."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput, RunFailed
from marshal_crawl.model.options import Options
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.model.themes.theme import Extraction, Field
from marshal_crawl.themes import scrape_files
from marshal_crawl.themes.clue_urls import gather_urls
from marshal_crawl.themes.infer.details import detail_fields
from marshal_crawl.themes.infer.examples import NotShown, learn_fields
from marshal_crawl.themes.infer.page import Page
from marshal_crawl.themes.samples import Sampler
from marshal_crawl.themes.scrape_plan import ScrapeRequest, plan_scrape, read_start
from marshal_crawl.themes.writer import theme_text

_MOST_COMPARED = 10


class NewTheme(NamedTuple):
    path: Path
    text: str
    # The environment variables that stand for its secret options.
    variables: list[str]


async def write_new_theme(
    folder: Path, name: str, arguments: Sequence[str], examples: Mapping[str, str], network: Network
) -> NewTheme:
    """Write themes/NAME.toml. The first URL may be a connection string, whose options it keeps."""
    scrape_files.check_theme_name(name)
    url, options = read_start(arguments[0])
    urls = list(dict.fromkeys([url, *gather_urls(arguments[1:])]))
    if len(urls) == 1:
        request = ScrapeRequest(url, options, examples=examples)
        plan = await plan_scrape(request, network)
        key = scrape_files.key_of_rows(plan.rows) if plan.extraction.each else ()
        texts = scrape_files.theme_texts(request, plan, name, key)
    else:
        fields, in_browser = await _fields(urls[:_MOST_COMPARED], options, examples, network)
        given = scrape_files.options_to_save(name, options.typed)
        saved = ";".join(dict.fromkeys([*given, *[scrape_files.IN_BROWSER_OPTION] * in_browser]))
        texts = {name: theme_text(Extraction(fields=fields), start=urls, options=saved)}
    scrape_files.refuse_to_overwrite(folder, texts)
    [path] = scrape_files.save_themes(folder, texts)
    variables = scrape_files.secret_variables(name, options.typed)
    return NewTheme(path, texts[name], list(variables.values()))


async def _fields(
    urls: list[str], options: Options, examples: Mapping[str, str], network: Network
) -> tuple[tuple[Field, ...], bool]:
    """Return the pages' fields, and whether only the browser shows them."""

    def learned(pages: Sequence[Page]) -> tuple[Field, ...]:
        if examples:
            return learn_fields(pages, examples)
        if fields := detail_fields(pages, keeps_constants=False):
            return fields
        raise NotShown(
            "These pages differ in nothing. Name their values with --example NAME=VALUE."
        )

    async with Sampler(urls[0], options, network) as sampler:
        pages = await asyncio.gather(*map(sampler.page, urls))
        try:
            return learned(pages), False
        except NotShown as error:
            if options.javascript or not pages[0].has_scripts:
                raise
            step = CrawlStep("", allow_javascript=True)
            try:
                pages = [await sampler.page(url, step) for url in urls]
            except (BadInput, RunFailed) as failure:
                raise NotShown(f"{error} The browser could not be tried: {failure}") from None
            return learned(pages), True
