"""Find the element that holds the main text on pages of one kind: the most prose that differs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice
from math import sqrt

from marshal_crawl.themes.infer.css import steps
from marshal_crawl.themes.infer.page import HEADINGS, Element
from marshal_crawl.themes.infer.spots import Sample, Spot

_INLINE = re.compile("abbr|b|cite|code|em|font|i|mark|q|s|small|span|strong|sub|sup|u")
_IN_A_TEXT = re.compile("blockquote|h[2-6]|li|ol|p|pre|table|tbody|td|th|thead|tr|ul")
_NO_PROSE = ("a", "button", "dl", "h1", "label", "option", "time")
_BESIDE_THE_TEXT = ("aside", "dialog", "footer", "nav", "select", "textarea")
_NAMED_BESIDE = re.compile(
    r"(?<![a-z])(?:related|similar|recommend\w*|breadcrumbs?|menu|modal|cookies?|hidden|navigation"
    r"|pagination|footer|widget|share)(?![a-z])"
)
_RELATED = re.compile(
    r"(?:related|similar|recommended)\b|.*\balso (?:like|bought|viewed)", re.IGNORECASE
)
_NAMED_AS_TEXT = re.compile(r"content|descr|body|text|article|story|markup|prose")
_NAMED_AS_REPLY = re.compile(r"comment|review|repl(?:y|ies)")
_SHORTEST_TEXT = 12


def names_of(element: Element) -> str:
    """Return what an element calls itself, in lower case."""
    return " ".join(map(element.get, ("class", "id", "itemprop"))).lower()


def beside_the_content(sample: Sample, title: Element | None) -> set[Element]:
    """Return the elements of menus, footers, side columns, hidden parts and related records."""
    found: set[Element] = set()
    for element in sample.page.elements:
        parent = element.parent
        if parent in found or (_is_beside(element) and not (title and element.contains(title))):
            found.add(element)
        elif title and element.index >= title.end and _heads_other_records(element):
            for later in parent.children[element.position + 1 :] if parent else ():
                if later.tag in HEADINGS and later.tag <= element.tag:
                    break
                found.add(later)
    return found


def _heads_other_records(element: Element) -> bool:
    return element.tag in HEADINGS and element.size < 40 and bool(_RELATED.match(element.text))


def main_texts(
    titles: Sequence[Element | None],
    prose: Sequence[Counter[Element]],
) -> list[Element | None]:
    """Return each page's element with its main text."""
    # Of elements that are alike, such as the posts of a thread, the first stands for all.
    firsts: dict[str, dict[int, Element]] = defaultdict(dict)
    merits: dict[str, float] = defaultdict(float)
    for number, amounts in enumerate(prose):
        for element, amount in sorted(_by_container(amounts).items(), key=lambda e: e[0].index):
            if number not in firsts[kind := _kind(element)] and amount >= _SHORTEST_TEXT:
                firsts[kind][number] = element
                merits[kind] += sqrt(amount * _weight(element))
    best = firsts[max(merits, key=merits.__getitem__)] if merits else {}
    if 2 * len(best) < len(prose):
        return [None] * len(prose)
    return [
        _fitted(best[number], titles[number], prose[number]) if number in best else None
        for number in range(len(prose))
    ]


def paragraph_tags(container: Element, prose: Counter[Element]) -> set[str]:
    """Return the tags of the children that hold a container's prose, if paragraphs hold most."""
    amounts = Counter[str]()
    for child in container.children:
        if _IN_A_TEXT.fullmatch(child.tag) and child.tag != "table":
            amounts[child.tag] += sum(prose[each] for each in child.subtree())
    is_most = 3 * amounts.total() > 2 * sum(prose[each] for each in container.subtree())
    return set(+amounts) if is_most else set()


def _is_beside(element: Element) -> bool:
    if element.tag == "footer" and element.parent and element.parent.tag == "article":
        return False
    if element.tag in ("html", "body", "main", "article"):
        return False
    is_hidden = "hidden" in element.attributes or "display:none" in element.get("style").replace(
        " ", ""
    )
    names = names_of(element).replace("overflow-hidden", "")
    return element.tag in _BESIDE_THE_TEXT or is_hidden or bool(_NAMED_BESIDE.search(names))


def prose_of(sample: Sample, is_prose: Callable[[Spot], bool]) -> Counter[Element]:
    """Return the length of the prose directly in each block. `is_prose` says what may count."""
    amounts = Counter[Element]()
    for text in sample.texts:
        element = text.element
        if element and is_prose(text):
            while _INLINE.fullmatch(element.tag) and element.parent:
                element = element.parent
            if element.tag not in _NO_PROSE and "datetime" not in element.attributes:
                amounts[element] += len(text.text)
    return amounts


def _by_container(amounts: Counter[Element]) -> Counter[Element]:
    containers = Counter[Element]()
    for block, amount in amounts.items():
        around = chain([block], block.ancestors())
        container = next(e for e in around if _is_reply(e) or not _IN_A_TEXT.fullmatch(e.tag))
        containers[container] += amount
    return containers


def _kind(element: Element) -> str:
    return " ".join(steps(each)[0] for each in (element.parent, element) if each)


def is_in_reply(element: Element) -> bool:
    """Return whether an element lies in a comment or a review."""
    near = islice(chain([element], element.ancestors()), 5)
    return any(map(_is_reply, near))


def _is_reply(element: Element) -> bool:
    return element.tag != "body" and bool(_NAMED_AS_REPLY.search(names_of(element)))


def _weight(element: Element) -> float:
    is_named = element.tag == "article" or _NAMED_AS_TEXT.search(names_of(element))
    has_paragraphs = any(child.tag == "p" for child in element.children)
    return (
        (0.1 if is_in_reply(element) else 1) * (2 if is_named else 1) * (2 if has_paragraphs else 1)
    )


def _fitted(container: Element, title: Element | None, prose: Counter[Element]) -> Element | None:
    """Return the one paragraph of what holds the title too, or the whole of a text in sections."""

    def amount(element: Element) -> int:
        return sum(prose[each] for each in element.subtree())

    if title and container.contains(title):
        largest = max(container.children, key=amount, default=container)
        is_all = amount(largest) >= 0.6 * amount(container) and not largest.contains(title)
        rivals = [c for c in container.children if steps(c)[0] == steps(largest)[0] and amount(c)]
        if is_all and len(rivals) == 1:
            return largest
        is_mostly_prose = 2 * amount(container) > container.size
        return container if is_mostly_prose or paragraph_tags(container, prose) else None
    parent = container.parent
    if parent is None or (title and parent.contains(title)) or is_in_reply(container):
        return container
    sections = [each for each in parent.children if steps(each)[0] == steps(container)[0]]
    return parent if sum(amount(each) > 0 for each in sections) > 1 else container
