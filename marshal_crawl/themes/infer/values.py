"""Name and type a field by its label and its values."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from marshal_crawl.extract.values.booleans import BOOLEANS
from marshal_crawl.extract.values.dates import read_date
from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.numbers import read_number
from marshal_crawl.model.themes.theme import URL_COLUMN, Field, FieldType

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥￥₹₽₩₪₫₴₺฿₱]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|INR|BRL|MXN|RUB|TRY|ZAR|kr|zł|Kč|Ft|lei|Rs|Rp|RM|TL|\u0440\u0443\u0431|грн|лв)(?![^\W\d])\.?|[円元원])"
)
MONEY = re.compile(rf"{_CURRENCY} ?\d|\d ?{_CURRENCY}|\d,-")
# Roughly, and in any language: enough to name a column, not to read its values.
DATE = re.compile(
    r"\b\d{1,4} ?[-/年] ?\d\d? ?[-/月] ?\d{1,4}(?!\d)|\b\d\d?\. ?\d\d?\. ?(?:19|20)\d\d\b"
    r"|\b\d\d?(?:st|nd|rd|th|\.| de)? [^\W\d]{3,12}\.?,? (?:de )?(?:19|20)\d\d\b"
    r"|\b[^\W\d]{3,12}\.? \d\d?(?:st|nd|rd|th)?, (?:19|20)\d\d\b|\b\d+ ?[a-z]+ ago\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.? \d\d?\b"
)
_DIGITS = re.compile(r"[-+\u2212]?\d(?:[\d.,'\u2019 ]*\d)?")
# What may stand around a number without being lost with it: a label, a currency and a unit.
_AROUND_NUMBER = re.compile(
    rf"(?:\D{{1,30}}: ?)?\(?(?:{_CURRENCY} ?)?# ?(?:[^\W\d]{{0,15}}\W{{0,2}})"
)
# Digits that name something: a postcode, a telephone or article number.
_CODE = re.compile(r"[-+]?0\d|\+\d[\d ]{5}|\d{10}")
_FRACTION = re.compile(r"\d[.,](\d+)\W*$")
# Under such a name, `1.10` comes after `1.9`.
_NUMBERING = re.compile(
    r"(?:^|_)(?:room|section|chapter|clause|article|paragraph|version|release|build|code|id|no|nr"
    r"|number|ref|reference)(?:_\d+)?$",
    re.IGNORECASE,
)
# More likely a version or a section than a date, which would have zeros or its century.
_DOTTED_NUMBERS = re.compile(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d")
_NUMERIC_DATE = re.compile(r"\d\d?([-./])\d\d?\1(\d{4}|\d\d)(,? \d\d?:\d\d)?(:\d\d)?")
_LONGEST_DATE = 60
_BEFORE_DATE = re.compile(r"(?:\D{0,20}:|(?:posted|published|updated|on|\w+day)\b,?| )*", re.I)
_DATE_WORDS = re.compile(
    r"(?:\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|(?<![a-z])(?:st|nd|rd|th|of|at|[ap]\.?m|utc|gmt|t|z)(?![a-z])|[\W\d年月日時时分])*+",
    re.IGNORECASE,
)
_LONGEST_NAME = 40


def field_name(label: str, taken: Collection[str] = ()) -> str:
    """Return a field name for a heading, key or class: `Unit price:` gives `unit_price`."""
    name = "_".join(re.findall(r"[^\W_]+", label.lower()))[:_LONGEST_NAME]
    name = "".join(each for each in name if f"_{each}".isidentifier()).strip("_")
    if not name.isidentifier():
        name = f"column_{name}".strip("_")
    # Spreadsheets and SQL do not tell `url` from the `Url` that every record has.
    name = "link" if name == URL_COLUMN.lower() else name
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)


def typed(field: Field, texts: Iterable[str | None]) -> Field:
    """Return the field as a number, date or boolean if all its texts read so, in one way."""
    values = list(dict.fromkeys(filter(None, texts)))
    if not values or field.type is not FieldType.TEXT:
        return field
    if field.selector.json is not None and BOOLEANS.keys() >= set(values):
        return replace(field, type=FieldType.BOOLEAN)
    if _is_numbering(field.name, values):
        return field
    if patterns := _agreeing(read_date, values, _date_patterns(values)):
        return replace(field, type=FieldType.DATE, format=patterns[0])
    if _are_amounts(values) and (marks := _agreeing(read_number, values, [".", ","])):
        # Whole numbers do not show which mark the site uses.
        return replace(field, type=FieldType.NUMBER, decimal=marks[0] if len(marks) == 1 else None)
    return field


def _is_numbering(name: str, values: list[str]) -> bool:
    """Return whether the values are numbers in parts, as of rooms, sections and versions."""
    if any(map(_DOTTED_NUMBERS.fullmatch, values)):
        return True
    # A currency or a unit makes an amount of it.
    bare = (value for value in values if not MONEY.search(value) and "%" not in value)
    fractions = {found[1] for value in bare if (found := _FRACTION.search(value))}
    if fractions and _NUMBERING.search(name):
        return True
    # Amounts are padded with zeros to one length, or not at all. Three digits may be thousands.
    fractions = {each for each in fractions if len(each) != 3}
    is_padded = any(each.endswith("0") and each != "0" for each in fractions)
    return is_padded and len(set(map(len, fractions))) > 1


def _agreeing(
    read: Callable[[str, str | None], object], values: list[str], ways: Iterable[str | None]
) -> list[str | None]:
    """Return the ways in which all values can be read, or none if those differ in the result."""
    readings = {}
    for way in ways:
        try:
            readings[way] = tuple(read(value, way) for value in values)
        except (Ambiguous, Unreadable):
            continue
    return list(readings) if len(set(readings.values())) == 1 else []


def _date_patterns(values: list[str]) -> list[str | None]:
    if numeric := _NUMERIC_DATE.fullmatch(values[0]):
        mark, year, clock, seconds = numeric.groups("")
        rest = "%Y" if len(year) == 4 else "%y"
        rest += re.sub(r"\d+:\d+", "%H:%M", clock) + (seconds and ":%S")
        return [f"%d{mark}%m{mark}{rest}", f"%m{mark}%d{mark}{rest}"]
    return [None] if all(map(_is_only_a_date, values)) else []


def _is_only_a_date(text: str) -> bool:
    """Return whether a text is a date with its year, and at most a label and a time."""
    if len(text) > _LONGEST_DATE or not re.search(r"\d{4}", text):
        return False
    before = _BEFORE_DATE.match(text)
    rest, dates = DATE.subn(" ", text[before.end() if before else 0 :], count=1)
    return bool(dates and _DATE_WORDS.fullmatch(rest))


def _are_amounts(values: list[str]) -> bool:
    """Return whether the values are numbers with the same words around them, plurals aside."""
    frames = {_DIGITS.sub("#", value).removesuffix("s") for value in values}
    if len(frames) > 1 or not _AROUND_NUMBER.fullmatch(frames.pop()):
        return False
    numbers = (match[0] for value in values for match in _DIGITS.finditer(value))
    return not any(map(_CODE.match, numbers))
