"""Give a page's content in the form that was asked for: all or main, as text, Markdown or HTML."""

import logging
import re
import warnings
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.extract.links import Base
from marshal_crawl.extract.visible import folded_text, remove_unseen, visible_text, visible_text_of
from marshal_crawl.model.options import Options

# trafilatura takes a shorter result for a failure, and falls back to unstructured text.
_SHORT_TEXT = 250
_PARAGRAPH = 40
_LINE_END = re.compile(r"(?<=\n)|(?<=</p>)")
_MARKUP = re.compile(r"\]\([^()\s]*\)|<[^<>]*>")
# It warns of each page in which it finds nothing.
logging.getLogger("trafilatura").setLevel(logging.CRITICAL)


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
        _prepare(body, html.base)
        if self._is_main:
            if declared := _short_main(body):
                return self.of_element(declared, html)
            if main := self._main_content(f"<html>{body.html}</html>"):
                main = _without_doubles(main, body)
                return main if self._as_html else self.ignored.strip_text(main)
        return utf8.decode() if self._as_html else self.of_element(body, html)

    def of_element(self, element: LexborNode, html: Html) -> str:
        if self._as_html:
            return element.html or ""
        if not self._as_markdown:
            return self.ignored.strip_text(visible_text_of(element))
        _prepare(copy := element.clone(), html.base)
        return self.ignored.strip_text(_markdown(copy.html or ""))

    def _main_content(self, page: str) -> str:
        form = "html" if self._as_html else "markdown" if self._as_markdown else "txt"
        found = _extract(page, form, _SHORT_TEXT)
        if len(found) < 4 * _SHORT_TEXT:
            # It may be a short article that has lost its lines, lists and tables.
            as_short = _extract(page, form, _SHORT_TEXT // 10)
            return as_short if 2 * len(as_short) > len(found) else found
        return found


def _without_doubles(content: str, body: LexborNode) -> str:
    """Drop the paragraphs that trafilatura gives twice, as a post and as a comment."""
    lines = _LINE_END.split(content)
    long = [_MARKUP.sub("", line).strip() for line in lines if len(line) > _PARAGRAPH]
    if len(set(long)) == len(long):
        return content
    left = Counter(map(_words, visible_text_of(body).split("\n")))
    kept = []
    for line in lines:
        if len(words := _words(_MARKUP.sub("", line))) > _PARAGRAPH and words in left:
            left[words] -= 1
            if left[words] < 0:
                continue
        kept.append(line)
    return "".join(kept).strip()


def _words(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _short_main(body: LexborNode) -> LexborNode | None:
    """Return what a page marks as its main part, if that is short and no article lies beside it."""
    main = body.css_first("main, [role=main]")
    if main is None or not 0 < len(folded_text(main)) < _SHORT_TEXT:
        return None
    return main if sum(len(folded_text(p)) for p in body.css("p")) < 2 * _SHORT_TEXT else None


def _prepare(top: LexborNode, base: Base) -> None:
    """Remove from an element what no reader sees, and make its links work anywhere."""
    remove_unseen(top)
    for name, selector in (("href", "a[href]"), ("src", "img[src]")):
        for node in top.css(selector):
            url = base.absolute(node.attrs[name] or "")
            if url and not url.startswith(("data:", "javascript:", "vbscript:")):
                node.attrs[name] = url
            else:
                del node.attrs[name]


def _markdown(html: str) -> str:
    from markdownify import ATX, markdownify

    try:
        return markdownify(html, heading_style=ATX, bullets="-", table_infer_header=True).strip()
    except RecursionError:
        return visible_text(html)


def _extract(page: str, form: str, least_length: int) -> str:
    # Its downloader, which we do not use, warns of a missing SOCKS library.
    with warnings.catch_warnings(action="ignore"):
        from trafilatura import extract
        from trafilatura.settings import Extractor
    is_rich = form != "txt"
    options = Extractor(output_format=form, formatting=is_rich, links=is_rich, images=is_rich)
    options.min_extracted_size = least_length
    try:
        return extract(page, options=options) or ""
    except RecursionError:
        return ""
