"""Decide who may do what, without I/O."""

import hmac
import os
from base64 import b64decode
from dataclasses import dataclass, field
from enum import Enum, auto
from ipaddress import ip_address
from urllib.parse import urlsplit

from marshal_crawl.errors import BadInput

ADMINISTRATOR_ADVICE = "set MARSHAL_ACCOUNT and MARSHAL_PASSWORD"


class Access(Enum):
    """What a route needs. Any method but GET and HEAD needs the administrator in any case."""

    # Holds nothing from the store: a style sheet.
    ANYONE = auto()
    SEARCH = auto()
    READ = auto()
    ADMINISTRATOR = auto()


@dataclass(frozen=True)
class Policy:
    # Whether the server listens on loopback alone.
    is_loopback: bool = True
    public_search: bool = False
    # The names by which other machines reach it.
    names: frozenset[str] = frozenset()
    # `account:password`, or None where there is no administrator.
    credentials: bytes | None = field(default=None, repr=False)

    def knows_host(self, host: str | None) -> bool:
        """Refuse foreign names, by which another site's page would reach us (DNS rebinding)."""
        if host is None:
            return False
        return is_local(host) or host in self.names or (not self.is_loopback and _is_address(host))

    def is_open(self, access: Access, is_from_afar: bool) -> bool:
        """Tell whether a caller needs no password."""
        if access is Access.ANYONE or (access is Access.SEARCH and self.public_search):
            return True
        # A proxy that adds no header cannot be told from a caller on this machine.
        is_private = self.credentials is None and self.is_loopback and not is_from_afar
        return is_private and access is not Access.ADMINISTRATOR

    def accepts(self, authorization: str) -> bool:
        scheme, _, encoded = authorization.partition(" ")
        try:
            given = b64decode(encoded.strip(), validate=True)
        except ValueError:
            return False
        is_basic = scheme.lower() == "basic" and self.credentials is not None
        return is_basic and hmac.compare_digest(given, self.credentials or b"")


def credentials_from_environment() -> bytes | None:
    account, password = (os.environ.get(f"MARSHAL_{name}", "") for name in ("ACCOUNT", "PASSWORD"))
    if not account and not password:
        return None
    if not account or not password:
        raise BadInput(f"The administrator needs a name and a password: {ADMINISTRATOR_ADVICE}.")
    if ":" in account:
        raise BadInput(
            "MARSHAL_ACCOUNT cannot hold a colon, which ends it in Basic authentication."
        )
    return f"{account}:{password}".encode(errors="surrogateescape")


def host_name(authority: str) -> str | None:
    """Return the host without its port, in lower case; None if it is malformed."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return None
    is_plain = parts.netloc == authority and "@" not in authority
    return (parts.hostname or "").removesuffix(".") or None if is_plain else None


def is_local(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
