"""One sign-in, and the verdict on it. A refused password is never sent again."""

from collections.abc import Sequence
from http.cookiejar import Cookie
from typing import NoReturn

from marshal_crawl.download.signin import signs
from marshal_crawl.download.signin.identity import Identity
from marshal_crawl.download.signin.submitting import USE_COOKIES, Send, Submitter
from marshal_crawl.errors import SignInFailed
from marshal_crawl.model.accounts import Refusals, refusal_key
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.login_urls import address_of, login_url
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.theme import Selector

_NOT_AGAIN = "It is not tried again until it changes, or you run: marshal-crawl retry-login"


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
        identity.cookie_names = frozenset(cookie.name for cookie in identity.cookies.jar)
        identity.sign_ins += 1
        identity.is_signed_in = True

    def refuse(self, identity: Identity, evidence: str) -> NoReturn:
        identity.is_signed_in = False
        self._refusals.add(refusal_key(self._site, self._options))
        raise SignInFailed(f"{self._site.name} refused {self._whose}: {evidence}. {_NOT_AGAIN}")

    @property
    def _whose(self) -> str:
        return f"the password of {self._options.username}"

    async def _submit(self, identity: Identity, page: Answer) -> None:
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

    def _passes_check(self, identity: Identity, answer: Answer) -> bool:
        text = signs.html_of(answer) if self._check else None
        if not (self._check and text and signs.matches(self._check, text)):
            return False
        identity.has_worked, identity.was_ignored = True, False
        return True
