"""Send requests with libcurl, on the running event loop."""

import asyncio
import os
import re
import ssl
import sys
from functools import cache

import certifi
import pycurl

from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.timeouts import TICK_SECONDS, Overdue, TransferWatch
from marshal_crawl.errors import StoreError
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.urls import origin_of, origin_text

_IDLE_CONNECTIONS = 128
_E_WEIRD_SERVER_REPLY, _E_TOO_LARGE = 8, 100
_TRUST_ADVICE = (
    "The server may omit an intermediate certificate. To trust that, or your own authority, "
    "name its certificate in SSL_CERT_FILE"
)
# OpenSSL's results: no issuer for a trusted certificate, for another, and for a lone one.
_NO_ISSUER = (2, 20, 21)
_BYTE_COUNTS = (pycurl.HEADER_SIZE, pycurl.SIZE_DOWNLOAD_T, pycurl.SIZE_UPLOAD_T)


class UnusualHeaders(Exception):
    """libcurl refused a status or header line that browsers put up with."""


class UnknownIssuer(Exception):
    """The server's certificates lead to no trusted root, perhaps since it omits one."""

    def __init__(self, refusal: FetchResult) -> None:
        self.refusal = refusal


class Transport:
    def __init__(self) -> None:
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _IDLE_CONNECTIONS)
        self._spare: list[pycurl.Curl] = []
        self._running: dict[asyncio.Future[pycurl.Curl], tuple[pycurl.Curl, Exchange]] = {}
        # One timer for all transfers, most of which end before it ever looks at them.
        self._timer: asyncio.TimerHandle | None = None
        self._watches: dict[asyncio.Future[pycurl.Curl], TransferWatch] = {}

    async def send(self, exchange: Exchange) -> FetchResult:
        handle = self._spare.pop() if self._spare else new_handle()
        receiver = _Receiver()
        aim(handle, exchange)
        handle.setopt(pycurl.REQUEST_TARGET, _request_target(exchange))
        handle.setopt(pycurl.HTTPHEADER, exchange.headers)
        handle.setopt(pycurl.MAXFILESIZE_LARGE, exchange.max_bytes)
        handle.setopt(pycurl.HEADERFUNCTION, receiver.head.append)
        handle.setopt(pycurl.WRITEFUNCTION, receiver.write)
        if exchange.method:
            handle.setopt(pycurl.CUSTOMREQUEST, exchange.method)
            handle.setopt(pycurl.NOBODY, exchange.method == "HEAD")
        if exchange.body is not None:
            handle.setopt(pycurl.POSTFIELDS, exchange.body)
            # libcurl sends again by itself when a reused connection turns out to be dead.
            handle.setopt(pycurl.FRESH_CONNECT, True)
            # The next POST would not take this connection, so they would pile up in the pool.
            handle.setopt(pycurl.FORBID_REUSE, True)
        ended = self._multi.add_handle(handle)
        self._running[ended] = handle, exchange
        self._timer = self._timer or ended.get_loop().call_later(TICK_SECONDS, self._tick)
        try:
            await ended
        except Overdue as overdue:
            return overdue.answer
        except pycurl.error as error:
            return _after_error(error, handle, receiver, exchange)
        finally:
            del self._running[ended]
        answer = exchange.answer(receiver.head, receiver.body, handle.getinfo(pycurl.TOTAL_TIME))
        if exchange.body is None and not (exchange.method or exchange.issuers):
            # The spare handle keeps the receiver, which must not keep the body.
            del receiver.body
            self._spare.append(handle)
        return answer

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._multi.aclose()

    def _tick(self) -> None:
        watched, self._watches, self._timer = self._watches, {}, None
        for ended, (handle, exchange) in self._running.items():
            if not ended.done():
                watch = self._watches[ended] = watched.get(ended) or TransferWatch(exchange)
                try:
                    watch.tick(sum(map(handle.getinfo, _BYTE_COUNTS)))
                except Overdue as overdue:
                    ended.set_exception(overdue)
        if self._watches:
            self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)


class _Receiver:
    def __init__(self) -> None:
        self.head: list[bytes] = []
        self.body = Body()
        self.trouble: StoreError | None = None

    def write(self, data: bytes) -> int | None:
        try:
            self.body.write(data)
        except StoreError as error:
            self.trouble = error
            return 0
        return None


def _after_error(
    error: pycurl.error, handle: pycurl.Curl, receiver: _Receiver, exchange: Exchange
) -> FetchResult:
    if receiver.trouble:
        raise receiver.trouble from None
    code, seconds = error.args[0], handle.getinfo(pycurl.TOTAL_TIME)
    is_odd = code in (_E_WEIRD_SERVER_REPLY, _E_TOO_LARGE) and receiver.head
    # The scheme is always http or https, so what is not supported is the status line.
    if is_odd or code == pycurl.E_UNSUPPORTED_PROTOCOL:
        raise UnusualHeaders from None
    if code == pycurl.E_FILESIZE_EXCEEDED:
        return exchange.answer(receiver.head, None, seconds)
    # With no status, the head is only a proxy's answer to CONNECT.
    has_head = handle.getinfo(pycurl.RESPONSE_CODE) and has_whole_head(receiver.head)
    if has_head and lacks_close_notify(error):
        answer = exchange.answer(receiver.head, receiver.body, seconds)
        if ends_with_connection(answer):
            return answer
    if exchange.guard and lacks_issuer(error, handle):
        raise UnknownIssuer(explain(error, exchange)) from None
    return explain(error, exchange)


