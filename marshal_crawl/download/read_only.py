"""Keep a run with credentials from acting on the site, whatever leads it to a URL."""

import re
from contextlib import suppress
from urllib.parse import parse_qsl

import orjson

from marshal_crawl.download.exchange import BrowserRequest
from marshal_crawl.download.network import Network
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text, is_html
from marshal_crawl.extract.unsafe_links import find_actions, mark_unsafe
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import KB
from marshal_crawl.model.one_time_tokens import is_named_token
from marshal_crawl.model.rules import Rules
from marshal_crawl.model.site import Site
from marshal_crawl.model.unsafe import holds_any, label_is_unsafe
from marshal_crawl.model.urls import without_query

_MOST_REMEMBERED = 50_000
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_SEARCH = re.compile(r"/_?(?:search|query|list)(?:\.\w+)?/?$", re.IGNORECASE)
_GRAPHQL_QUERY = re.compile(r"\s*(?:query|fragment)\b|\s*\{")
_MUTATION = re.compile(r"\bmutation\b")
_PART = re.compile(r'name="([^"]*)"\r\n\r\n([^\r]*)')


class KnownActions:
    """Hold the URLs and tokens that pages have given away, for all runs of the process."""

    def __init__(self) -> None:
        self.urls: dict[str, None] = {}
        self.tokens: dict[str, None] = {}

    def learn_from(self, answer: FetchResult) -> None:
        if answer.body is None or not is_html(answer, answer.body.head(KB)):
            return
        text = Text(answer.body.read(), answer.charset, answer.url)
        found = find_actions(Html(text, answer.url), answer.url)
        for known, new in ((self.urls, found.urls), (self.tokens, found.tokens)):
            known.update(dict.fromkeys(new))
            if len(known) > _MOST_REMEMBERED:
                for oldest in list(known)[: _MOST_REMEMBERED // 2]:
                    del known[oldest]

    async def close(self) -> None:
        self.urls.clear()
        self.tokens.clear()


class ReadOnlyGuard:
    def __init__(self, network: Network, site: Site, rules: Rules) -> None:
        self._site = site
        self._rules = rules
        self._known = network.companion(KnownActions)

    def learn_from(self, answer: FetchResult) -> None:
        if answer.is_success and self._site.includes(answer.url):
            self._known.learn_from(answer)

    def refused_among(self, links: list[str], page_url: str, utf8: bytes) -> set[str]:
        marked = mark_unsafe(Html(Text(utf8, "UTF-8", page_url), page_url), page_url, links)
        pairs = zip(links, marked, strict=True)
        return {url for url, judged in pairs if self.refuses(url, is_marked=judged != url)}

    def refuses(self, url: str, *, is_marked: bool = False) -> bool:
        if url == self._site.start_url or not self._site.includes(url):
            return False
        is_known = url in self._known.urls or holds_any(url, self._known.tokens)
        return self._rules.is_unsafe(url, is_marked=is_marked or is_known)

    def refuses_method(self, asked: BrowserRequest) -> bool:
        """Tell whether a page's request acts by its method, its headers or its body."""
        url = asked.url
        if asked.method in _READING_METHODS or not self._site.includes(url):
            return False
        return not (self._rules.safe.found_in_url(url) or self._is_reading_post(asked))

    def _is_reading_post(self, asked: BrowserRequest) -> bool:
        """Tell whether a POST only reads.

        Scripts read by POST too, when they have a query to send.
        """
        if asked.method != "POST":
            return False
        fields = _fields(asked.body or b"")
        queries = [value for name, value in fields if name == "query"]
        if queries and all(map(_GRAPHQL_QUERY.match, queries)):
            return not any(map(_MUTATION.search, queries))
        if any(map(_MUTATION.match, map(str.lstrip, queries))):
            return False
        if asked.may_turn_page or _SEARCH.search(without_query(asked.url)):
            return True
        if asked.is_document or not asked.body:
            return False
        return not any(
            is_named_token(name, value)
            or value in self._known.tokens
            or (name in ("action", "_method") and label_is_unsafe(value))
            for name, value in (*fields, *asked.headers.items())
        )


def _fields(body: bytes) -> list[tuple[str, str]]:
    """Return the texts at the top of a form or of JSON, a batch of objects included."""
    with suppress(orjson.JSONDecodeError):
        data = orjson.loads(body)
        objects = [
            each for each in (data if isinstance(data, list) else [data]) if type(each) is dict
        ]
        return [pair for each in objects for pair in each.items() if isinstance(pair[1], str)]
    text = body.decode("latin-1")
    return _PART.findall(text) if text.startswith("--") else parse_qsl(text)
