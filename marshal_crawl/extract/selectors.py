"""Compile users' selectors: CSS with `::text` and `::attr()`, XPath, JMESPath and table columns."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode, SelectolaxError

from marshal_crawl.extract.json_data import Json
from marshal_crawl.extract.plain_paths import PlainPath, plain_path
from marshal_crawl.extract.tree import Tree, own_texts
from marshal_crawl.extract.visible import folded_text
from marshal_crawl.model.themes.theme import Selector

# What a selector searches in: the page's root, or a match of `each`.
Scope = LexborNode | Json
# A string is the text of an attribute, a text node or an XPath function.
Match = Scope | str
Select = Callable[[Tree, Scope], Sequence[Match]]
_SelectInHtml = Callable[[Tree, LexborNode], Sequence[Match]]

_PSEUDO = re.compile(r"""(.*?)::(?:text|attr\(\s*["']?([^"')\s]+)["']?\s*\))""", re.DOTALL)
_SCRAPY_ONLY = re.compile(r":contains\(|:scope|::(text|attr\([^)]*\))\s*,|(\s|^)::text|\s::attr")
_NEXT_SIBLING = re.compile(r"following-sibling::\*\[(\(self::\w+\)) and \(position\(\) = 1\)\]")
_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")
_CALL = re.compile(r"(?<![\w:.-])(?!(?:and|or|div|mod)\b)([a-z][\w:-]*)\s*\(")


class SelectorError(Exception):
    pass


class _JsonPathError(SelectorError):
    pass


@lru_cache(maxsize=1024)
def compile_selector(selector: Selector) -> Select:
    """Return the function that finds a selector's matches. Raises `SelectorError`."""
    if selector.join:
        select = compile_selector(replace(selector, join=None))
        return lambda tree, scope: [" ".join(map(_shown, select(tree, scope)))]
    column = selector.column
    in_html = _in_html(selector) if selector.text or not selector.settings else None
    if column is not None:
        in_html = _in_column(column, in_html)
    if selector.json is not None:
        return _in_json(selector.json, in_html)
    return lambda tree, scope: (
        in_html(tree, scope) if in_html and not isinstance(scope, Json) else ()
    )


def _in_html(selector: Selector) -> _SelectInHtml:
    if selector.is_xpath:
        path = plain_path(selector.text)
        return _plain(path) if path else _xpath(selector.text)
    if _SCRAPY_ONLY.search(selector.text):
        return _xpath(_translated(selector.text))
    return _css(selector.text)


def for_browser(selector: Selector) -> str:
    """Return a selector in a browser's own CSS, or as XPath in brackets."""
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
            text = selector.text
            if isinstance(error, _JsonPathError):
                text = selector.json or ""
                fault = 'is not valid JMESPath. A key such as "@type" or "a-b" goes in "quotes".'
            elif "\xa0" in text:
                fault = "is not valid. It holds a no-break space: type a plain one."
            elif selector.is_xpath:
                fault = f"is not valid XPath 1.0: {error}. Check its brackets and functions."
            else:
                fault = "is not valid CSS. Check its brackets; XPath goes in xpath = '...'."
            problems.append(f"{selector.place}: {text[:200]!r} {fault}")
    return problems


def _in_json(path: str, in_html: _SelectInHtml | None) -> Select:
    """Compile a `json` selector.

    In JSON, `in_html` reads the strings that `path` finds. In HTML, it finds the JSON.
    """
    import jmespath

    try:
        expression = jmespath.compile(path)
    except ValueError as error:
        raise _JsonPathError(error) from None

    def search(data: Any) -> list[Json]:
        try:
            found = None if data is None else expression.search(data)
        except jmespath.exceptions.JMESPathTypeError:
            return []  # A function was given a key that this record lacks.
        except (ValueError, TypeError) as error:
            raise _JsonPathError(error) from None
        values = found if isinstance(found, list) else [found]
        return [Json(each) for each in values if each is not None]

    def select(tree: Tree, scope: Scope) -> Sequence[Match]:
        if isinstance(scope, Json):
            found = search(scope.value)
        elif scope.mem_id == tree.root.mem_id and tree.json is not None:
            found = search(tree.json)
        elif in_html:
            texts = (_source(match) for match in in_html(tree, scope))
            return [each for text in texts for each in search(tree.embedded_json(text))]
        else:
            objects = tree.linked_data(scope)
            # A path such as `[?"@type"=='Product'].name` chooses among the objects.
            return (
                search(objects)
                if path.lstrip("(")[0] == "["
                else [j for o in objects for j in search(o)]
            )
        if not in_html:
            return found
        return [match for each in found for match in in_html(tree, tree.fragment(each.text))]

    return select


def _shown(match: Match) -> str:
    if isinstance(match, LexborNode):
        # The joined text is folded once, so a plain paragraph need not be.
        only = match.first_child
        return (only and not only.next and only.text_content) or folded_text(match)
    return match if isinstance(match, str) else match.text


def _source(match: Match) -> str:
    return match.text() if isinstance(match, LexborNode) else str(match)


def _in_column(column: str | int, in_cell: _SelectInHtml | None) -> _SelectInHtml:
    """Compile a `column` selector.

    It finds a row's cell, or in anything larger that of every row.
    """

    def cells(tree: Tree, node: LexborNode) -> list[LexborNode]:
        found = {}
        for row in [node] if node.tag == "tr" else node.css("tr"):
            table = row.parent and row.parent.parent
            if table and (cell := tree.grid(table).cell(row, column)):
                found[cell.mem_id] = cell
        return list(found.values())

    if in_cell is None:
        return cells
    return lambda tree, node: [each for cell in cells(tree, node) for each in in_cell(tree, cell)]


def _css(text: str) -> _SelectInHtml:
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


def _plain(path: PlainPath) -> _SelectInHtml:
    def elements(tree: Tree, node: LexborNode) -> list[LexborNode]:
        if not path.is_relative:
            return tree.root.css(path.css)
        found = node.css(path.css)
        return found[1:] if found and found[0].mem_id == node.mem_id else found

    return _parts(elements, path.attribute) if path.attribute or path.wants_text else elements


def _parts(
    elements: Callable[[Tree, LexborNode], list[LexborNode]], name: str | None
) -> _SelectInHtml:
    """Select the elements' attributes of this name, or else their own text nodes."""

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
    """Return the XPath for what Scrapy adds to CSS, and no browser has."""
    from cssselect import SelectorError as NotTranslatable
    from parsel.csstranslator import css2xpath

    try:
        # libxml2 stops at the first sibling for `[1]`, but not for a test of `position()`.
        return _NEXT_SIBLING.sub(r"following-sibling::*[1][\1]", css2xpath(css))
    except NotTranslatable as error:
        raise SelectorError(error) from None


def _xpath(text: str) -> _SelectInHtml:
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
    """Refuse unknown functions, which libxml2 looks up only when a page leads it there."""
    for name in _CALL.findall(_QUOTED.sub("", text)):
        try:
            _xpath(f"{name}()")(tree, tree.root)
        except SelectorError as error:
            if "Unregistered" in str(error) or "prefix" in str(error):
                raise SelectorError(f"there is no function {name}") from None
        except TypeError:
            continue  # A function of `re:`, called with no arguments.
