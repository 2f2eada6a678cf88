"""Give a page's content in the form that was asked for: all or main, as text, Markdown or HTML."""

import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.extract.links import Base
from marshal_crawl.extract.visible import remove_unseen, visible_text, visible_text_of
from marshal_crawl.model.options import Options


class ContentReader:
    def __init__(self, options: Options) -> None:
        self.ignored = Ignored(options.ignore, options.ignore_text)
        self._is_main = options.content == "main"
        self._as_markdown = options.markdown
        self._as_html = options.retrieve_as_html

    def of_page(self, utf8: bytes, html: Html) -> str:
        """Return a page's content. One in which no main content is found gives all that it has."""
        if self._as_html and not self._is_main:
            return utf8.decode()
        if not (self._is_main or self._as_markdown):
            return self.ignored.strip_text(visible_text(utf8))
        body = LexborHTMLParser(utf8, scripting=True).body
        if body is None:
            return ""
        seen = _as_seen(body, html.base)
        main = self._main_content(seen) if self._is_main else None
        if self._as_html:
            return main or utf8.decode()
        whole = _markdown if self._as_markdown else visible_text
        return self.ignored.strip_text(main or whole(seen))

    def of_element(self, element: LexborNode, html: Html) -> str | None:
        if self._as_html:
            return element.html
        if self._as_markdown:
            return self.ignored.strip_text(_markdown(_as_seen(element.clone(), html.base)))
        return self.ignored.strip_text(visible_text_of(element))

    def _main_content(self, body: str) -> str | None:
        form = "html" if self._as_html else "markdown" if self._as_markdown else "txt"
        is_rich = form != "txt"
        with suppress(RecursionError):
            return _trafilatura()(
                f"<html>{body}</html>",
                output_format=form,
                include_formatting=is_rich,
                include_links=is_rich,
                include_images=is_rich,
            )
        return None


def _as_seen(top: LexborNode, base: Base) -> str:
    """Return an element's HTML without what no reader sees, and with links that work anywhere."""
    remove_unseen(top)
    for name, selector in (("href", "a[href]"), ("src", "img[src]")):
        for node in top.css(selector):
            url = base.absolute(node.attrs[name] or "")
            if url and not url.startswith(("data:", "javascript:", "vbscript:")):
                node.attrs[name] = url
            else:
                del node.attrs[name]
    return top.html or ""


def _markdown(html: str) -> str:
    from markdownify import ATX, markdownify

    try:
        return markdownify(html, heading_style=ATX, bullets="-", table_infer_header=True).strip()
    except RecursionError:
        return visible_text(html)


@cache
def _trafilatura() -> Callable[..., str | None]:
    # Its downloader, which we do not use, warns of a missing SOCKS library.
    with warnings.catch_warnings(action="ignore"):
        from trafilatura import extract
    # It warns of each page in which it finds nothing.
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    return extract
