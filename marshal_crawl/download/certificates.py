"""Fetch the intermediate certificates that a server omits, from the URL in its own (RFC 5280).

Nothing fetched is trusted for its own sake: it is used only once OpenSSL has verified the whole
chain up to a root that was trusted before.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import pycurl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL import crypto

from marshal_crawl.download.curl import aim, new_handle, trusted_certificates
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.download.redirects import Hop, follow
from marshal_crawl.model.limits import KB
from marshal_crawl.model.urls import resolve

CERTIFICATE_BYTES = 64 * KB
_MOST_DOWNLOADS = 5
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
)


async def verified_issuers(exchange: Exchange, download: Hop) -> bytes:
    """Return the server's issuers up to a trusted root, in PEM; empty if there is no such chain."""
    chain = await asyncio.to_thread(_presented, exchange)
    asked: set[str] = set()
    while chain and not (issuers := await asyncio.to_thread(_verified, chain)):
        urls = [url for each in chain for url in _issuer_urls(each) if url not in asked]
        if not urls or len(asked) == _MOST_DOWNLOADS:
            return b""
        asked.add(urls[0])
        answer = await follow(urls[0], download)
        if answer.is_success and answer.body is not None:
            chain += _certificates(answer.body.read())
    return issuers if chain else b""


def _presented(exchange: Exchange) -> list[x509.Certificate]:
    """Shake hands only to see the certificates. No request goes over this connection."""
    with new_handle() as handle, suppress(pycurl.error):
        aim(handle, exchange)
        handle.setopt(pycurl.CONNECT_ONLY, True)
        handle.setopt(pycurl.SSL_VERIFYPEER, False)
        handle.setopt(pycurl.OPT_CERTINFO, True)
        handle.setopt(pycurl.TIMEOUT_MS, exchange.timeout_ms)
        handle.perform()
        described = handle.getinfo_raw(pycurl.INFO_CERTINFO)
        return _certificates(b"\n".join(dict(fields)[b"Cert"] for fields in described))
    return []


def _certificates(data: bytes) -> list[x509.Certificate]:
    for read in _READERS:
        with suppress(ValueError, x509.InvalidVersion):
            return read(data)
    return []


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        ways = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except (x509.ExtensionNotFound, x509.DuplicateExtension, ValueError):
        return []
    texts = [
        str(way.access_location.value)
        for way in ways.value
        if way.access_method == AuthorityInformationAccessOID.CA_ISSUERS
    ]
    return [url for text in texts if text.startswith("http") and (url := resolve(text, text))]


def _verified(chain: list[x509.Certificate]) -> bytes:
    roots = crypto.X509Store()
    try:
        roots.load_locations(trusted_certificates())
        own, *others = map(crypto.X509.from_cryptography, chain)
        issuers = crypto.X509StoreContext(roots, own, others).get_verified_chain()[1:]
    except (crypto.X509StoreContextError, crypto.Error):
        return b""
    return b"".join(crypto.dump_certificate(crypto.FILETYPE_PEM, each) for each in issuers)
