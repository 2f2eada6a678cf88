"""Upload to a search server the result files that it has not confirmed, in zips of bounded size."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode
from zipfile import ZIP_DEFLATED, ZipFile

import orjson

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.network import Network
from marshal_crawl.download.proxies import proxy_for
from marshal_crawl.errors import RunFailed
from marshal_crawl.export.result_xml import result_name, result_xml
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import MB, limits
from marshal_crawl.model.urls import TypedUrl, origin_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.deliveries import Delivery, last_delivery, save_delivery, unsent
from marshal_crawl.store.search.index import private_themes
from marshal_crawl.store.themes.result_pages import ResultPage, read_result_page
from marshal_crawl.store.themes.themes import stored_theme, stored_theme_names
from marshal_crawl.version import VERSION

# A zip is closed by the file that takes it past this size, expanded.
_BATCH_BYTES = 4 * MB
_TIMEOUT_SECONDS = 300
_ADVICE = {401: "Check the step's account and password.", 404: "Check sliceSearchLoc."}
_REDIRECT_ADVICE = "A redirect is not followed: give the final address as sliceSearchLoc."
_RECEIPT = re.compile(r"[\w-]{1,200}")


class UploadZip(NamedTuple):
    zip: bytes
    files: int
    # How far into the change log it and the parcels before it go.
    sequence: int


class UnsentResults:
    def __init__(self, theme: str, sequence: int) -> None:
        self._theme = theme
        self._sequence = sequence
        self._room = 0
        # A file holds all records of its page, also those that the log has yet to come to.
        self._packed_versions: dict[str, int] = {}

    def next_parcel(self, db: Database) -> UploadZip:
        """Make the next zip. It has no files when there are none left."""
        buffer, files = BytesIO(), 0
        self._room = min(_BATCH_BYTES, (limits().upload_bytes + 1) // 2)
        with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for page in self._pages(db):
                archive.writestr(result_name(page), xml := result_xml(page))
                files += 1
                self._room -= len(xml)
        return UploadZip(buffer.getvalue(), files, self._sequence)

    def _pages(self, db: Database) -> Iterator[ResultPage]:
        if self._theme not in stored_theme_names(db):
            return
        columns = stored_theme(db, self._theme).table.columns[:-1]
        packed, places = self._packed_versions, set()
        while entries := unsent(db, self._theme, self._sequence):
            for sequence, key, version, place in entries:
                if packed.pop(key, 0) >= version:
                    self._sequence = sequence
                    continue
                # A zip has each name once, even if a crawl has changed the page meanwhile.
                if place in places or self._room <= 0:
                    return
                page = read_result_page(db, self._theme, columns, place)
                versions = {item.key: item.version for item in page.items} if page else {}
                # Or it has moved the record to another page: look again.
                if page is None or versions.pop(key, None) is None:
                    break
                packed.update(versions)
                places.add(place)
                self._sequence = sequence
                yield page


class UnknownReceipt(RunFailed):
    """The server has lost something that it once confirmed."""


class Remote:
    def __init__(self, network: Network, server: TypedUrl) -> None:
        self._network = network
        self._server = server
        self.url = server.url

    async def upload(
        self, theme: str, archive: bytes, after: str | None, is_private: bool
    ) -> dict[str, Any]:
        query = urlencode({k: v for k, v in (("after", after), ("private", int(is_private))) if v})
        answer = await self._post(f"upload/{quote(theme, safe='')}?{query}".rstrip("?"), archive)
        if answer.status == 409 and after:
            raise UnknownReceipt(f"The search server {self.url} keeps losing what it was sent.")
        # Any other 2xx would promise less than that the files are stored.
        return self._require(answer, (200, 201, 204))

    async def index(self, theme: str) -> dict[str, Any]:
        return self._require(await self._post(f"index/{quote(theme, safe='')}", b""), (200, 202))

    async def _post(self, path: str, body: bytes) -> FetchResult:
        _, account, password = self._server
        headers = [f"User-Agent: marshal-crawl/{VERSION}".encode()]
        headers += [b"Content-Type: application/zip"] if body else []
        if account:
            pair = f"{account}:{password}".encode(errors="surrogateescape")
            headers.append(b"Authorization: Basic " + b64encode(pair))
        origin = origin_of(self.url)
        proxy = proxy_for(origin, None)
        addresses = () if proxy else tuple(await self._network.addresses(origin.host))
        if not addresses and not proxy:
            raise RunFailed(f"The search server's host {origin.host} does not resolve.")
        exchange = Exchange(self.url + path, headers, addresses, proxy, _TIMEOUT_SECONDS, MB, body)
        # The operator named the server, and no redirect leads elsewhere.
        return await self._network.send(exchange, max(Reach))

    def _require(self, answer: FetchResult, statuses: tuple[int, ...]) -> dict[str, Any]:
        if answer.status is None:
            raise RunFailed(f"The search server {self.url} gave no answer: {answer.error}.")
        said: dict[str, Any] = {}
        with suppress(orjson.JSONDecodeError):
            if answer.body and isinstance(parsed := orjson.loads(answer.body.read()), dict):
                said = parsed
        if answer.status in statuses:
            return said
        advice = _REDIRECT_ADVICE if answer.is_redirect else _ADVICE.get(answer.status)
        reason = advice or "".join(filter(str.isprintable, str(said.get("error", ""))[:500]))
        raise RunFailed(f"The search server {self.url} answered {answer.status}. {reason}".strip())


InThread = Callable[[Callable[[Database], UploadZip]], Awaitable[UploadZip]]


@dataclass
class Upload:
    db: Database
    in_thread: InThread
    remote: Remote
    theme: str
    files: int = 0
    # Records that the server kept its own version of.
    outdated: int = 0
    was_lost: bool = False

    async def run(self) -> None:
        try:
            await self._send(last_delivery(self.db, self.remote.url, self.theme))
        except UnknownReceipt:
            self.was_lost = True
            await self._send(None)

    def summary(self) -> str:
        files = f"{self.files:,} result file{'' if self.files == 1 else 's'}"
        lost = " It had lost what it was sent before." if self.was_lost else ""
        kept = f" It keeps a higher version of {self.outdated:,} records." if self.outdated else ""
        return f"Sent {files} to {self.remote.url}.{lost}{kept}"

    async def _send(self, last: Delivery | None) -> None:
        sequence, receipt = last or Delivery()
        outbox = UnsentResults(self.theme, sequence)
        # An empty zip asks whether the server still has everything.
        must_ask = last is None or receipt is not None
        while (parcel := await self.in_thread(outbox.next_parcel)).files or must_ask:
            is_private = self.theme in private_themes(self.db)
            said = await self.remote.upload(self.theme, parcel.zip, receipt, is_private)
            given, outdated = said.get("receipt"), said.get("outdated")
            receipt = given if isinstance(given, str) and _RECEIPT.fullmatch(given) else None
            save_delivery(self.db, self.remote.url, self.theme, Delivery(parcel.sequence, receipt))
            self.files += parcel.files
            self.outdated += outdated if isinstance(outdated, int) else 0
            must_ask = False
