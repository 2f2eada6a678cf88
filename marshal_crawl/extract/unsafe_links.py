"""Links whose anchor says that they sign out, delete or unsubscribe."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.nesting import is_too_deep
from marshal_crawl.model.unsafe import UNSAFE_MARK, names_an_action

_SCRIPTED_METHODS = ("data-method", "data-turbo-method")
_CONFIRMATIONS = ("data-confirm", "data-turbo-confirm")


def mark_unsafe(html: Html, links: list[str]) -> list[str]:
    if is_too_deep(html.utf8):
        return links
    anchors = LexborHTMLParser(html.utf8).css("a[href], area[href]")
    hrefs = [anchor.attributes["href"] or "" for anchor in anchors if _acts(anchor)]
    unsafe = set(html.base.targets(href for href in hrefs if href and href[0] != "#"))
    return [link + UNSAFE_MARK if link in unsafe else link for link in links]


def _acts(anchor: LexborNode) -> bool:
    given = anchor.attributes
    if any((given.get(name) or "get").lower() != "get" for name in _SCRIPTED_METHODS):
        return True
    if any(name in given for name in _CONFIRMATIONS) or "confirm(" in (given.get("onclick") or ""):
        return True
    text = anchor.text().strip()
    image = None if text else anchor.css_first("img[alt]")
    labels = (text, given.get("title"), given.get("aria-label"), image and image.attributes["alt"])
    return any(names_an_action(label) for label in labels if label)
