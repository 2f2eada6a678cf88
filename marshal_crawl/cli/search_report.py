"""Bring the index up to date for `search`, and print its hits."""

import logging

import typer

from marshal_crawl.cli.terminal import printable
from marshal_crawl.errors import StoreError
from marshal_crawl.export.outputs import StandardOutput
from marshal_crawl.search.index import IndexFolder
from marshal_crawl.search.indexer import catch_up, index_in_memory, is_current
from marshal_crawl.search.searcher import Results, SearchRequest
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.index import indexed_themes, log_of, request_indexing
from marshal_crawl.store.themes.themes import stored_theme_names

logger = logging.getLogger(__name__)
_FOR_EVER = -1


def update_index(db: Database, theme: str | None, rebuild: bool) -> IndexFolder:
    logs = [log_of(db, theme)] if theme else []
    folder = IndexFolder(db)
    try:
        for log in logs:
            request_indexing(db, log)
        if rebuild or not is_current(db, folder):
            logger.info("Bringing the index up to date.")
            with folder.locked(_FOR_EVER):
                catch_up(db, folder, rebuild=rebuild)
    except StoreError as error:
        if rebuild:
            raise
        logger.warning("%s This search reads the whole store instead.", error)
        return index_in_memory(db, logs)
    return folder


def print_results(db: Database, question: SearchRequest, results: Results, as_json: bool) -> None:
    if as_json:
        StandardOutput().write(hit.as_row() for hit in results.hits)
    else:
        for hit in results.hits:
            label = hit.theme or hit.fields["Title"] or "page"
            typer.secho(f"{printable(hit.url)}  ({printable(label)})", fg="cyan")
            pieces = (typer.style(printable(t), bold=is_on) for t, is_on in hit.snippet.pieces())
            typer.echo(f"  {''.join(pieces)}\n")
    has_more = question.page * question.limit < results.total
    more = f" For more: --page {question.page + 1}" if has_more else ""
    logger.info("%s %s.%s", f"{results.total:,}", "hit" if results.total == 1 else "hits", more)
    left_out = set(stored_theme_names(db)).difference(indexed_themes(db, with_private=True))
    if left_out and not results.total and not question.theme:
        names = ", ".join(sorted(left_out))
        logger.info("Not indexed: %s. An indexHarvest step or --theme NAME indexes one.", names)