def lacks_issuer(error: pycurl.error, handle: pycurl.Curl) -> bool:
    is_refused = error.args[0] == pycurl.E_PEER_FAILED_VERIFICATION
    return is_refused and handle.getinfo(pycurl.SSL_VERIFYRESULT) in _NO_ISSUER


def lacks_close_notify(error: pycurl.error) -> bool:
    """Tell whether the server closed the connection in good order, but without ending TLS."""
    words = ("unexpected eof", "missing close_notify")  # OpenSSL's and Schannel's
    return error.args[0] == pycurl.E_RECV_ERROR and any(each in error.args[1] for each in words)


def has_whole_head(head: list[bytes]) -> bool:
    # Interim answers may come before the real one, and trailers after it.
    last = b"".join(head).rpartition(b"\nHTTP/")[2]
    return b"\n\r\n" in last or b"\n\n" in last


def ends_with_connection(answer: FetchResult) -> bool:
    """Tell whether only the end of the connection marks the end of the body."""
    is_framed = answer.header("content-length") or answer.header("transfer-encoding")
    return (answer.status or 0) >= 200 and not is_framed


def _request_target(exchange: Exchange) -> str:
    """Spell the target ourselves, since libcurl changes the letter case of percent escapes."""
    is_forwarded = exchange.url.startswith("http:") and not exchange.proxy.startswith("socks")
    return (
        exchange.url
        if exchange.proxy and is_forwarded
        else exchange.url[len(origin_text(exchange.url)) :]
    )


def new_handle() -> pycurl.Curl:
    handle = pycurl.Curl()
    handle.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
    # HTTP/2 has no reason phrase and no letter case in header names; both are columns.
    handle.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
    handle.setopt(pycurl.PATH_AS_IS, True)
    handle.setopt(pycurl.NOSIGNAL, True)
    handle.setopt(pycurl.BUFFERSIZE, 128 * 1024)
    # The session has chosen the proxy already; libcurl must not read the environment again.
    handle.setopt(pycurl.NOPROXY, "")
    handle.setopt(pycurl.CAINFO, os.fsencode(trusted_certificates()))
    if sys.platform == "win32":
        handle.setopt(pycurl.SSL_OPTIONS, 16)  # CURLSSLOPT_NATIVE_CA: the Windows store too
    return handle


def aim(handle: pycurl.Curl, exchange: Exchange) -> None:
    """Point a handle at the addresses that were checked, so that no second look-up can differ."""
    origin = origin_of(exchange.url)
    handle.setopt(pycurl.URL, exchange.url)
    handle.setopt(pycurl.PROXY, exchange.proxy.encode())
    if exchange.issuers:
        handle.setopt(pycurl.CAINFO_BLOB, exchange.issuers)
        # The root's constraints hold only if the chain is checked all the way up.
        handle.setopt(pycurl.SSL_OPTIONS, pycurl.SSLOPT_NO_PARTIALCHAIN)
    if exchange.addresses and origin.host.strip("[]") not in exchange.addresses:
        listed = ",".join(f"[{each}]" if ":" in each else each for each in exchange.addresses)
        handle.setopt(pycurl.RESOLVE, [f"+{origin.host}:{origin.port}:{listed}"])


@cache
def trusted_certificates() -> str:
    return (
        os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile or certifi.where()
    )


def explain(error: pycurl.error, exchange: Exchange) -> FetchResult:
    code, detail = error.args[0], str(error.args[1]).rstrip(".")
    url = exchange.url
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return exchange.timed_out()
    if code in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE):
        advice = f". {_TRUST_ADVICE}" if re.search("issuer|self.signed|anchors", detail) else ""
        message = f"The certificate was refused: {detail}{advice}"
        return failure(url, Problem.REFUSED, message)
    if code == pycurl.E_URL_MALFORMAT:
        return failure(url, Problem.REFUSED, "The URL cannot be sent: it is not valid")
    if code == pycurl.E_PARTIAL_FILE:
        return failure(url, Problem.NO_ANSWER, f"The body was cut short: {detail}")
    if code == pycurl.E_COULDNT_CONNECT:
        # libcurl's text has a time in it, which would make equal rows differ.
        peer = "the proxy" if exchange.proxy else origin_of(url).server
        return failure(url, Problem.NO_ANSWER, f"Could not connect to {peer}")
    if code == pycurl.E_COULDNT_RESOLVE_PROXY:
        return failure(url, Problem.NO_ANSWER, "The proxy's name does not resolve")
    return failure(url, Problem.NO_ANSWER, f"No answer: {detail}")
