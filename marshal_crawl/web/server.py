"""Run the listening socket, from start to shutdown."""

import logging
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from marshal_crawl.download.addresses import Reach, listening_address
from marshal_crawl.errors import BadInput, MarshalError
from marshal_crawl.model.limits import KB, limits
from marshal_crawl.model.urls import origin_of, parse_typed
from marshal_crawl.runner import Runner
from marshal_crawl.search.service import SearchServices
from marshal_crawl.store.db.database import Database
from marshal_crawl.web.app import build_app
from marshal_crawl.web.context import Context
from marshal_crawl.web.crawls import Crawls
from marshal_crawl.web.policy import ADMINISTRATOR_ADVICE, Policy, credentials_from_environment

logger = logging.getLogger(__name__)
_SHUTDOWN_SECONDS = 3


@dataclass(frozen=True)
class WebServer:
    host: str
    port: int
    public_search: bool = False
    allowed_hosts: Sequence[str] = ()
    # The most private addresses that the administrator may have fetched from a page.
    reach: Reach = Reach.PRIVATE
    # It holds the folder of the theme files.
    folder: Path = Path()

    async def run(self, runner: Runner, db: Database) -> None:
        """Serve until cancelled."""
        address = await listening_address(self.host)
        search = runner.network.companion(SearchServices).of(db)
        # aiohttp's report of a malformed request quotes it, with any password in it.
        logging.getLogger("aiohttp.server").addFilter(_is_not_about_a_malformed_request)
        crawls = Crawls(runner, db, self.reach)
        site = web.AppRunner(
            build_app(Context(db, search, self._policy(address), crawls, self.folder)),
            access_log=None,
            shutdown_timeout=_SHUTDOWN_SECONDS,
            auto_decompress=False,
            # A byte of a query takes three in a URL.
            max_line_size=3 * limits().search_bytes + 8 * KB,
        )
        await site.setup()
        try:
            await self._listen(site, address)
            await search.keep_up()
        finally:
            await site.cleanup()
            await crawls.close()

    def _policy(self, address: str) -> Policy:
        is_loopback, credentials = ip_address(address).is_loopback, credentials_from_environment()
        if not is_loopback and credentials is None and not self.public_search:
            raise BadInput(
                f"Other machines could reach {address}, so the web server needs an "
                f"administrator: {ADMINISTRATOR_ADVICE}."
            )
        names = {origin_of(parse_typed(name).url).host for name in self.allowed_hosts}
        names |= {self.host.lower()} | (set() if is_loopback else {socket.gethostname().lower()})
        return Policy(is_loopback, self.public_search, frozenset(names), credentials)

    async def _listen(self, site: web.AppRunner, address: str) -> None:
        try:
            await web.TCPSite(site, address, self.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise MarshalError(f"Cannot listen on {address}, port {self.port}: {cause}.") from None
        shown = f"[{address}]" if ":" in address else address
        logger.info("The web server is at http://%s:%d/", shown, site.addresses[0][1])


def _is_not_about_a_malformed_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
