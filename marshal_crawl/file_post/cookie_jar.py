"""Keep cookies from call to call, and send them by DataSpider's rules."""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any

import platformdirs

from marshal_crawl.download.cookies import Cookie, Cookies
from marshal_crawl.errors import OutputError
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.file_post.errors import PostErrorCode, failed
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import origin_of

FOLDER_VARIABLE = "MARSHAL_POST_COOKIES"

log = logging.getLogger(__name__)


class Jar:
    """Read the file afresh for every use, since another call may be running too."""

    def __init__(self, identity: str, subdomains: bool) -> None:
        folder = os.environ.get(FOLDER_VARIABLE) or (
            platformdirs.user_state_path("marshal-crawl", appauthor=False) / "cookies"
        )
        name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16] if identity else "urls"
        self._path = Path(folder, f"{name}.json")
        self._subdomains = subdomains
        self._unsaved: list[FetchResult] = []

    def header_for(self, url: str) -> str | None:
        host = origin_of(url).host
        return Cookies(each for each in self._load() if self._goes_to(each, host)).header_for(url)

    def take_from(self, answer: FetchResult) -> None:
        if answer.header("set-cookie") is None:
            return
        import filelock  # slow to import, and most answers set no cookie

        self._unsaved.append(answer)
        try:
            with writing(self._path):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with filelock.FileLock(self._path.with_suffix(".lock"), mode=0o600):
                    self._save(self._load())
            self._unsaved.clear()
        except OutputError as error:
            # The POST has happened, so its answer matters more than its cookies.
            log.warning("The cookies are not kept. %s Set %s to a folder.", error, FOLDER_VARIABLE)

    def _goes_to(self, cookie: Cookie, host: str) -> bool:
        if host != cookie.domain:
            return self._subdomains
        # Unlike a browser, DataSpider keeps `.example.com` from example.com itself.
        return not cookie.has_leading_dot

    def _load(self) -> Cookies:
        jar = Cookies()
        try:
            for fields in json.loads(self._path.read_bytes()) if self._path.exists() else ():
                jar.add(_stored_cookie(fields))
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is damaged"
            message = f"Cannot read the cookies in {self._path}: {reason}. Delete it to start anew."
            raise failed(PostErrorCode.COOKIES_UNREADABLE, message) from None
        for answer in self._unsaved:
            jar.take_from(answer)
        return jar

    def _save(self, jar: Cookies) -> None:
        kept = [_fields(cookie) for cookie in jar]
        file = WholeFile(self._path, private=True)
        try:
            file.stream.write(json.dumps(kept).encode())
            file.commit()
        finally:
            file.discard()


def _fields(cookie: Cookie) -> dict[str, object]:
    """Name a cookie's fields as http.cookiejar does, which is the file's format."""
    return {
        "name": cookie.name,
        "value": cookie.value,
        "domain": cookie.key[0],
        "domain_initial_dot": cookie.has_leading_dot,
        "path": cookie.path,
        "secure": cookie.secure,
        "expires": cookie.expires,
    }


def _stored_cookie(fields: dict[str, Any]) -> Cookie:
    name, value, domain = fields["name"], fields["value"], fields["domain"]
    name, value = ("", name) if value is None else (name, value)
    # http.cookiejar files a host with no dot under .local.
    if "version" in fields and domain.count(".") == 1:
        domain = domain.removesuffix(".local")
    return Cookie(
        name,
        value,
        domain.removeprefix("."),
        fields["path"],
        for_subdomains=domain.startswith("."),
        secure=fields["secure"],
        expires=fields["expires"],
        has_leading_dot=fields["domain_initial_dot"],
    )
