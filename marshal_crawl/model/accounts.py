"""Name whose view of a site a run has, and keep that account's secrets out of the store."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

from marshal_crawl.model.connection import Pair
from marshal_crawl.model.fetch_result import Header
from marshal_crawl.model.options import Options, read_options
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import without_userinfo

RefusalKey = tuple[str, str, str]
_HARMLESS_HEADERS = ("accept", "cache-control", "dnt", "from", "pragma", "referer", "user-agent")
MASK = "***"
_COOKIE_VALUE = re.compile(r"^([^=;]*=)?[^;]*")
_COOKIE_HEADERS = ("set-cookie", "set-cookie2")
_URL_HEADERS = ("location", "content-location")


def account_of(options: Options) -> str | None:
    """Return the `Account` column. Any header that we do not know may be a credential."""
    if options.username:
        return options.username
    if options.cookies:
        # By the file and not its content, so that a new export is the same account.
        path = Path(options.cookies).expanduser().resolve()
        return f"cookies-{hashlib.sha256(bytes(path)).hexdigest()[:10]}"
    tokens = tuple(
        header for header in options.headers if not header[0].lower().startswith(_HARMLESS_HEADERS)
    )
    return f"header-{fingerprint(tokens)}" if tokens else None


def with_cookies_in(folder: Path, options: Options) -> Options:
    """Find the cookies file from the folder of the file that names it, not from where we are."""
    if not options.cookies:
        return options
    path = folder / Path(options.cookies).expanduser()
    return read_options(*options.typed, [("cookies", str(path))])


@lru_cache(maxsize=64)
def fingerprint(secrets: tuple[Pair, ...]) -> str:
    """Hash secrets, slowly and to few bits, so that the hash is of little use for guessing."""
    text = repr(sorted((name.lower(), value) for name, value in secrets))
    return hashlib.scrypt(text.encode(), salt=b"marshal_crawl", n=2**13, r=8, p=1, dklen=5).hex()


def refusal_key(site: Site, options: Options) -> RefusalKey:
    """Return the site, the user and 16 bits of a slow hash.

    That notices a new password, and one in 65,536 guesses fits, so it confirms none.
    """
    tried = repr((options.password, options.login, options.login_check)).encode()
    salt = f"{site.name} {options.username}".encode()
    hint = hashlib.scrypt(tried, salt=salt, n=2**14, r=8, p=1, dklen=2)
    return site.name, options.username, hint.hex()


class Refusals:
    """Remember the passwords that sites have refused. This one forgets; the store's does not."""

    def __init__(self) -> None:
        self._keys: set[RefusalKey] = set()

    def has(self, key: RefusalKey) -> bool:
        return key in self._keys

    def add(self, key: RefusalKey) -> None:
        self._keys.add(key)


def masked_headers(headers: list[Header], has_credentials: bool) -> list[Header]:
    def masked(name: str, value: str) -> str:
        if name in _URL_HEADERS:
            return without_userinfo(value)
        if has_credentials and name in _COOKIE_HEADERS:
            return _COOKIE_VALUE.sub(rf"\1{MASK}", value)
        return value

    return [
        (name, masked(name.lower(), value) if has_credentials or "@" in value else value)
        for name, value in headers
    ]
