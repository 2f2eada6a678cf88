"""Propose the selectors that give a spot's value, each with a cost for how easily it breaks.

A label, a heading or a stable class costs little, and a position much. Every proposal is tried on
its page, so the rules here need not be exact.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, product, takewhile
from typing import Any, NamedTuple

from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer import css
from marshal_crawl.themes.infer.labels import label_paths, sibling_paths, xpath_name
from marshal_crawl.themes.infer.page import Element, is_stable
from marshal_crawl.themes.infer.spots import Region, Spot, comparable, part_pattern

_Costed = tuple[Selector, float]

_POSITION_COST = 0.5
_REGEX_COST = 0.5
_VAGUENESS_COST = 0.25
# Of each kind of selector, so many that work are kept.
_KEPT = 3
_MOST_TRIED = 60
_MOST_WRAPPERS = 3
_TOKEN = re.compile(r"\w+|[^\w\s]")
_FOLDER = re.compile(r"(?:(?:https?:)?//[^/]*)?(/[A-Za-z_-]+/).")
_CLASS = re.compile(r"\.([\w-]+)")


class Candidate(NamedTuple):
    field: Field
    cost: float
    spot: Spot


def candidates(
    region: Region, spot: Spot, field: Field, value: Any, is_fixed: Callable[[str], bool]
) -> list[Candidate]:
    """Return versions of `field` that give `value` by way of `spot`.

    `is_fixed` says whether a text belongs to the page's template, and so may serve as a label.
    """
    return _working(region, spot, field, value, _kinds(region, spot, field, is_fixed))


def labelled_candidates(region: Region, spot: Spot, field: Field, label: str) -> list[Candidate]:
    """Return the versions of `field` that find a spot as the sibling of its label."""
    kinds = map(_as_xpaths, islice(label_paths(region, spot, label.__eq__), 1))
    return _working(region, spot, field, spot.text, kinds)


def _working(
    region: Region, spot: Spot, field: Field, value: Any, kinds: Iterable[Iterable[_Costed]]
) -> list[Candidate]:
    """Return the first few selectors of each kind that give the value."""
    wanted = comparable(value)
    found = []
    for kind in kinds:
        tried = (
            Candidate(replace(field, selector=selector), cost, spot)
            for selector, cost in islice(kind, _MOST_TRIED)
        )
        working = (each for each in tried if comparable(region.read(each.field)) == wanted)
        kept = 0.0
        for each in working:
            is_vague = not field.many and _is_vague(region, each.field, wanted)
            found.append(each._replace(cost=each.cost + _VAGUENESS_COST * is_vague))
            kept += 0.4 if is_vague else 1
            if kept >= _KEPT:
                break
    return found


def _is_vague(region: Region, field: Field, wanted: Hashable) -> bool:
    """Return whether a field finds other values too, so that it is right only by coming first."""
    if field.selector.is_xpath:
        return False
    values = region.read(replace(field, many=True)) or []
    return any(comparable(value) != wanted for value in values)


def partial_candidates(
    region: Region, spot: Spot, field: Field, value: str, is_fixed: Callable[[str], bool]
) -> list[Candidate]:
    """Return versions of `field` whose regex cuts `value` out of the text of `spot`."""
    if spot.text.partition(value)[0].rstrip().endswith(":"):
        # The regex holds the label, so that one further off adds only a way to break.
        is_fixed = ().__contains__
    return [
        each._replace(cost=each.cost + _REGEX_COST + cost)
        for regex, cost in islice(_regexes(spot.text, value), _KEPT)
        for each in candidates(region, spot, replace(field, regex=regex), value, is_fixed)
    ]


def _kinds(
    region: Region, spot: Spot, field: Field, is_fixed: Callable[[str], bool]
) -> Iterator[Iterable[_Costed]]:
    if spot.path is not None:
        keys = dict.fromkeys([re.sub(r"\[\d\]", "[]", spot.path).removesuffix("[]"), spot.path])
        yield ((Selector(json=path), 0.3 + 0.1 * path.count("[")) for path in keys if path)
        return
    if region.element is None or spot.element is None:
        return
    if region.element.contains(spot.element):
        for target, ending, extra in _targets(region, spot, field):
            texts = islice(css.candidates(region.element, target), 4 * _MOST_TRIED)
            selectors = [
                (Selector(each + ending), _css_cost(each, region) + extra) for each in texts
            ]
            yield (each for each in selectors if ":nth" not in each[0].text)
            yield (each for each in selectors if ":nth" in each[0].text)
            # The longest path is right where the short ones match by chance.
            yield selectors[-1:]
            if region is not region.sample.whole:
                for each, cost in _by_neighbours(region.element, target):
                    yield [(Selector(each + ending), cost + extra)]
        yield _columns(region, spot)
        yield _by_folder(region, spot)
        if spot.number is not None and len(region.sample.span(spot.element)) > 1:
            yield _own_texts(region, spot)
    else:
        yield _as_xpaths(sibling_paths(region, spot))
    for paths in label_paths(region, spot, is_fixed):
        yield _as_xpaths(paths)


def _as_xpaths(paths: Iterable[tuple[str, float]]) -> Iterator[_Costed]:
    return ((Selector(path, is_xpath=True), cost) for path, cost in paths)


def _targets(region: Region, spot: Spot, field: Field) -> Iterator[tuple[Element, str, float]]:
    """Yield the elements to select, each with the ending of its selector and an extra cost."""
    element, span = spot.element, region.sample.span
    assert element
    if spot.attribute:
        is_link = field.type in (FieldType.URL, FieldType.FILE)
        is_data = is_link or spot.attribute in ("content", "datetime")
        yield element, f"::attr({spot.attribute})", 0.15 * (not is_link) + 0.5 * (not is_data)
    elif spot.number is not None and len(span(element)) > 1:
        yield element, "::text", 0.1
        # Hidden parts aside, the text may be all that the element shows.
        yield element, "", 0.0
    else:
        # What wraps the text alone gives the same, and is there also when a link in it is not.
        for depth, each in enumerate(islice([element, *element.ancestors()], _MOST_WRAPPERS)):
            if span(each) != span(element) or not region.holds(replace(spot, element=each)):
                break
            yield each, "", 0.03 * depth


def _css_cost(text: str, region: Region) -> float:
    bare = re.sub(r"\[.*?\]", "[]", text)
    steps = bare.replace(" > ", " ").split()
    unstable = sum(not is_stable(name) for name in _CLASS.findall(bare))
    # Inside a record a tag says enough, unless it matches other things there.
    is_named = region is not region.sample.whole or any(
        re.search(r"[.#\[]|^(?:h1|time)$", step) for step in steps
    )
    is_itself_named = re.search(r"[.#\[]|^(?:h\d|time|address)", steps[-1]) is not None
    cost = 0.1 * (not is_itself_named) + 0.3 * (not is_named) + 0.2 * min(unstable, 2)
    if positions := bare.count(":nth"):
        cost += _POSITION_COST + 0.03 * min(positions, 5)
    return cost + 0.05 * min(len(steps), 3)


def _by_neighbours(record: Element, target: Element) -> Iterator[tuple[str, float]]:
    """Yield selectors for a nameless part of a record, which moves when another is missing."""
    below = ""
    for element in islice(
        takewhile(lambda e: e is not record, chain([target], target.ancestors())), _MOST_WRAPPERS
    ):
        assert element.parent
        tag, above = css.steps(element)[0], css.steps(element.parent)[0]
        own = [f"{above} > {tag}:not([class])", f"{tag}:not([class])"]
        if before := element.sibling(-1):
            own.append(f"{css.steps(before)[0]} + {tag}")
        if after := element.sibling(1):
            own.append(f"{tag}:has(+ {css.steps(after)[0]})")
        later = element.parent.children[element.position :]
        own += [
            f"{above} > {tag}:nth-child({element.position + 1})",
            f"{above} > {tag}:nth-last-child({len(later)})",
        ]
        yield from ((each + below, 0.7 + 0.3 * (":nth" in each)) for each in own)
        below = f" > {tag}{below}"


def _by_folder(region: Region, spot: Spot) -> Iterator[_Costed]:
    """Yield a selector for a link by where it leads, as an author's does to `/authors/`."""
    link = spot.element
    if link and link.tag == "a" and (folder := _FOLDER.match(link.get("href"))):
        ending = f"::attr({spot.attribute})" if spot.attribute else ""
        own = f'a[href*="{folder[1]}"]{ending}'
        yield Selector(own), 0.25
        for ancestor in islice(link.ancestors(), _MOST_WRAPPERS + 1):
            yield (
                Selector(f"{css.steps(ancestor)[0]} {own}"),
                0.1 + _css_cost(css.steps(ancestor)[0], region),
            )


