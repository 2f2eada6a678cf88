"""Sign in once: send the form, and judge the result. A refused password is never sent again."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from marshal_crawl.download.cookies import Cookie
from marshal_crawl.download.redirects import follow
from marshal_crawl.download.signin import signs
from marshal_crawl.download.signin.identity import Identity
from marshal_crawl.download.signin.signs import html_of
from marshal_crawl.errors import SignInFailed
from marshal_crawl.extract.forms import SignInForm, sign_in_forms
from marshal_crawl.model.accounts import Refusals, refusal_key
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.login_urls import address_of, login_url
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site, site_name
from marshal_crawl.model.themes.theme import Selector
from marshal_crawl.model.urls import WEB_SCHEMES, origin_text, without_query

Send = Callable[[str, Mapping[str, str] | None, bytes | None], Awaitable[FetchResult]]
USE_COOKIES = "For single sign-on, two steps or a form made by a script, use the option cookies."
_NOT_AGAIN = "It is not tried again until it changes, or you run: marshal-crawl retry-login"


class Submission(NamedTuple):
    # The answer to the POST itself, and the one that its redirects end in.
    reply: FetchResult
    landing: FetchResult


class Submitter:
    def __init__(self, url: str, site: Site, options: Options, send: Send) -> None:
        self.url = url
        self._site = site
        self._options = options
        self._send = send

    async def get(self, url: str) -> FetchResult:
        return await follow(url, lambda hop: self._send(hop, None, None), self._is_ours)

    async def find_form(self) -> tuple[FetchResult, SignInForm | None]:
        page = await self.get(self.url)
        text = html_of(page)
        forms = sign_in_forms(text, page.url) if text else []
        if not forms and not page.is_success:
            cause = without_query(page.cause)
            advice = f" {USE_COOKIES}" if page.is_redirect else ""
            raise SignInFailed(f"The sign-in page {self} failed. {cause}.{advice}")
        return page, forms[0] if forms else None

    async def submit(self, page: FetchResult, form: SignInForm) -> Submission:
        if not form.is_posted:
            raise SignInFailed(f"The form at {self} is not sent by POST. {USE_COOKIES}")
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Origin": origin_text(page.url),
            "Referer": page.url,
        }
        body = form.filled(self._options.username, self._options.password)
        replies: list[FetchResult] = []

        async def hop(url: str) -> FetchResult:
            if replies and replies[-1].status not in (307, 308):
                return await self._send(url, None, None)
            self._check_target(url, page.url)
            replies.append(await self._send(url, headers, body))
            return replies[-1]

        landing = await follow(form.action, hop, self._is_ours)
        reply = replies[-1]
        if reply.status in (307, 308):
            self._check_target(reply.header_url("location") or "", page.url)
        if reply.status is None or reply.status >= 500 or reply.status in (404, 405, 408, 429):
            raise SignInFailed(f"Sending the form at {self} failed. {reply.cause}.")
        return Submission(reply, landing)

    def __str__(self) -> str:
        # A query may hold a token.
        return without_query(self.url)

    def _check_target(self, url: str, page_url: str) -> None:
        if not url.startswith(WEB_SCHEMES) or not self._is_ours(url):
            raise SignInFailed(
                f"The form at {self} would send the password off the site. {USE_COOKIES}"
            )
        secure = (self._site.start_url, self.url, page_url)
        if url.startswith("http:") and any(each.startswith("https:") for each in secure):
            raise SignInFailed(f"The form at {self} would send the password without https.")

    def _is_ours(self, url: str) -> bool:
        return self._site.is_home(url) or site_name(url) == site_name(self.url)


class Login:
    def __init__(
        self, site: Site, options: Options, send: Send, check: Selector | None, refusals: Refusals
    ) -> None:
        self._site = site
        self._options = options
        self._check = check
        self._refusals = refusals
        self._submitter = Submitter(login_url(site.start_url, options.login), site, options, send)

    async def sign_in(self, identity: Identity, given_cookies: Sequence[Cookie]) -> None:
        identity.is_signed_in = False
        if self._refusals.has(refusal_key(self._site, self._options)):
            raise SignInFailed(f"{self._site.name} has refused {self._whose} before. {_NOT_AGAIN}")
        identity.cookies.replace(given_cookies)
        page, form = await self._submitter.find_form()
        if form is not None:
            identity.form = form
            await self._submit(identity, page)
        # The file's cookies may have signed us in already.
        elif not given_cookies:
            raise SignInFailed(f"{self._submitter} has no form with a password. {USE_COOKIES}")
        identity.cookie_names = frozenset(cookie.name for cookie in identity.cookies)
        identity.sign_ins += 1
        identity.is_signed_in = True

    def refuse(self, identity: Identity, evidence: str) -> NoReturn:
        identity.is_signed_in = False
        self._refusals.add(refusal_key(self._site, self._options))
        raise SignInFailed(f"{self._site.name} refused {self._whose}: {evidence}. {_NOT_AGAIN}")

    @property
    def _whose(self) -> str:
        return f"the password of {self._options.username}"

    async def _submit(self, identity: Identity, page: FetchResult) -> None:
        assert identity.form
        before = identity.cookies.header_for(self._site.start_url)
        reply, landing = await self._submitter.submit(page, identity.form)
        has_new_cookie = identity.cookies.header_for(self._site.start_url) != before
        identity.was_ignored = not has_new_cookie and not reply.is_redirect
        text = signs.html_of(landing)
        if not self._passes_check(identity, landing):
            if (reply.status or 0) >= 400:
                self.refuse(identity, f"the form was answered with {reply.status}")
            if text and signs.shows_form(identity.form, text, landing.url):
                self.refuse(identity, "the sign-in form came back")
            if self._check:
                await self._check_start_page(identity)
        content = [self._site.start_url, *([landing.url] if reply.is_redirect else [])]
        addresses = frozenset(map(address_of, (self._submitter.url, page.url)))
        identity.addresses = addresses - set(map(address_of, content))

    async def _check_start_page(self, identity: Identity) -> None:
        start = await self._submitter.get(self._site.start_url)
        if start.status is None or start.is_host_failure:
            raise SignInFailed(f"The sign-in cannot be checked on {start.url}. {start.cause}.")
        if not self._passes_check(identity, start):
            self.refuse(identity, "login_check matches neither the next page nor the start page")

    def _passes_check(self, identity: Identity, answer: FetchResult) -> bool:
        text = signs.html_of(answer) if self._check else None
        if not (self._check and text and signs.matches(self._check, text)):
            return False
        identity.has_worked, identity.was_ignored = True, False
        return True
