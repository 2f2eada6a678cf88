"""Resolve names to addresses, and decide which addresses a site may lead us to."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import split_list

# Gives no addresses for a name that does not resolve.
Resolver = Callable[[str], Awaitable[Sequence[str]]]
_WRAPS_IPV4 = (ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"), ip_network("::/96"))
_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}


class Reach(IntEnum):
    """A site may lead us to addresses of its own reach or a lower one."""

    PUBLIC = 0
    PRIVATE = 1
    # Cloud machines keep their credentials here, so even an intranet page may not lead to it.
    LINK_LOCAL = 2


@lru_cache(maxsize=4096)
def reach_of(text: str) -> Reach:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        wraps = any(address in network for network in _WRAPS_IPV4)
        address = IPv4Address(address.packed[-4:]) if wraps else address.sixtofour or address
    if address.is_link_local or address in _METADATA:
        return Reach.LINK_LOCAL
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (
        address.is_multicast or address.is_reserved or site_local
    )
    return Reach.PUBLIC if is_public else Reach.PRIVATE


def literal_address(host: str) -> str | None:
    try:
        return str(ip_address(host.strip("[]")))
    except ValueError:
        return None


def default_resolver() -> Resolver:
    """Return the system's resolver behind MARSHAL_HOSTS: `name=address,...`, where `*` is any
    other.
    """
    fixed: dict[str, list[str]] = {}
    for entry in split_list(os.environ.get("MARSHAL_HOSTS", "")):
        name, equals, text = (part.strip() for part in entry.partition("="))
        address = literal_address(text)
        if not equals or (text and not address):
            raise BadInput(f"MARSHAL_HOSTS takes name=address with commas between, not {entry!r}.")
        fixed.setdefault(name.lower(), []).extend([address] if address else [])

    async def resolve(host: str) -> Sequence[str]:
        addresses = fixed.get(host, fixed.get("*"))
        return await asyncio.to_thread(_ask_system, host) if addresses is None else addresses

    return resolve


def _ask_system(host: str) -> list[str]:
    # RFC 6761: these are loopback whatever the resolver says, and a proxy would treat them so.
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return ["127.0.0.1", "::1"]
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def listening_address(host: str) -> str:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]") or "0.0.0.0", None)
    except (OSError, UnicodeError):
        raise BadInput(f"The host {host!r} does not resolve.") from None
    # IPv4 first, which is where most clients look for `localhost`.
    return min((str(entry[4][0]) for entry in found), key=lambda each: ":" in each)
