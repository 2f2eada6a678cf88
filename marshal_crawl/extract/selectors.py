"""Users' selectors: CSS with `::text` and `::attr()`, and XPath."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode, SelectolaxError

from marshal_crawl.extract.plain_paths import PlainPath, plain_path
from marshal_crawl.extract.tree import Tree, own_texts
from marshal_crawl.model.themes.theme import Selector

# An element, or the text of an attribute, a text node or an XPath function.
Match = LexborNode | str
Select = Callable[[Tree, LexborNode], Sequence[Match]]

_PSEUDO = re.compile(r"""(.*?)::(?:text|attr\(\s*["']?([^"')\s]+)["']?\s*\))""", re.DOTALL)
_SCRAPY_ONLY = re.compile(r":contains\(|:scope|::(text|attr\([^)]*\))\s*,|(\s|^)::text|\s::attr")
_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")
_CALL = re.compile(r"(?<![\w:.-])(?!(?:and|or|div|mod)\b)([a-z][\w:-]*)\s*\(")


class SelectorError(Exception):
    pass


@lru_cache(maxsize=1024)
def compile_selector(selector: Selector) -> Select:
    if selector.is_xpath:
        path = plain_path(selector.text)
        return _plain(path) if path else _xpath(selector.text)
    if _SCRAPY_ONLY.search(selector.text):
        return _xpath(_translated(selector.text))
    return _css(selector.text)


def for_browser(selector: Selector) -> str:
    """In a browser's own CSS, or as XPath in brackets."""
    if selector.is_xpath:
        return f"({selector.text})"
    is_scrapys = _SCRAPY_ONLY.search(selector.text) or _PSEUDO.fullmatch(selector.text)
    return f"({_translated(selector.text)})" if is_scrapys else selector.text


def selector_problems(selectors: Iterable[Selector]) -> list[str]:
    problems = []
    tree = Tree(b"")
    for selector in selectors:
        try:
            compile_selector(selector)(tree, tree.root)
            if selector.is_xpath:
                _check_functions(selector.text, tree)
        except (SelectorError, SelectolaxError) as error:
            if "\xa0" in selector.text:
                fault = "is not valid. It holds a no-break space: type a plain one."
            elif selector.is_xpath:
                fault = f"is not valid XPath 1.0: {error}. Check its brackets and functions."
            else:
                fault = "is not valid CSS. Check its brackets; XPath goes in xpath = '...'."
            problems.append(f"{selector.place}: {selector.text[:200]!r} {fault}")
    return problems


def _css(text: str) -> Select:
    pseudo = _PSEUDO.fullmatch(text)
    query = pseudo[1] if pseudo else text
    if not text or "::" in _QUOTED.sub("", query):
        raise SelectorError

    def elements(tree: Tree, node: LexborNode) -> list[LexborNode]:
        if not query:
            return [node]
        found = node.css(query)
        # An element that matches several selectors of a list is found once for each.
        return list({each.mem_id: each for each in found}.values()) if "," in query else found

    return _parts(elements, pseudo[2]) if pseudo else elements


def _plain(path: PlainPath) -> Select:
    def elements(tree: Tree, node: LexborNode) -> list[LexborNode]:
        if not path.is_relative:
            return tree.root.css(path.css)
        found = node.css(path.css)
        return found[1:] if found and found[0].mem_id == node.mem_id else found

    return _parts(elements, path.attribute) if path.attribute or path.wants_text else elements


def _parts(elements: Callable[[Tree, LexborNode], list[LexborNode]], name: str | None) -> Select:
    """The elements' attributes of this name, or else their own text nodes."""

    def attributes(tree: Tree, node: LexborNode) -> list[str]:
        given = (each.attributes for each in elements(tree, node))
        return [each[one] or "" for each in given for one in spellings if one in each]

    def texts(tree: Tree, node: LexborNode) -> list[str]:
        return [text for text in own_texts(elements(tree, node)) if text.strip()]

    if name is None:
        return texts
    # HTML's names are in lower case, but not SVG's.
    spellings = {name, name.lower()}
    return attributes


def _translated(css: str) -> str:
    """What Scrapy adds to CSS, and no browser has, goes by way of XPath."""
    from cssselect import SelectorError as NotTranslatable
    from parsel.csstranslator import css2xpath

    try:
        return css2xpath(css)
    except NotTranslatable as error:
        raise SelectorError(error) from None


def _xpath(text: str) -> Select:
    try:
        evaluate = etree.XPath(text, namespaces=_NAMESPACES)
    except (etree.XPathError, ValueError) as error:
        raise SelectorError(error) from None

    def select(tree: Tree, node: LexborNode) -> list[Match]:
        mirror = tree.mirror
        try:
            result: Any = evaluate(mirror.elements[node.mem_id])
        except (etree.XPathError, re.error) as error:
            raise SelectorError(error) from None
        if not isinstance(result, list):
            return _scalar(result)
        return [
            str(each) if isinstance(each, str) else mirror.nodes[each]
            for each in result
            if not _is_blank_text(each) and not isinstance(each, tuple)
        ]

    return select


def _is_blank_text(found: Any) -> bool:
    return isinstance(found, str) and not getattr(found, "is_attribute", 0) and not found.strip()


def _scalar(result: str | float | bool) -> list[Match]:
    if isinstance(result, bool):
        return ["true"] if result else []
    if isinstance(result, float):
        return [] if result != result else [str(int(result) if result.is_integer() else result)]
    return [str(result)] if result else []


def _check_functions(text: str, tree: Tree) -> None:
    """libxml2 looks a function up only when a page leads it there."""
    for name in _CALL.findall(_QUOTED.sub("", text)):
        try:
            _xpath(f"{name}()")(tree, tree.root)
        except SelectorError as error:
            if "Unregistered" in str(error) or "prefix" in str(error):
                raise SelectorError(f"there is no function {name}") from None
        except TypeError:
            continue  # A function of `re:`, called with no arguments.
