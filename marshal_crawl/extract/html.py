"""An HTML page's title and links, from one pass with no tree."""

import frostwork

from marshal_crawl.extract.links import Base
from marshal_crawl.extract.text import Text, fold_space

_OUTLINE = (
    frostwork.Page()
    .field("title", ":not(svg):not(symbol):not(g):not(path):not(a) > title::text")
    .field_all("links", "a::attr(href), area::attr(href), frame::attr(src), iframe::attr(src)")
)


class Html:
    def __init__(self, text: Text, url: str) -> None:
        self.utf8 = text.utf8
        outline, navigation = _OUTLINE.extract_with_navigation(self.utf8, url, "utf-8")
        title = outline.get("title")
        self.title: str | None = fold_space(title) if title is not None else None
        self.base = Base(_usable_base(navigation.base_url, url), text.encoding)
        self._hrefs: list[str] = outline.get_all("links")
        if navigation.meta_refresh:
            self._hrefs.insert(0, navigation.meta_refresh.url)

    def links(self) -> list[str]:
        return self.base.targets(self._hrefs)


def _usable_base(base_url: str | None, url: str) -> str:
    return ((base_url and Base(url).absolute(base_url)) or url).partition("#")[0]