def _columns(region: Region, spot: Spot) -> Iterator[_Costed]:
    row, element = region.element, spot.element
    table = row and row.tag == "tr" and row.parent and row.parent.parent
    if not (row and element and table):
        return
    grid = region.sample.page.tree.grid(table.node)
    inner = f"{element.tag}::attr({spot.attribute})" if spot.attribute else element.tag
    for heading, node in zip(grid.headings, grid.cells(row.node), strict=False):
        cell = node and region.sample.page.of(node)
        if heading and cell and cell.contains(element):
            yield Selector(column=heading), 0.0
            yield Selector(inner, column=heading), 0.05


def _own_texts(region: Region, spot: Spot) -> Iterator[_Costed]:
    """Yield selectors for a text node by its place in its element, as in a line after a `br`."""
    element = spot.element
    assert element
    test = f'[contains(@class, "{element.classes[0]}")]' if element.classes else ""
    if not test and region is region.sample.whole:
        return
    start = "." if element is region.element else f".//{xpath_name(element)}{test}"
    for place in (2, 3, 4, 5, "last()"):
        yield Selector(f"{start}/text()[normalize-space()][{place}]", True), 0.4 + 0.3 * (not test)


def _regexes(text: str, value: str) -> Iterator[tuple[re.Pattern[str], float]]:
    """Yield patterns that give `value` from `text`: by the words around it, or by its shape."""
    found = part_pattern(value).search(text)
    if not found:
        return
    before, after = text[: found.start()], text[found.end() :]
    patterns = [
        (f"{left}({'.+?' if right else '.+'}){right}", left_cost + right_cost)
        for (left, left_cost), (right, right_cost) in product(_starts(before), _ends(after))
    ]
    if any(map(str.isdigit, value)):
        shape = _shape(found[0])
        patterns += [(f"{left}({shape})", cost + 0.05) for left, cost in _starts(before)]
        patterns += [(f"({shape}){right}", cost + 0.1) for right, cost in _ends(after)]
        patterns.append((shape, 0.15))
    words = " ".join([r"\S+"] * len(found[0].split()))
    skipped = r"\S+ " * len(before.split())
    patterns.append((f"^{skipped}({words})", 0.6))
    for pattern, cost in sorted(dict(patterns).items(), key=lambda pair: pair[1]):
        regex = re.compile(pattern)
        if (match := regex.search(text)) and match[regex.groups].strip() == found[0]:
            yield regex, cost


