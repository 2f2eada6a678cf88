"""Find labels such as `<dt>Height</dt>`, and write the XPath from a label to its value."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from marshal_crawl.model.themes.theme import Field, Selector
from marshal_crawl.themes.infer.page import Element
from marshal_crawl.themes.infer.spots import Region, Sample, Spot

# An XPath, and a cost for how easily it breaks.
_Path = tuple[str, float]

_LABEL_TAGS = frozenset(("th", "dt", "label", "legend"))
_HEADING_TAGS = frozenset(("b", "strong", "h2", "h3", "h4", "h5", "h6"))
_LONGEST_LABEL = 40
_FARTHEST_LABEL = 3
_FARTHEST_SIBLING = 4
_MOST_REPEATS = 12
_HIGHEST_CLIMB = 2
_XML_SPACE = re.compile("[ \t\r\n]+")
_NOUN = re.compile(r"(\w{4,}?)s?:")
_INLINE_LABEL = re.compile(r"([^\W\d][^:\uff1a.,]{1,30}(?::(?= )|\uff1a))\s*\S")
_LONGEST_LINE = 200
_TEXT = "text()[normalize-space()]"


class LabelledValue(NamedTuple):
    label: str
    source: Spot
    value: Spot
    is_marked: bool
    # Whether the value's spot begins with the label, as `<li>Size: 4</li>` does.
    is_inside: bool = False


def labelled_values(sample: Sample, is_fixed: Callable[[Spot], bool]) -> Iterator[LabelledValue]:
    """Yield a page's labels, each with the value directly after it."""
    for text, following in zip(sample.texts, [*sample.texts[1:], None], strict=False):
        assert text.element
        is_marked = is_marked_as_label(text)
        if (inline := _INLINE_LABEL.match(text.text)) and len(text.text) <= _LONGEST_LINE:
            yield LabelledValue(inline[1], text, text, False, is_inside=True)
        elif following and (is_marked or (is_fixed(text) and _looks_like_label(text))):
            is_label_too = is_marked_as_label(following)
            if not is_label_too and (found := _value_after(sample, text, following, is_fixed)):
                yield LabelledValue(text.text, text, found[0], is_marked, found[1])


def _looks_like_label(text: Spot) -> bool:
    is_control = text.element and text.element.tag in ("a", "button", "option")
    words = text.text.split()
    is_short = len(words) <= 3 and all(word.strip(".").isalpha() for word in words)
    return _may_be_label(text) and is_short and not (is_control or text.text[0].islower())


def _value_after(
    sample: Sample, label: Spot, first: Spot, is_fixed: Callable[[Spot], bool]
) -> tuple[Spot, bool] | None:
    """Return the value that begins with the text `first`, and whether it includes the label."""
    assert label.element
    around = (label.element, *label.element.ancestors())
    top = next(each for each in around if len(sample.span(each)) > 1)
    span = sample.span(top)
    if first.number not in span:
        return None
    branch = _branch(top, first)
    own = _branch(top, label)
    is_listed = own and branch and own.tag == branch.tag and own.tag in ("li", "dd", "tr")
    # Without a mark, only its place at the head of a pair shows a label.
    if is_listed or (span.start != label.number and not is_marked_as_label(label)):
        return None
    rest = sample.texts[span.start + 1 : min(span.stop, span.start + _LONGEST_LINE)]
    is_one_value = span.start == label.number and top.size <= _LONGEST_LINE
    is_in_pieces = len(rest) > (len(sample.span(branch)) if branch else 1)
    if is_one_value and is_in_pieces and top.tag not in ("tr", "dl"):
        is_one_line = not any(each.tag in ("br", "div", "p", "li") for each in top.descendants())
        # Words that every page has there, as in `Budget: 5. Closes on`, begin something else.
        words = (each for each in rest[1:] if each.element is top and len(each.text) > 5)
        if is_one_line and not any(map(is_marked_as_label, rest)) and not any(map(is_fixed, words)):
            return Spot(top.text, top), True
    if branch is None:
        return (first, False) if any(map(str.isalnum, first.text)) else None
    inner = sample.span(branch)
    if any(map(is_marked_as_label, sample.texts[inner.start : inner.stop])):
        return None
    # After a mere heading, anything long is a section and no value.
    is_short = len(inner) == 1 and branch.size <= 2 * _LONGEST_LABEL
    is_value = is_short or (is_marked_as_label(label) and branch.tag != "table")
    return (
        (Spot(branch.text, branch), False)
        if is_value and any(map(str.isalnum, branch.text))
        else None
    )


