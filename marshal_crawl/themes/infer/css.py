"""Writing the CSS selector that a person would write for given elements.

Candidates come in the order of how well they last: what an element says of itself, then where it
lies, and its position last. Each is tried on the page, so a selector that is returned works.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile

from marshal_crawl.themes.infer.page import Element, Page, is_stable

# A scope, such as a record or a page's root, and the element wanted in it. None wants nothing.
Wanted = tuple[Element, Element | None]

_NAMING_ATTRIBUTES = (
    "itemprop", "data-testid", "data-test", "data-test-id", "data-qa", "data-cy", "data-field",
    "data-label", "property", "name", "rel", "role",
)  # fmt: skip
_PLAIN_VALUE = re.compile(r"[^\W\d][\w :.-]{0,40}")
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9-]*")
_PLAIN_ID = re.compile(r"[A-Za-z][A-Za-z_-]*\d?")
_TELLING_TAGS = frozenset(
    [
        "address",
        "article",
        "blockquote",
        "del",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "img",
        "ins",
        "main",
        "time",
    ]
)
_MOST_STEPS = 5
_MOST_ANCESTORS = 8
_MOST_ALTERNATIVES = 3


def steps(element: Element) -> list[str]:
    """Return the one-step selectors that match an element, best first."""
    return list(dict.fromkeys([*_lasting_steps(element), _tag(element), *_other_steps(element)]))


def selector_for_all(
    page: Page, elements: Sequence[Element], tolerated: Iterable[Element] = ()
) -> str:
    """Return a selector that matches these elements and else only `tolerated`, or the nearest."""
    wanted = {element.node.mem_id for element in elements}
    ignored = {element.node.mem_id for element in tolerated} - wanted
    best, least = "", (len(wanted) + 1, 0)
    for css in _unique(_group_candidates(elements)):
        found = {node.mem_id for node in page.tree.root.css(css)} - ignored
        # To miss an element is worse than to match others too.
        errors = (len(wanted - found), len(found - wanted))
        if errors < least:
            best, least = css, errors
        if errors == (0, 0):
            break
    return best


def selector_within(pairs: Sequence[Wanted]) -> str:
    """Return a selector whose first match in each scope is the wanted element, or the nearest.

    Where the scopes differ in their markup, it is a list of alternatives.
    """
    chosen: list[str] = []
    wrong = list(pairs)
    while len(chosen) < _MOST_ALTERNATIVES:
        missed = [(scope, target) for scope, target in wrong if target]
        if not missed:
            break
        scope, target = missed[len(missed) // 2]
        best, least = "", len(wrong) if chosen else len(pairs) + 1
        for css in _unique(candidates(scope, target)):
            errors = _misses(", ".join([*chosen, css]), pairs)
            if (count := len(list(islice(errors, least)))) < least:
                best, least = css, count
            if not least:
                break
        if not best:
            break
        chosen.append(best)
        wrong = list(_misses(", ".join(chosen), pairs))
    return ", ".join(chosen)


def candidates(scope: Element, target: Element) -> Iterator[str]:
    """Yield selectors that match `target`, an element of `scope`, best first."""
    above = list(takewhile(scope.contains, target.ancestors()))
    inner = above[:-1][:_MOST_ANCESTORS]
    lasting, tag, other = _lasting_steps(target), _tag(target), _other_steps(target)
    yield from lasting
    # In a whole page, that an element is the first of its tag is mere chance.
    if scope.parent:
        yield tag
    for ancestor in inner:
        for outer in _lasting_steps(ancestor):
            yield from (f"{outer} {own}" for own in [*lasting[:2], tag])
    yield from other
    for parent in above[:1]:
        for outer in steps(parent):
            yield from (f"{outer} > {own}" for own in [*lasting[:2], tag, *other[:2]])
    for own in [*lasting[:2], tag]:
        yield f"{own}:not(del *, s *)"
    for ancestor in inner[:3]:
        yield from (f"{outer} {tag}" for outer in [_tag(ancestor), *_other_steps(ancestor)])
    yield from _paths(target, above)


def _misses(css: str, pairs: Sequence[Wanted]) -> Iterator[Wanted]:
    for scope, target in pairs:
        found = scope.node.css_first(css)
        if (found.mem_id if found else None) != (target.node.mem_id if target else None):
            yield scope, target


def _paths(target: Element, above: Sequence[Element]) -> Iterator[str]:
    """Yield ever longer chains of children that end at `target`, by name and then by position."""
    named, placed = steps(target)[0], _placed(target)
    last = placed
    yield placed
    for ancestor in above:
        own = steps(ancestor)[0]
        yield from (f"{own} > {named}", f"{own} > {placed}")
        yield from (f"{_placed(ancestor)} {steps(target)[0]}", f"{_placed(ancestor)} {last}")
        named, placed = f"{own} > {named}", f"{_placed(ancestor)} > {placed}"
        yield placed


def _placed(element: Element) -> str:
    siblings = element.parent.children if element.parent else [element]
    same = [sibling for sibling in siblings if sibling.tag == element.tag]
    if len(same) == 1 or _tag(element) == "*":
        return _tag(element)
    return f"{element.tag}:nth-of-type({same.index(element) + 1})"


def _group_candidates(elements: Sequence[Element]) -> Iterator[str]:
    own = _shared_steps(elements)
    # A bare tag would match other things on the next page.
    yield from (step for step in own if step in _lasting_steps(elements[0]))
    levels: list[list[str]] = []
    level = list(elements)
    while len(levels) < 2 * _MOST_ANCESTORS:
        level = list(dict.fromkeys(each.parent for each in level if each.parent))
        if not level:
            break
        levels.append(_shared_steps(level))
    placed: list[str] = []
    below = ""
    for depth, outer_steps in enumerate(levels):
        for outer in outer_steps:
            if outer in _TELLING_TAGS or not _PLAIN_NAME.fullmatch(outer):
                placed += [f"{outer} {'' if depth else '> '}{step}" for step in own[:3]]
                placed += [f"{outer} > {below}{step}" for step in own[:2]]
        below = f"{outer_steps[0]} > {below}"
    yield from sorted(
        placed, key=lambda css: not all(map(is_stable, re.findall(r"\.([\w-]+)", css)))
    )
    yield from own
    yield f"{below}{own[0]}"
    top = elements[0].parent or elements[0]
    while top.parent and not top.contains(elements[-1]):
        top = top.parent
    between = len(list(takewhile(top.contains, elements[0].ancestors())))
    tail = " > ".join([*(each[0] for each in reversed(levels[: max(between - 1, 0)])), own[0]])
    anchored = [f"{css} > {tail}" for css in _paths(top, list(top.ancestors()))]
    yield from anchored
    for part in _shared_parts(elements):
        for css in chain(own[:2], placed[:6], anchored[-1:]):
            yield f"{css}:has({part})"


def _shared_steps(elements: Sequence[Element]) -> list[str]:
    counts = Counter(step for element in elements for step in steps(element))
    shared = [step for step in steps(elements[0]) if counts[step] == len(elements)]
    classes = set.intersection(*(set(element.all_classes) for element in elements))
    return shared or [f".{name}" for name in sorted(classes)] or ["*"]


def _shared_parts(elements: Sequence[Element]) -> list[str]:
    """Return the steps of parts that all these elements have."""
    sample = elements[:: len(elements) // 20 + 1]
    parts = [{steps(part)[0]: None for part in element.descendants()} for element in sample]
    shared = [step for step in parts[0] if all(step in each for each in parts)]
    return sorted(shared, key=lambda step: "." not in step)[:_MOST_STEPS]


def _lasting_steps(element: Element) -> list[str]:
    tag = _tag(element)
    found = [f"{tag}.{name}".lstrip("*") for name in element.classes[:_MOST_STEPS]]
    if _PLAIN_ID.fullmatch(name := element.get("id")) and is_stable(name):
        found.insert(0, f"#{name}")
    for attribute in _NAMING_ATTRIBUTES:
        if attribute in element.attributes and _PLAIN_VALUE.fullmatch(element.get(attribute)):
            found.append(f'{tag}[{attribute}="{element.attributes[attribute]}"]')
    return [*found, tag] if tag in _TELLING_TAGS or "-" in tag else found


def _other_steps(element: Element) -> list[str]:
    tag, names = _tag(element).lstrip("*"), element.all_classes
    found = [f"{tag}.{name}" for name in names[len(element.classes) :][:_MOST_STEPS]]
    if len(names) > 1:
        found.append(".".join((tag, *names[:_MOST_STEPS])))
    return found


def _tag(element: Element) -> str:
    return element.tag if _PLAIN_NAME.fullmatch(element.tag) else "*"


def _unique(selectors: Iterable[str]) -> Iterator[str]:
    seen: set[str] = set()
    for css in selectors:
        if css not in seen:
            seen.add(css)
            yield css
