"""Send a POST from start to end: the request, the redirects after it, and the saved answer."""

import asyncio
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Event
from typing import IO

from marshal_crawl.download.addresses import Reach, default_resolver, literal_address, reach_of
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.proxies import proxy_for
from marshal_crawl.download.signin.challenges import unsupported_schemes
from marshal_crawl.errors import BadInput
from marshal_crawl.file_post.cookie_jar import Jar
from marshal_crawl.file_post.destinations import Destination
from marshal_crawl.file_post.errors import PostError, PostErrorCode, coded, failed
from marshal_crawl.file_post.files import ResponseFile, open_upload
from marshal_crawl.file_post.request import PASSWORD_VARIABLE, PostRequest
from marshal_crawl.file_post.transfer import Sink, Transfer
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.urls import WEB_SCHEMES, Origin, origin_of, without_query
from marshal_crawl.version import VERSION

_ADVICE = {
    401: f"Check the username, and the password in the destination or in {PASSWORD_VARIABLE}.",
    404: "Check the destination's URL and the path.",
    405: "Check the path: this one takes no POST.",
    407: "Check the user name and password in the proxy's URL.",
    415: "Check the content type.",
}


class PostRoute:
    def __init__(self, target: Destination) -> None:
        self._target = target
        self._home = origin_of(target.url)
        self._resolve = default_resolver()
        self._reach: Reach | None = None
        self._home_addresses: set[str] = set()

    def is_home(self, url: str) -> bool:
        """Tell whether it is the destination's own server, and no step down from https to http."""
        origin = origin_of(url)
        return origin.server == self._home.server and origin.secure >= self._home.secure

    def exchange(self, url: str, max_bytes: int) -> Exchange:
        target, origin = self._target, origin_of(url)
        headers = [f"User-Agent: marshal-crawl/{VERSION}".encode()]
        if target.username and self.is_home(url):
            pair = f"{target.username}:{target.password or ''}".encode(errors="surrogateescape")
            headers.append(b"Authorization: Basic " + b64encode(pair))
        proxy = proxy_for(origin, target.proxy)
        addresses = self._addresses(origin, proxy)
        self._guard(url, addresses)
        return Exchange(url, headers, () if proxy else addresses, proxy, target.timeout, max_bytes)

    def omitted_issuers(self, exchange: Exchange, stop: Event) -> bytes:
        from marshal_crawl.download.certificates import CERTIFICATE_BYTES, verified_issuers

        def download(url: str) -> FetchResult:
            body = Body()
            try:
                asked = replace(self.exchange(url, CERTIFICATE_BYTES), headers=[])
                answer = Transfer(asked, "post_answer_bytes", lambda _: body.write, stop).run(None)
            except PostError as error:
                return failure(url, Problem.NO_ANSWER, str(error))
            return replace(answer, body=body)

        return asyncio.run(verified_issuers(exchange, lambda url: asyncio.to_thread(download, url)))

    def _addresses(self, origin: Origin, proxy: str) -> tuple[str, ...]:
        async def look_up() -> tuple[str, ...]:
            return tuple(await self._resolve(origin.host))

        literal = literal_address(origin.host)
        addresses = (literal,) if literal else asyncio.run(look_up())
        if not addresses and not proxy:
            message = f"The host {origin.host} is not known. Check its spelling in the destination"
            raise failed(
                PostErrorCode.UNKNOWN_HOST, f"{message}, and whether this network needs a proxy."
            )
        return addresses

    def _guard(self, url: str, addresses: tuple[str, ...]) -> None:
        if self._reach is None:
            self._reach = min(map(reach_of, addresses), default=Reach.PUBLIC)
            self._home_addresses = set(addresses)
        if any(reach_of(each) > self._reach for each in set(addresses) - self._home_addresses):
            message = f"The server redirects to {origin_of(url).server}, a more private address"
            raise failed(
                PostErrorCode.REDIRECT_REFUSED, f"{message} than its own. Check the destination."
            )


@dataclass(frozen=True)
class Posted:
    status: int
    content_type: str | None
    # The bytes in the output.
    size: int

    def summary(self, output: str) -> str:
        return f"Status {self.status}. Wrote {self.size:,} bytes to {output}."


def send(order: PostRequest) -> Posted:
    """Send it from a thread, where neither the caller's event loop nor Ctrl+C gets in the way."""
    stop = Event()
    with open_upload(order.file) as upload, ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(_Post(order, stop).run, upload).result()
        finally:
            stop.set()


