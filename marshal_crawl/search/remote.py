"""A search server, as the crontab's steps talk to it."""

from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import orjson

from marshal_crawl.download.addresses import Reach
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.network import Network
from marshal_crawl.download.proxies import proxy_for
from marshal_crawl.errors import RunFailed
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.limits import MB
from marshal_crawl.model.urls import TypedUrl, origin_of
from marshal_crawl.version import VERSION

_TIMEOUT_SECONDS = 300
_ADVICE = {401: "Check the step's account and password.", 404: "Check sliceSearchLoc."}
_REDIRECT_ADVICE = "A redirect is not followed: give the final address as sliceSearchLoc."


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

    async def _post(self, path: str, body: bytes) -> Answer:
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

    def _require(self, answer: Answer, statuses: tuple[int, ...]) -> dict[str, Any]:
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
