"""The transport: libcurl, on the running event loop."""

import os
import ssl
import sys
from functools import cache

import certifi
import pycurl

from marshal_crawl.download.exchange import Exchange
from marshal_crawl.errors import StoreError
from marshal_crawl.model.body import Body
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.urls import origin_of, origin_text

_IDLE_CONNECTIONS = 128
_E_WEIRD_SERVER_REPLY, _E_TOO_LARGE = 8, 100
_TRUST_ADVICE = "To trust your own authority, name its certificate in SSL_CERT_FILE"


class UnusualHeaders(Exception):
    """libcurl refused a status or header line that browsers put up with."""


class Transport:
    def __init__(self) -> None:
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _IDLE_CONNECTIONS)
        self._spare: list[pycurl.Curl] = []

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
        try:
            await self._multi.add_handle(handle)
        except pycurl.error as error:
            if receiver.trouble:
                raise receiver.trouble from None
            is_odd = error.args[0] in (_E_WEIRD_SERVER_REPLY, _E_TOO_LARGE) and receiver.head
            # The scheme is always http or https, so what is not supported is the status line.
            if is_odd or error.args[0] == pycurl.E_UNSUPPORTED_PROTOCOL:
                raise UnusualHeaders from None
            if error.args[0] != pycurl.E_FILESIZE_EXCEEDED:
                return explain(error, exchange)
            return exchange.answer(receiver.head, None, handle.getinfo(pycurl.TOTAL_TIME))
        answer = exchange.answer(receiver.head, receiver.body, handle.getinfo(pycurl.TOTAL_TIME))
        if exchange.body is None and not exchange.method:
            # The spare handle keeps the receiver, which must not keep the body.
            del receiver.body
            self._spare.append(handle)
        return answer

    async def close(self) -> None:
        await self._multi.aclose()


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


def _request_target(exchange: Exchange) -> str:
    """Left to itself, libcurl changes the letter case of percent escapes."""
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
    handle.setopt(pycurl.TIMEOUT_MS, round(exchange.timeout * 1000))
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
        message = f"The certificate was refused: {detail}. {_TRUST_ADVICE}"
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
