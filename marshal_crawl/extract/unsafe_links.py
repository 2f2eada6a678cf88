"""Links whose anchor says that they sign out, delete or unsubscribe."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.tree import is_too_deep
from marshal_crawl.model.unsafe import UNSAFE_MARK, is_title_of, label_is_unsafe

_SCRIPTED_METHODS = ("data-method", "data-turbo-method")
_CONFIRMATIONS = ("data-confirm", "data-turbo-confirm")


def mark_unsafe(html: Html, links: list[str]) -> list[str]:
    if is_too_deep(html.utf8):
        return links
    anchors = LexborHTMLParser(html.utf8).css("a[href], area[href]")
    unsafe = {url for anchor in anchors for url in _unsafe_targets(html, anchor)}
    return [link + UNSAFE_MARK if link in unsafe else link for link in links]


def _unsafe_targets(html: Html, anchor: LexborNode) -> list[str]:
    href = anchor.attributes["href"]
    is_scripted, labels = _is_scripted(anchor), list(filter(label_is_unsafe, _labels(anchor)))
    if not href or href[0] == "#" or not (is_scripted or labels):
        return []
    return [
        url
        for url in html.base.targets([href])
        if is_scripted or not all(is_title_of(label, url) for label in labels)
    ]


def _is_scripted(anchor: LexborNode) -> bool:
    given = anchor.attributes
    if any((given.get(name) or "get").lower() != "get" for name in _SCRIPTED_METHODS):
        return True
    return any(name in given for name in _CONFIRMATIONS) or "confirm(" in (
        given.get("onclick") or ""
    )


def _labels(anchor: LexborNode) -> list[str]:
    given, text = anchor.attributes, anchor.text().strip()
    image = None if text else anchor.css_first("img[alt]")
    alt = image.attributes["alt"] if image else None
    return [label for label in (text, given.get("title"), given.get("aria-label"), alt) if label]
