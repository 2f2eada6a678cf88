"""Apply the rules that say which links to follow and which pages to store."""

from collections.abc import Iterable
from urllib.parse import unquote

from marshal_crawl.model.options import Options
from marshal_crawl.model.patterns import compile_pattern
from marshal_crawl.model.unsafe import is_unsafe


class AnyOf:
    """The rules of one kind."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._patterns = [compile_pattern(text) for text in texts]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def found_in(self, utf8: bytes) -> bool:
        return any(pattern.search(utf8) for pattern in self._patterns)

    def found_in_url(self, url: str) -> bool:
        """Search a URL as it is sent, and as the address bar shows it."""
        if not self._patterns:
            return False
        return self.found_in(url.encode()) or ("%" in url and self.found_in(unquote(url).encode()))

    def is_quick_on(self, size: int) -> bool:
        """Tell whether a search of so many bytes is sure to end within about a second."""
        return all(each.size and each.size * size < 10**8 for each in self._patterns)


class Rules:
    def __init__(self, options: Options) -> None:
        self.follow = AnyOf(options.follow_rules)
        self.skip = AnyOf(options.skip_rules)
        self.safe = AnyOf(options.safe_rules)
        self.store_url = AnyOf(options.store_url_rules)
        self.store_content = AnyOf(options.store_content_rules)

    @property
    def selects_pages(self) -> bool:
        return bool(self.store_url or self.store_content)

    def follows(self, url: str) -> bool:
        return (not self.follow or self.follow.found_in_url(url)) and not self.skip.found_in_url(
            url
        )

    def is_unsafe(self, url: str, *, is_marked: bool = False) -> bool:
        """Tell whether it may act on the site, and no rule vouches for it."""
        return (is_marked or is_unsafe(url)) and not self.safe.found_in_url(url)

    def stores_url(self, requested: str, final: str) -> bool:
        """Tell whether a page is stored.

        A page that is reached only by a redirect has both URLs.
        """
        return not self.store_url or any(map(self.store_url.found_in_url, {requested, final}))
