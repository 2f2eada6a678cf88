"""Find what a page gives away of its actions: by their anchors, and by its one-time tokens."""

from collections import defaultdict
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.tree import is_too_deep
from marshal_crawl.model.one_time_tokens import is_named_token, may_be_token, unexplained_values
from marshal_crawl.model.routes import route_of
from marshal_crawl.model.unsafe import UNSAFE_MARK, holds_any, is_file, is_title_of, label_is_unsafe

_SCRIPTED_METHODS = ("data-method", "data-turbo-method")
_CONFIRMATIONS = ("data-confirm", "data-turbo-confirm")


class Actions(NamedTuple):
    # These act wherever they are met.
    urls: set[str]
    tokens: set[str]
    # These have a random value that this page does not explain, though another may.
    doubtful: set[str]


def find_actions(html: Html, url: str) -> Actions:
    if is_too_deep(html.utf8):
        return Actions(set(), set(), set())
    tree = LexborHTMLParser(html.utf8)
    anchors = tree.css("a[href], area[href]")
    hrefs = [
        href
        for anchor in anchors
        if "?" in (href := anchor.attributes["href"] or "")
        if anchor.attributes.get("rel") not in ("next", "prev")
    ]
    values = unexplained_values(
        url, (each for each in html.base.targets(hrefs) if not is_file(each))
    )
    tokens = {value for value, links in values.items() if len(links) > 1}
    return Actions(
        {target for anchor in anchors for target in _unsafe_targets(html, anchor)},
        tokens | _form_tokens(tree, url),
        {link for links in values.values() for link in links},
    )


def mark_unsafe(html: Html, url: str, links: list[str]) -> list[str]:
    actions = find_actions(html, url)
    unsafe = actions.urls | actions.doubtful
    return [
        link + UNSAFE_MARK if link in unsafe or holds_any(link, actions.tokens) else link
        for link in links
    ]


def _form_tokens(tree: LexborHTMLParser, url: str) -> set[str]:
    """Return the tokens that the page keeps for its forms and scripts."""
    tokens: set[str] = set()
    random = defaultdict[str, set[str]](set)
    for field in tree.css("input[type=hidden i][name], meta[name]"):
        given = field.attributes
        name, value = given["name"] or "", given.get("value") or given.get("content") or ""
        if is_named_token(name, value) and not value.replace("_", "").replace("-", "").isalpha():
            tokens.add(value)
        elif field.tag == "input" and may_be_token(name, value) and value not in url:
            random[name].add(value)
    # A field with a value for each form names what that form is about.
    return tokens.union(*(values for values in random.values() if len(values) == 1))


def _unsafe_targets(html: Html, anchor: LexborNode) -> list[str]:
    href = anchor.attributes["href"]
    is_scripted, labels = _is_scripted(anchor), list(filter(label_is_unsafe, _labels(anchor)))
    if not href or (href[0] == "#" and not route_of(href)) or not (is_scripted or labels):
        return []
    return [
        url
        for url in html.base.pages([href])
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
