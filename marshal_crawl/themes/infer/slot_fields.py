"""Write the field that reads one part of each of a list's records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parsel.csstranslator import css2xpath

from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.themes.infer.css import (
    alternatives,
    quoted,
    selector_for_each,
    selector_within,
    steps,
)
from marshal_crawl.themes.infer.page import Element
from marshal_crawl.themes.infer.slots import Record, Slot, inner_label
from marshal_crawl.themes.infer.values import MONEY


@dataclass
class SlotColumn:
    """A slot's text, or one of its attributes."""

    name: str
    slot: Slot
    attribute: str | None = None
    type: FieldType = FieldType.TEXT


def slot_field(name: str, column: SlotColumn, records: Sequence[Record]) -> Field | None:
    """Return the field that reads a column from each record, or None if no selector does."""
    slot = column.slot
    scopes = {n: record[slot.block] for n, record in enumerate(records) if slot.block < len(record)}
    if slot.is_repeated:
        css = selector_for_each([(scope, slot.found.get(n, [])) for n, scope in scopes.items()])
    else:
        css = selector_within([(scope, slot.firsts.get(n)) for n, scope in scopes.items()])
    regex = None
    if slot.label and not column.attribute:
        if inner_label(slot.sample) == slot.label:
            regex = re.compile(rf"{re.escape(slot.label)} ?[:\uff1a](.+)")
        if ":nth" in css or not _selects(css, scopes, slot):
            css = _by_label(slot)
    if not css:
        return None
    if column.attribute and column.attribute.endswith("srcset"):
        regex = re.compile(r"^\S*[^\s,]")
    if slot.block and slot.sample in scopes.values():
        css = ""
    record = records[next(iter(scopes))]
    text = ", ".join(_completed(css, column.attribute, record, slot.block))
    if column.name == "price" and not regex:
        return _price_field(name, text, slot)
    return Field(name, Selector(text), column.type, regex, many=slot.is_repeated)


def _price_field(name: str, css: str, slot: Slot) -> Field:
    """Return a price without words such as `From`, and with a point before raised cents."""
    if all(map(_has_raised_cents, slot.firsts.values())) and not css.startswith(":scope"):
        price = f"normalize-space({css2xpath(css)})"
        whole = f"substring({price}, 1, string-length({price}) - 2)"
        path = f"concat({whole}, '.', substring({price}, string-length({price}) - 1))"
        return Field(name, Selector(path, is_xpath=True), regex=re.compile(r".*\d"))
    starts = (
        text[: found.start()] for text in slot.texts.values() if (found := MONEY.search(text))
    )
    words = sorted(
        {start.strip() for start in starts if start.strip() and not re.search(r"\d", start)}
    )
    opening = "|".join(re.escape(each).replace("\\ ", " ") for each in reversed(words))
    regex = re.compile(f"(?:{opening})? ?(.+)") if 0 < len(words) < 4 else None
    return Field(name, Selector(css), regex=regex)


def _has_raised_cents(price: Element) -> bool:
    texts = [each.own_text for each in price.descendants() if each.own_text]
    return bool(texts and re.fullmatch(r"\d\d", texts[-1]) and re.search(r"\d{3}$", price.text))


def _selects(css: str, scopes: dict[int, Element], slot: Slot) -> bool:
    firsts = ((scope.node.css_first(css), slot.firsts.get(n)) for n, scope in scopes.items())
    return all((node and node.mem_id) == (each and each.node.mem_id) for node, each in firsts)


def _by_label(slot: Slot) -> str:
    element, label = slot.sample, quoted(slot.label or "")
    before = element.sibling(-1)
    if inner_label(element) == slot.label or not before:
        parent = steps(element.parent or element)[0]
        return f"{parent} > {steps(element)[0]}:contains({label})"
    return f"{steps(before)[0]}:contains({label}) + {element.tag}"


def _completed(css: str, attribute: str | None, record: Record, block: int) -> Iterator[str]:
    """Yield each alternative with the way to its block before it, and its attribute after it."""
    way = "".join(f" + {each.tag}" for each in record[1 : block + 1])
    for alternative in alternatives(css):
        ending = f"::attr({attribute})" if attribute else ""
        if not block:
            yield alternative + ending

        else:
            yield f":scope{way} {alternative}".strip() + ending
