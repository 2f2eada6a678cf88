"""Keep a run signed in, so that a sign-in page never passes for the page that was asked for."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.download.network import Network
from marshal_crawl.download.signin import signs
from marshal_crawl.download.signin.cookie_file import read_cookies
from marshal_crawl.download.signin.identity import Identities
from marshal_crawl.download.signin.login import Login, Send
from marshal_crawl.download.signin.signs import SignInEvidence
from marshal_crawl.errors import SignInFailed
from marshal_crawl.model.accounts import Refusals
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.login_urls import address_of, is_named_like_sign_in
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import without_query

Fetch = Callable[[], Awaitable[FetchResult]]
_FINE = (SignInEvidence.SIGNED_IN, SignInEvidence.NONE)
_MOST_NEEDLESS_SIGN_INS = 3
_EXPORT_AGAIN = "Sign in with your browser and export the cookies again"


class SignInKeeper:
    def __init__(
        self, network: Network, site: Site, options: Options, send: Send, refusals: Refusals
    ) -> None:
        self._site = site
        self._send = send
        self._check = signs.read_check(options.login_check) if options.login_check else None
        self._given = read_cookies(options.cookies, site) if options.cookies else []
        self._login = Login(site, options, send, self._check, refusals) if options.login else None
        given = tuple((each.domain, each.name, each.value) for each in self._given)
        key = (site.name, bool(options.login), options.username, options.password, given)
        self.identity = network.companion(Identities).get(key)
        if self._login is None and not self.identity.is_signed_in:
            self.identity.cookies.replace(self._given)
            self.identity.is_signed_in = True
        self._failure: SignInFailed | None = None
        self._needless = 0
        self._has_seen_content = False
        # Pages that ask to sign in even just after a sign-in, as a second form does.
        self._walls: set[str] = set()

    async def ensure(self) -> None:
        if not self.identity.is_signed_in:
            async with self._alone():
                pass

    async def fetch(self, fetch: Fetch) -> FetchResult:
        """Return the answer of `fetch`, which may be called again, after a new sign-in."""
        await self.ensure()
        async with self.identity.gate.together():
            if self._failure:
                raise self._failure
            answer, sign = await self._try(fetch)
        if sign in _FINE:
            return answer
        async with self._alone():
            if answer.sign_ins != self.identity.sign_ins:
                answer, sign = await self._try(fetch)
            is_telling = sign not in _FINE and address_of(answer.url) not in self._walls
            if is_telling and await self._ask_witness(answer.url) not in _FINE:
                answer, sign = await self._renew(answer, sign, fetch)
        return self._denied(answer) if sign is SignInEvidence.SIGNED_OUT else answer

    async def fetch_for_browser(
        self, asked: BrowserRequest, send: Callable[[BrowserRequest], Awaitable[FetchResult]]
    ) -> FetchResult:
        """Send a GET of a page that may have been loaded before the latest sign-in."""
        if not any(name.lower() == "cookie" for name in asked.headers):
            return await send(asked)
        return await self.fetch(lambda: send(self.identity.renewed(asked)))

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Be signed in, with no other request under way. One failure holds for the whole run."""
        async with self.identity.gate.alone():
            if self._failure:
                raise self._failure
            try:
                if self._login and not self.identity.is_signed_in:
                    await self._login.sign_in(self.identity, self._given)
                yield
            except SignInFailed as error:
                self._failure = error
                raise

    async def _renew(
        self, answer: FetchResult, sign: SignInEvidence, fetch: Fetch
    ) -> tuple[FetchResult, SignInEvidence]:
        identity, url = self.identity, answer.url
        if self._login is None:
            if self._check and (identity.witness or not identity.has_worked):
                raise SignInFailed(f"login_check does not match {url}. {_EXPORT_AGAIN}.")
            return answer, sign
        if identity.witness is None:
            if sign is SignInEvidence.SIGNED_OUT and (
                identity.was_ignored or not identity.has_worked
            ):
                self._login.refuse(identity, f"{url} still asks to sign in")
            if self._needless >= _MOST_NEEDLESS_SIGN_INS:
                return answer, sign
        await self._login.sign_in(identity, self._given)
        answer, sign = await self._try(fetch)
        if sign in _FINE:
            identity.witness = url if answer.is_success else identity.witness
        elif await self._ask_witness(url) is SignInEvidence.SIGNED_OUT:
            self._login.refuse(identity, f"{identity.witness} still asks to sign in")
        else:
            self._needless += 1
            if sign is SignInEvidence.SIGNED_OUT:
                self._walls.add(address_of(url))
            identity.witness = None if identity.witness == url else identity.witness
        return answer, sign

    async def _ask_witness(self, suspect: str) -> SignInEvidence:
        """Tell a session that has ended from a page that is closed to this user."""
        url = self.identity.witness or (self._site.start_url if self._check else None)
        if url in (None, suspect):
            return SignInEvidence.DOUBT
        answer, sign = await self._try(lambda: self._send(url or "", None, None))
        is_proof = answer.is_success and (sign is SignInEvidence.SIGNED_IN or not self._check)
        return sign if is_proof or sign is SignInEvidence.SIGNED_OUT else SignInEvidence.DOUBT

    async def _try(self, fetch: Fetch) -> tuple[FetchResult, SignInEvidence]:
        answer = await fetch()
        answer.sign_ins = self.identity.sign_ins
        sign = self._sign_of(answer)
        if sign is SignInEvidence.SIGNED_IN and answer.is_success:
            self.identity.witness = answer.url
        self.identity.has_worked |= sign in _FINE and answer.is_good and not answer.is_redirect
        return answer, sign

    def _sign_of(self, answer: FetchResult) -> SignInEvidence:
        if answer.is_redirect:
            target = answer.header_url("location") or ""
            return (
                SignInEvidence.SIGNED_OUT
                if self._leads_to_sign_in(answer.url, target)
                else SignInEvidence.NONE
            )
        if not self._site.is_home(answer.url):
            return SignInEvidence.NONE
        text, form = signs.html_of(answer), self.identity.form
        if self._check and text and signs.matches(self._check, text):
            return SignInEvidence.SIGNED_IN
        if answer.status == 401 or (text and form and signs.shows_form(form, text, answer.url)):
            return SignInEvidence.SIGNED_OUT
        if text and self._login is None and not is_named_like_sign_in(answer.url):
            # A site may show the form on all its pages, and be given cookies for another reason.
            if not signs.is_sign_in_page(text, answer.url):
                self._has_seen_content = True
            elif self._has_seen_content:
                return SignInEvidence.SIGNED_OUT
        is_unmatched = self._check and text and answer.is_success
        return SignInEvidence.DOUBT if is_unmatched or answer.status == 403 else SignInEvidence.NONE

    def _leads_to_sign_in(self, url: str, target: str) -> bool:
        if not target.startswith("http"):
            return False
        if self._login:
            # WordPress adds reauth=1, and signs out whoever asks for that.
            plain = without_query(target) if is_named_like_sign_in(target) else target
            addresses = {address_of(target), address_of(plain)}
            return bool(addresses & self.identity.addresses or addresses & self._walls)
        return is_named_like_sign_in(target) and not is_named_like_sign_in(url)

    def _denied(self, answer: FetchResult) -> FetchResult:
        if self._login or self._check:
            problem, error = Problem.REFUSED, "The page asks to sign in, although we are signed in"
        else:
            problem, error = Problem.NO_ANSWER, f"The page asks to sign in. {_EXPORT_AGAIN}"
        if answer.is_success:
            return replace(failure(answer.url, problem, error), sign_ins=answer.sign_ins)
        return replace(answer, body=None, problem=problem, error=error)
