"""A share in another process's crawl of a theme."""

from typing import Any

from marshal_crawl.crew.member import Member
from marshal_crawl.download.network import Network
from marshal_crawl.model.crawl_step import CrawlStep
from marshal_crawl.model.theme_file import unpacked_theme
from marshal_crawl.store.database import Database
from marshal_crawl.themes.crawl import ThemeCrawl


async def help_crawl(
    details: dict[str, Any], db: Database, network: Network, member: Member
) -> None:
    crawl = ThemeCrawl(unpacked_theme(details["theme"]), CrawlStep(**details["step"]), db, network)
    await crawl.help(details["crawl"], member)