def send_until(order: PostRequest, stop: Event) -> Posted:
    """Send it for a caller that has a thread of its own."""
    with open_upload(order.file) as upload:
        return _Post(order, stop).run(upload)


class _Post:
    def __init__(self, order: PostRequest, stop: Event) -> None:
        self._order, self._stop = order, stop
        self._target = order.target()
        self._jar = Jar(self._target.identity, order.subdomain_cookies)
        self._trace: list[str] = []
        self._status: int | None = None
        self._was_sent = False

    def run(self, upload: IO[bytes]) -> Posted:
        try:
            with (
                coded(PostErrorCode.OUTPUT_UNWRITABLE),
                coded(PostErrorCode.BAD_OPTION, BadInput),
                closing(ResponseFile(self._order.output, self._order.xhtml)) as output,
            ):
                answer = self._converse(upload, output)
                output.commit(answer)
        except PostError as error:
            is_verdict = len(self._trace) == 1 and error.code in ("http_status", "redirect_refused")
            if self._was_sent and not is_verdict:
                note = "The server may have acted on the POST; look before you send it again."
                error.args = (error.args[0], f"{error} {note}")
            error.status, error.trace = self._status, self._trace
            raise
        return Posted(answer.status or 0, answer.header("content-type"), output.size)

    def _converse(self, upload: IO[bytes] | None, output: ResponseFile) -> FetchResult:
        route, url = PostRoute(self._target), self._target.url
        for _ in range(limits().redirects + 1):
            answer = self._ask(route, url, upload, output)
            if self._is_wanted(answer):
                return answer
            if not answer.is_redirect:
                advice = _ADVICE.get(answer.status or 0, "To save such answers, use any-status.")
                if answer.status == 401:
                    advice = unsupported_schemes(answer.headers) or advice
                status = f"{answer.status} {_printable(answer.reason or '')}".strip()
                raise failed(PostErrorCode.HTTP_STATUS, f"The server answered {status}. {advice}")
            url = answer.header_url("location") or ""
            if not url.startswith(WEB_SCHEMES):
                message = "The server redirects to something other than an http or https URL."
                raise failed(PostErrorCode.REDIRECT_REFUSED, f"{message} Check the destination.")
            if upload is None or not _wants_the_file(answer, url):
                upload = None
            elif not (self._order.resend and route.is_home(url)):
                advice = ", or allow it with resend" if route.is_home(url) else ""
                raise failed(
                    PostErrorCode.REDIRECT_REFUSED,
                    f"The server answered {answer.status}: it wants the file sent again, to "
                    f"{without_query(url)}. Make that the destination{advice}.",
                )
        raise failed(
            PostErrorCode.REDIRECT_REFUSED, limit_exceeded("redirects", "Too many redirects") + "."
        )

    def _ask(
        self, route: PostRoute, url: str, upload: IO[bytes] | None, output: ResponseFile
    ) -> FetchResult:
        def on_head(answer: FetchResult) -> Sink | None:
            self._status = answer.status
            self._trace[-1] += f" -> {answer.status}"
            self._jar.take_from(answer)
            return output.sink_for(answer) if self._is_wanted(answer) else None

        # A query may hold a token.
        self._trace.append(f"{'GET' if upload is None else 'POST'} {without_query(url)}")
        exchange = route.exchange(url, getattr(limits(), output.limit))
        if upload is not None:
            exchange.headers.append(f"Content-Type: {self._order.content_type.strip()}".encode())
        if cookie := self._jar.header_for(url):
            exchange.headers.append(f"Cookie: {cookie}".encode("latin-1", errors="replace"))
        while True:
            transfer = Transfer(exchange, output.limit, on_head, self._stop)
            try:
                return transfer.run(upload)
            except PostError:
                # The handshake has failed, so nothing was sent.
                is_first = transfer.lacks_issuer and not exchange.issuers
                exchange.issuers = route.omitted_issuers(exchange, self._stop) if is_first else b""
                if not exchange.issuers:
                    raise
            finally:
                self._was_sent |= transfer.is_connected

    def _is_wanted(self, answer: FetchResult) -> bool:
        return answer.is_success or (self._order.any_status and not answer.is_redirect)


def _wants_the_file(answer: FetchResult, location: str) -> bool:
    """Tell whether a redirect says "not here", so that a GET would pass for a lost POST."""
    if answer.status == 302:
        # Mostly "done, see there", but also how servers move to https or add a slash.
        old, new = (without_query(url).partition("://")[2] for url in (answer.url, location))
        return new == f"{old}/" or (new == old and answer.url[:5] != location[:5])
    return answer.status != 303


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text[:100]))