def is_marked_as_label(text: Spot) -> bool:
    """Return whether a text says that it is a label, by a colon or by its element."""
    element = text.element
    tags = {element.tag, element.parent.tag} if element and element.parent else set()
    return _may_be_label(text) and (text.text[-1] in ":\uff1a" or bool(tags & _LABEL_TAGS))


def label_before(sample: Sample, spot: Spot) -> Spot | None:
    """Return the nearest text before a spot that has a word in it."""
    return next(_worded_before(sample, spot), None)


def label_paths(
    region: Region, spot: Spot, is_fixed: Callable[[str], bool]
) -> Iterator[Iterator[_Path]]:
    """Yield, for each label near a spot, the ways that lead from it to the spot."""
    sample, start = region.sample, "//" if region is region.sample.whole else ".//"

    def is_label(text: Spot) -> bool:
        if not (region.holds(text) and _may_be_label(text) and is_fixed(text.text)):
            return False
        return len(region.showing(Field("", Selector()), text.text)) <= _MOST_REPEATS

    for distance, label in enumerate(_worded_before(sample, spot)):
        if is_label(label):
            cost = _label_cost(label) + 0.35 * distance
            yield _costed(_ways(sample, start, label, spot, "following"), cost)
            if region is sample.whole and not spot.attribute:
                yield _costed(_next_texts(label, spot), cost)
    following = sample.numbers(spot).stop
    for unit in sample.texts[following : following + 1]:
        if is_label(unit):
            yield _costed(_ways(sample, start, unit, spot, "preceding"), 0.55)


def sibling_paths(region: Region, spot: Spot) -> Iterator[_Path]:
    """Yield the ways from a match of `each` to a spot in one of its following siblings."""
    own = region.element
    assert own and own.parent
    branch = _branch(own.parent, spot)
    if branch and (step := _sibling_step(own.position, branch, "following")):
        yield from _costed(((f"./{step}{end}", c) for end, c in _descents(branch, spot)), 0.6)


def xpath_name(element: Element) -> str:
    return element.tag if re.fullmatch("[a-z][a-z0-9-]*", element.tag) else "*"


def _may_be_label(text: Spot) -> bool:
    is_short = len(text.text) <= _LONGEST_LABEL and any(map(str.isalpha, text.text))
    is_title = text.element is not None and text.element.tag == "h1"
    return is_short and not is_title and not _INLINE_LABEL.match(text.text)


def _label_cost(label: Spot) -> float:
    """Return little for a sure label. Any other text may be alike on a few pages by chance."""
    if is_marked_as_label(label):
        return 0.0
    tag = label.element.tag if label.element else ""
    looks_like_data = tag == "a" or label.text[0].islower() or any(map(str.isdigit, label.text))
    return (0.2 if tag in _HEADING_TAGS else 0.35) + 0.5 * looks_like_data


def _costed(paths: Iterator[_Path], cost: float) -> Iterator[_Path]:
    return ((path, own + cost) for path, own in paths)


def _worded_before(sample: Sample, spot: Spot) -> Iterator[Spot]:
    first = sample.numbers(spot).start
    near = reversed(sample.texts[max(first - 2 * _FARTHEST_LABEL, 0) : first])
    return iter([each for each in near if any(map(str.isalnum, each.text))][:_FARTHEST_LABEL])