def _starts(before: str) -> Iterator[tuple[str, float]]:
    """Yield patterns for what precedes a value. A word may be another record's; a mark is not."""
    tokens = list(_TOKEN.finditer(before))
    if not tokens:
        yield "", 0.0
        return
    last = tokens[-1][0]
    is_mark = not last[0].isalnum()
    tail = before[tokens[-2 if is_mark and len(tokens) > 1 else -1].start() :].strip()
    if not any(map(str.isdigit, tail)):
        yield rf"{escaped(tail)}\s*", 0.0 if last in ":：" or len(tokens) <= 2 else 0.1  # noqa: RUF001
    if is_mark:
        mark = escaped(before[len(before.rstrip().removesuffix(last).rstrip()) :])
        yield mark, 0.08
        yield f".*{mark}", 0.12


def _ends(after: str) -> Iterator[tuple[str, float]]:
    token = _TOKEN.search(after)
    if token is None:
        yield "", 0.0
    elif token[0].isdigit():
        yield r"\s*\d", 0.2
    elif token[0].isalnum():
        yield escaped(after[: token.end()]), 0.1
    else:
        mark = escaped(after[: token.end()])
        yield (f"{mark}$" if token.end() == len(after) else f"(?:{mark}|$)"), 0.0


def _shape(value: str) -> str:
    """Return a pattern for values like this one, with other numbers and words."""
    parts = re.findall(r"\d(?:[\d.,]*\d)?|[^\W\d]+|.", value)
    return "".join(
        r"\d(?:[\d.,]*\d)?"
        if part[0].isdigit()
        else r"[^\W\d]+"
        if part.isalpha()
        else escaped(part)
        for part in parts
    )


def escaped(text: str) -> str:
    """Escape only what needs it, since people read the result."""
    return re.sub(r"[.^$*+?()\[\]{}|\\]", r"\\\g<0>", text)
