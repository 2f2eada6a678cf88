"""Cookies that last from call to call, and DataSpider's rules for sending them."""

import hashlib
import json
import logging
import os
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from pathlib import Path
from urllib.request import Request

import platformdirs

from marshal_crawl.download.cookies import Cookies
from marshal_crawl.errors import OutputError
from marshal_crawl.export.whole_file import WholeFile, writing
from marshal_crawl.file_post.errors import PostErrorCode, failed
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.urls import origin_of

FOLDER_VARIABLE = "MARSHAL_POST_COOKIES"
# As in browsers, so that no server can make every later request too large.
_LARGEST_COOKIE, _MOST_PER_DOMAIN = 4096, 180

log = logging.getLogger(__name__)


class _Policy(DefaultCookiePolicy):
    def __init__(self, subdomains: bool) -> None:
        super().__init__(strict_domain=True, strict_ns_domain=self.DomainStrictNonDomain)
        self._subdomains = subdomains

    def set_ok(self, cookie: Cookie, request: Request) -> bool:
        size = len(cookie.name) + len(cookie.value or "")
        return size <= _LARGEST_COOKIE and super().set_ok(cookie, request)

    def return_ok_domain(self, cookie: Cookie, request: Request) -> bool:
        if not cookie.domain_specified:
            return super().return_ok_domain(cookie, request)
        host = origin_of(request.full_url).host
        if f".{host}" == cookie.domain:
            # Unlike a browser, DataSpider keeps `.example.com` from example.com itself.
            return not cookie.domain_initial_dot
        return self._subdomains and host.endswith(cookie.domain)


class Jar:
    """Every use reads the file afresh, since another call may be running at the same time."""

    def __init__(self, identity: str, subdomains: bool) -> None:
        folder = os.environ.get(FOLDER_VARIABLE) or (
            platformdirs.user_state_path("marshal-crawl", appauthor=False) / "cookies"
        )
        name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16] if identity else "urls"
        self._path = Path(folder, f"{name}.json")
        self._policy = _Policy(subdomains)
        self._unsaved: list[FetchResult] = []

    def header_for(self, url: str) -> str | None:
        return Cookies(self._load()).header_for(url)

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

    def _load(self) -> CookieJar:
        jar = CookieJar(self._policy)
        try:
            for fields in json.loads(self._path.read_bytes()) if self._path.exists() else ():
                jar.set_cookie(Cookie(**fields, rest={}))
        except (OSError, ValueError, TypeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is damaged"
            message = f"Cannot read the cookies in {self._path}: {reason}. Delete it to start anew."
            raise failed(PostErrorCode.COOKIES_UNREADABLE, message) from None
        for answer in self._unsaved:
            Cookies(jar).take_from(answer)
        return jar

    def _save(self, jar: CookieJar) -> None:
        jar.clear_expired_cookies()
        by_domain: dict[str, list[dict[str, object]]] = {}
        for cookie in jar:
            fields = {name: value for name, value in vars(cookie).items() if name != "_rest"}
            by_domain.setdefault(cookie.domain, []).append(fields)
        kept = [fields for each in by_domain.values() for fields in each[-_MOST_PER_DOMAIN:]]
        file = WholeFile(self._path, private=True)
        try:
            file.stream.write(json.dumps(kept).encode())
            file.commit()
        finally:
            file.discard()