def _ways(sample: Sample, start: str, label: Spot, spot: Spot, axis: str) -> Iterator[_Path]:
    """Yield paths that go up from the label, along to the value's branch, and down."""
    assert label.element and spot.element
    top = next(e for e in (label.element, *label.element.ancestors()) if e.contains(spot.element))
    if top is spot.element and spot.number is None:
        return
    above = list(takewhile(lambda e: e is not top, (label.element, *label.element.ancestors())))
    wrappers = [each for each in above if len(sample.span(each)) == 1]
    climb = len(above) - len(wrappers)
    if climb > _HIGHEST_CLIMB or not (test := _test(label, spot)):
        return
    name = xpath_name(wrappers[-1]) if wrappers else f"{xpath_name(label.element)}/text()"
    anchor, cost = f"{start}{name}[{test}]{'/..' * climb}", 0.15 * climb
    branch = _branch(top, spot)
    if branch is None:
        for place in (1, 2, 3):
            yield f"{anchor}/{axis}-sibling::{_TEXT}[{place}]", cost + 0.05 * place
        return
    # A text lies between two children, so it counts from the one on its far side.
    position = above[-1].position if above else label.position - (axis == "following")
    if step := _sibling_step(position, branch, axis):
        cost += 0.2 * (not step.endswith("[1]"))
        yield from _costed(
            ((f"{anchor}/{step}{end}", c) for end, c in _descents(branch, spot)), cost
        )


def _next_texts(label: Spot, spot: Spot) -> Iterator[_Path]:
    """Yield paths to the text after a label, whatever elements it lies in."""
    if test := _test(label, spot):
        for place in (1, 2):
            yield f"//text()[{test}]/following::{_TEXT}[{place}]", 0.1 * place


def _branch(top: Element, spot: Spot) -> Element | None:
    """Return the child of `top` that holds a spot."""
    inner = (spot.element, *spot.element.ancestors()) if spot.element else ()
    return next((each for each in inner if each.parent is top), None)


def _sibling_step(position: int, branch: Element, axis: str) -> str | None:
    assert branch.parent
    low, high = sorted((position, branch.position))
    if high - low > 2 * _FARTHEST_SIBLING:
        return None
    place = 1 + sum(each.tag == branch.tag for each in branch.parent.children[low + 1 : high])
    return f"{axis}-sibling::{xpath_name(branch)}[{place}]" if place <= _FARTHEST_SIBLING else None


def _descents(branch: Element, spot: Spot) -> Iterator[_Path]:
    """Yield the ends of a path that lead from `branch` down to a spot."""
    element = spot.element
    assert element
    # A link is one value of perhaps several; other text is all of its cell.
    downs = [("", 0.05 * (element.tag == "a"))]
    if element is not branch:
        name = f"//{xpath_name(element)}"
        downs.append((name, 0.06))
        downs += [(f'{name}[contains(@class, "{each}")]', 0.07) for each in element.classes[:1]]
        downs += [(f"/descendant::{xpath_name(element)}[{n}]", 0.3) for n in (2, 3)]
    if spot.attribute:
        yield from ((f"{down}/@{spot.attribute}", cost + 0.1) for down, cost in downs)
        return
    yield from downs[:2]
    if spot.number is not None:
        yield "//text()", 0.08 if element is branch else 0.04
        yield from ((f"/descendant::{_TEXT}[{place}]", 0.3) for place in (2, 3))
    yield from downs[2:]


def _test(label: Spot, spot: Spot) -> str | None:
    """Return an XPath test for a label. XPath folds no no-break space, and escapes no quote."""
    text = _XML_SPACE.sub(" ", label.raw).strip(" ")
    is_plain = text == label.text
    # Links are often several, and their label then takes an ending: `Author:`, `Authors:`.
    if spot.element and spot.element.tag == "a" and (stem := _NOUN.fullmatch(text)):
        return f'starts-with(normalize-space(), "{stem[1]}")'
    part = text if is_plain else max((each.strip() for each in re.split(r"[^\S ]", text)), key=len)
    quote = "'" if '"' in part else '"'
    if quote in part or not part.isprintable():
        return None
    literal = quote + part + quote
    if is_plain:
        return f"normalize-space()={literal}"
    return f"{'starts-with' if text.startswith(part) else 'contains'}(normalize-space(), {literal})"
