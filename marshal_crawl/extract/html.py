"""Read an HTML page's title, links and canonical URL in one pass, with no tree."""

from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import frostwork

from marshal_crawl.extract.links import Base
from marshal_crawl.extract.text import Text, fold_space
from marshal_crawl.model.queries import without_tracking

_OUTLINE = (
    frostwork.Page()
    .field_all("titles", "title::text")
    .field_all("drawing_titles", "svg title::text")
    .field("canonical", "link[rel~=canonical i]::attr(href)")
    .field_all("links", "a::attr(href), area::attr(href), frame::attr(src), iframe::attr(src)")
)
_SIGNS = (
    frostwork.Page()
    .field_all("robots", "meta[name=robots i]::attr(content)")
    .field_all("nofollow", "a[rel~=nofollow i]::attr(href), area[rel~=nofollow i]::attr(href)")
    .field_all("images", "img::attr(src)")
)


class Signs(NamedTuple):
    """What helps to tell a page from its variants. It is read only where a query raises doubt."""

    is_noindex: bool
    is_nofollow: bool
    nofollow_links: set[str]
    images: list[str]


def signs_of(utf8: bytes, url: str) -> Signs:
    found, navigation = _SIGNS.extract_with_navigation(utf8, url, "utf-8")
    robots = " ".join(found.get_all("robots")).lower().replace(",", " ").split()
    links = Base(_usable_base(navigation.base_url, url)).targets(found.get_all("nofollow"))
    return Signs(
        "noindex" in robots or "none" in robots,
        "nofollow" in robots or "none" in robots,
        set(map(without_tracking, links)),
        found.get_all("images"),
    )


class Html:
    """Parsed on first use, which a revalidated page may never need."""

    def __init__(self, text: Text, url: str) -> None:
        self._text = text
        self.url = url

    @property
    def utf8(self) -> bytes:
        return self._text.utf8

    @property
    def encoding(self) -> str:
        return self._text.encoding

    @property
    def title(self) -> str | None:
        """Return the first title that is not a drawing's."""
        outline = self._parsed[0]
        for title, drawing in zip_longest(
            outline.get_all("titles"), outline.get_all("drawing_titles")
        ):
            if title != drawing:
                return fold_space(title)
        return None

    @property
    def canonical(self) -> str | None:
        """Return the URL that the page names as its own, without a fragment."""
        href = self._parsed[0].get("canonical")
        return next(iter(self.base.targets([href])), None) if href else None

    @cached_property
    def base(self) -> Base:
        return Base(_usable_base(self._parsed[1].base_url, self.url), self.encoding)

    @property
    def link_count(self) -> int:
        return len(self._parsed[0].get_all("links"))

    def links(self, *, with_routes: bool = False) -> list[str]:
        outline, navigation = self._parsed
        refresh = [navigation.meta_refresh.url] if navigation.meta_refresh else []
        hrefs = refresh + outline.get_all("links")
        return self.base.pages(hrefs) if with_routes else self.base.targets(hrefs)

    @cached_property
    def _parsed(self) -> tuple[Any, Any]:
        return _OUTLINE.extract_with_navigation(self.utf8, self.url, "utf-8")


def _usable_base(base_url: str | None, url: str) -> str:
    named = base_url and base_url != url and Base(url).absolute(base_url)
    return (named or url).partition("#")[0]
