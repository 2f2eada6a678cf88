"""Fetching the sign-in page, and sending its form once."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from marshal_crawl.download.redirects import follow
from marshal_crawl.download.signin.signs import html_of
from marshal_crawl.errors import SignInFailed
from marshal_crawl.extract.forms import SignInForm, sign_in_forms
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site, site_name
from marshal_crawl.model.urls import WEB_SCHEMES, origin_text, without_query

Send = Callable[[str, Mapping[str, str] | None, bytes | None], Awaitable[Answer]]
USE_COOKIES = "For single sign-on, two steps or a form made by a script, use the option cookies."


class Submission(NamedTuple):
    # The answer to the POST itself, and the one that its redirects end in.
    reply: Answer
    landing: Answer


class Submitter:
    def __init__(self, url: str, site: Site, options: Options, send: Send) -> None:
        self.url = url
        self._site = site
        self._options = options
        self._send = send

    async def get(self, url: str) -> Answer:
        return await follow(url, lambda hop: self._send(hop, None, None), self._is_ours)

    async def find_form(self) -> tuple[Answer, SignInForm | None]:
        page = await self.get(self.url)
        text = html_of(page)
        forms = sign_in_forms(text, page.url) if text else []
        if not forms and not page.is_success:
            cause = without_query(page.cause)
            advice = f" {USE_COOKIES}" if page.is_redirect else ""
            raise SignInFailed(f"The sign-in page {self} failed. {cause}.{advice}")
        return page, forms[0] if forms else None

    async def submit(self, page: Answer, form: SignInForm) -> Submission:
        if not form.is_posted:
            raise SignInFailed(f"The form at {self} is not sent by POST. {USE_COOKIES}")
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Origin": origin_text(page.url),
            "Referer": page.url,
        }
        body = form.filled(self._options.username, self._options.password)
        replies: list[Answer] = []

        async def hop(url: str) -> Answer:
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
