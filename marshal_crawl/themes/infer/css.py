"""Write the CSS selector that a person would write for given elements.

Candidates come in the order of how well they last: what an element says of itself, then where it
lies, and its position last. Each is tried on the page, so a selector that is returned works.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile

from marshal_crawl.themes.infer.page import HEADINGS, Element, Page, is_stable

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


def quoted(text: str) -> str:
    """Return a text as a CSS string."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(text.split("\n"))) + '"'


def alternatives(css: str) -> list[str]:
    """Return the selectors of a list, such as `h2, h3`."""
    return [each.strip() for each in re.findall(r'(?:"(?:\\.|[^"])*"|\([^)]*\)|[^,])+', css)] or [
        ""
    ]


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
    best, wrong = "", [pair for pair in pairs if pair[1]]
    for _ in range(_MOST_ALTERNATIVES + 1):
        missed = [(scope, target) for scope, target in wrong if target]
        if not missed:
            break
        before, least = best, len(wrong) if best else len(pairs) + 1
        own = list(_unique(candidates(*missed[len(missed) // 2])))
        # What a scope that went wrong calls for may do for all, or else be added.
        for css in [*own, *(_unions(before, own) if before else ())]:
            if (count := len(list(islice(_misses(css, pairs), least)))) < least:
                best, least = css, count
            if not least:
                break
        if best == before:
            break
        wrong = list(_misses(best, pairs))
    return best


def _unions(known: str, others: Sequence[str]) -> Iterator[str]:
    """Yield lists of `known` and one other selector."""
    yield from (f"{known}, {other}" for other in others)
    # One may lie inside the other, as a reduced price does in the place of a usual one.
    for other in others[:_MOST_STEPS] if len(alternatives(known)) == 1 else ():
        yield f"{other}, {known}:not(:has({other}))"
        yield f"{known}, {other}:not(:has({known}))"


def selector_for_each(runs: Sequence[tuple[Element, Sequence[Element]]]) -> str:
    """Return a selector that matches just the given elements in each scope, or the nearest."""
    scope, longest = max(runs, key=lambda run: len(run[1]))
    best, least = "", len(runs)
    for css in _unique(candidates(scope, longest[0])):
        errors = sum(
            [node.mem_id for node in each.node.css(css)] != [one.node.mem_id for one in wanted]
            for each, wanted in runs
        )
        if errors < least:
            best, least = css, errors
        if not errors:
            break
    return best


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
        yield from (f"{own}:not({part})" for part in _exclusions(scope, target, own))
    for ancestor in inner[:3]:
        yield from (f"{outer} {tag}" for outer in [_tag(ancestor), *_other_steps(ancestor)])
    yield from _paths(target, above)


def _exclusions(scope: Element, target: Element, css: str) -> list[str]:
    """Return what tells an earlier match from the target, such as the `del` around an old price."""
    first = scope.node.css_first(css)
    other = first and scope.page.of(first)
    if not other or other is target or not scope.parent:
        return []
    around = takewhile(lambda each: not each.contains(target), other.ancestors())
    own = [step.removeprefix(other.tag) for step in steps(other) if step not in steps(target)]
    outer = [f"{step} *" for each in around for step in _lasting_steps(each)]
    return [*filter(None, own), *outer][:_MOST_STEPS]


def _misses(css: str, pairs: Sequence[Wanted]) -> Iterator[Wanted]:
    for scope, target in pairs:
        found = scope.node.css_first(css)
        if found and target and target.size and found.mem_id != target.node.mem_id:
            # A field takes the first match that has text.
            found = next((node for node in scope.node.css(css) if node.text(strip=True)), None)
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
    named = [step for step in own if step in _lasting_steps(elements[0])]
    yield from named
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
            if outer in (*_TELLING_TAGS, "body") or not _PLAIN_NAME.fullmatch(outer):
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
    for test in _tests(elements):
        yield from (css + test for css in chain(named[:2], placed[:8], own[:2], anchored[-1:]))


def _tests(elements: Sequence[Element]) -> Iterator[str]:
    """Yield what may tell elements from their other siblings, first what the fewest would fail."""
    first, wanted = elements[0], set(elements)
    siblings = first.parent.children if first.parent else []
    others = [each for each in siblings if each.tag == first.tag and each not in wanted]
    used = {name for each in elements for name in each.all_classes}
    marks = dict.fromkeys(name for each in others for name in each.classes[:2] if name not in used)
    if marks:
        yield f":not({', '.join(f'.{name}' for name in list(marks)[:_MOST_STEPS])})"
    if first.tag == "tr":
        yield from (":has(td)", ":has(td + td)", ":not(:first-child)")
    yield from (f":has({part})" for part in _shared_parts(elements))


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
    return sorted(shared, key=lambda step: (step[:2] not in HEADINGS, "." not in step))[
        :_MOST_STEPS
    ]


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
