"""Naming whose view of a site a run has, without keeping a secret."""

import hashlib
from functools import lru_cache

from marshal_crawl.model.connection import Pair
from marshal_crawl.model.options import Options

_HARMLESS_HEADERS = ("accept", "cache-control", "dnt", "from", "pragma", "referer", "user-agent")


def account_of(options: Options) -> str | None:
    """The `Account` column. Any header that we do not know may be a credential."""
    if options.username:
        return options.username
    tokens = tuple(
        header for header in options.headers if not header[0].lower().startswith(_HARMLESS_HEADERS)
    )
    return f"header-{fingerprint(tokens)}" if tokens else None


@lru_cache(maxsize=64)
def fingerprint(secrets: tuple[Pair, ...]) -> str:
    """Slow and short on purpose, so that it is of little use for guessing the secrets."""
    text = repr(sorted((name.lower(), value) for name, value in secrets))
    return hashlib.scrypt(text.encode(), salt=b"marshal_crawl", n=2**13, r=8, p=1, dklen=5).hex()
