"""A theme's crawl from the `-a` values of `scrapy crawl theme`."""

from collections.abc import Sequence
from pathlib import Path

from marshal_crawl.download.network import Network
from marshal_crawl.errors import BadInput
from marshal_crawl.model.connection import Pair
from marshal_crawl.model.names import fold
from marshal_crawl.store.clues import add_typed_clues
from marshal_crawl.store.opening import locate_store, open_store
from marshal_crawl.themes.adding import clue_url
from marshal_crawl.themes.crawl import ThemeCrawl
from marshal_crawl.themes.loading import FOLDER, load_step

_OWN_ARGUMENTS = ("theme", "themes", "url")


def crawl_from(arguments: Sequence[Pair], defaults: list[Pair], store: str | None) -> ThemeCrawl:
    own = {fold(name): value.strip() for name, value in arguments}
    if not own.get("theme"):
        raise BadInput("Name a theme: -a theme=NAME, for the file themes/NAME.toml.")
    folder = Path(own.get("themes", FOLDER))
    rest = [pair for pair in arguments if fold(pair[0]) not in _OWN_ARGUMENTS]
    theme, step = load_step(folder, own["theme"], rest, defaults)
    urls = [clue_url(value, "url") for name, value in arguments if fold(name) == "url"]
    db = open_store(locate_store(store, folder.parent))
    add_typed_clues(db, theme.name, urls, renew=True)
    return ThemeCrawl(theme, step, db, Network())
