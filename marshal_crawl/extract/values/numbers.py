"""Reads a number as pages write it, with its sign, and guesses nothing."""

import re

from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.languages import is_currency, is_multiplier, plain_text

_NUMBER = re.compile(
    # The dot of `.5` is a decimal mark; that of `No.5` is not.
    r"(?P<digits>(?:(?<![^-+\u2212\u2013\s($€£])[.,])?\d+(?:[.,]\d+|[ '\u2019]\d{3}(?!\d))*)"
    r"(?P<exponent>[eE][-+\u2212]?\d{1,3}(?!\d))?"
)
# The usual multipliers, and those that Babel lacks.
_SCALED = re.compile(
    r"B\b|\s*(?:(?:[kKM]|Md|Mn|Bn|Cr|bn|rb|jt|(?i:tsd|mln|mld|mio|mrd|mdr?s|bln|lacs?"
    r"|(?:hundred|dozen|thousand|lakh|crore|(?:m|b|tr)illi[oa])\w*))\b|[十百千万萬亿億兆천만억조])"
)
_NEXT_WORDS = re.compile(r"\s*(([^\W\d][^\s\d/,()]*)(?: ([^\s\d/,()]+))?)")
# Without a currency, these are metres, bytes or tons.
_UNIT_OR_MULTIPLIER = re.compile(r"(?:[A-Za-z]{1,2}|[гтмл])\W*")
_FRACTION = re.compile(r"[¼-¾⅐-⅞]|\d[⁰¹²³⁴-⁹⁻]")
_IN_UNIT = re.compile(r"(?<=m)[23]\b")
_SPACERS = re.compile(r"[ '\u2019]")
_GROUPED = re.compile(r"\d*|(?!0)\d{1,3}(?:[., '\u2019]\d{2,3})*[., '\u2019]\d{3}")
# These scripts have one decimal mark, the point.
_POINT_SCRIPTS = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff0e\uff10-\uff19\u066b]")
_GROUP_COMMA = re.compile(r"\d[\uff0c\u066c]\d")
_ARABIC_MARKS = str.maketrans("\u066b\u066c\u060c", ".,,")

_DASH = r"[-\u2010-\u2015\u2212\ufe63]"
_UNIT = r"(?:[A-Z]{2,3} \$|\$ [A-Z]{2,3}|[^-\u2010-\u2015\u2212\ufe63\s()]{0,12})"
_DASH_BEFORE = re.compile(rf"(?P<word>\S*?)(?P<dash>{_DASH})(?P<gap> ?)(?P<unit>{_UNIT}) ?$")
_DASH_AFTER = re.compile(rf"(?P<unit>(?: ?{_UNIT})??)(?P<gap> ?){_DASH}(?P<rest>.*)")
_OPENED = re.compile(rf"(?P<outside>.*)\( ?(?P<unit>{_UNIT}) ?")
_CLOSED = re.compile(rf" ?(?P<unit>{_UNIT}) ?\)(?P<outside>.*)")
# A triangle is a minus in Japanese accounts and a rise elsewhere; CR and DR depend on the ledger.
_SIGN_BEFORE = re.compile(rf"(?:[±▲△▼▽↓]|\b(?i:minus|negative|moins|menos|минус)) ?{_UNIT} ?$")
_SIGN_AFTER = re.compile(rf" ?(?:{_UNIT} )?(?:CR|D[Rr])\b")
_UNSURE_SIGN = "may or may not be negative; pick the number with regex"
_TOO_LONG = "has too many digits for a number; take it as text"
_LONGEST = 60
# Beyond this, JSON readers and Parquet's numbers lose digits.
_LARGEST_WHOLE = 2**53


def read_number(text: str, decimal: str | None) -> int | float:
    """Return the one number in a text such as `EUR 1,250.00`."""
    written = text
    if not text.isascii():
        text = plain_text(text).translate(_ARABIC_MARKS)
    found = list(_NUMBER.finditer(text))
    if len(found) > 1:
        # The 2 of `50 m2` belongs to the unit.
        found = [each for each in found if not _IN_UNIT.match(text, each.start())]
    if len(found) != 1:
        raise Unreadable("holds several numbers; pick one with regex" if found else "is no number")
    [match] = found
    before, after = text[: match.start()][-_LONGEST:], text[match.end() :][:_LONGEST]
    if after and _is_scaled(before, after):
        raise Unreadable("is a number with a multiplier; take it as text")
    if not text.isascii() and _FRACTION.search(text):
        raise Unreadable("has a fraction or a power; take it as text")
    digits = match["digits"]
    if len(digits) > _LONGEST:
        raise Unreadable(_TOO_LONG)
    mark = decimal or _decimal_mark(digits, written)
    whole, _, fraction = digits.partition(mark) if mark else (digits, "", "")
    if not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdecimal()):
        raise Unreadable(f'is no number with decimal = "{decimal}"' if decimal else "is no number")
    value = _value(re.sub(r"\D", "", whole), fraction, match["exponent"] or "")
    return -value if _is_negative(before, digits, len(fraction), after) and value else value


def _is_scaled(before: str, after: str) -> bool:
    if _SCALED.match(after):
        return True
    words = _NEXT_WORDS.match(after)
    if not words or re.fullmatch("[A-Z]{3}", words[2]):
        return False
    beside = [words[3] or "", *before.strip("-( ").split()[-1:]]
    return any(
        is_multiplier(each)
        and (not _UNIT_OR_MULTIPLIER.fullmatch(each) or any(map(is_currency, beside)))
        for each in (words[2], words[1])
        if not re.search("[²³]", each)
    )


def _decimal_mark(digits: str, written: str) -> str | None:
    if not written.isascii() and _GROUP_COMMA.search(written):
        return "."
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1:
        return None
    mark: str = marks[-1]
    whole, _, fraction = digits.partition(mark)
    could_group = len(fraction) == 3 and len(whole) <= 3 and whole.isdecimal() and int(whole[0])
    if len(marks) == 1 and could_group and not _SPACERS.search(digits):
        if _POINT_SCRIPTS.search(written):
            return "."
        raise Ambiguous('reads as two different numbers. Add decimal = "." or decimal = ","')
    return mark


def _value(whole: str, fraction: str, exponent: str) -> int | float:
    if int(whole or 0) > _LARGEST_WHOLE:
        raise Unreadable(_TOO_LONG)
    if not fraction and not exponent:
        return int(whole)
    value = float(f"{whole}.{fraction or 0}{exponent}".replace("\u2212", "-"))
    if value == float("inf") or (value == 0 and int(whole + fraction)):
        raise Unreadable(_TOO_LONG)
    return value


def _is_negative(before: str, digits: str, places: int, after: str) -> bool:
    """Say whether the text around a number makes it negative, or refuse if it only may."""
    if not before and not after:
        return False
    if _SIGN_BEFORE.search(before) or _SIGN_AFTER.match(after):
        raise Unreadable(_UNSURE_SIGN)
    return (
        _has_leading_minus(before)
        or _has_trailing_minus(after, places)
        or _is_bracketed_amount(before, digits, places, after)
    )


def _has_leading_minus(before: str) -> bool:
    match = re.search(_DASH, before) and _DASH_BEFORE.search(before)
    if not match:
        return False
    word, unit = match["word"].lstrip("(["), match["unit"]
    if unit and not is_currency(unit):
        # `e-book 5` and `Mill - No. 5` have no sign, but `-Ksh 5` may.
        if word or match["gap"]:
            return False
        raise Unreadable(_UNSURE_SIGN)
    if match["dash"] == "\u2212":
        return True
    is_apart = match["gap"] or (not unit and before.endswith(" "))
    if not is_apart and match["dash"] not in "\u2014\u2015":
        if not word or word[-1] in ":=~≈<>" or is_currency(word):
            return True
        # A hyphen, as in `A-5`.
        if word[-1].isalpha() and word[-1].isascii() and not unit:
            return False
    raise Unreadable(_UNSURE_SIGN)


def _has_trailing_minus(after: str, places: int) -> bool:
    match = _DASH_AFTER.match(after)
    if not match:
        return False
    units = [unit for unit in (match["unit"].strip(), match["rest"].strip(" )")) if unit]
    # Neither `12,-` nor `5-star` nor `12.50 - sold out` has a sign.
    if match["unit"] in (",", ".") or not all(u == "%" or is_currency(u) for u in units):
        return False
    # `12-` may be an open range.
    if places and not match["gap"] and match["unit"] != " ":
        return True
    raise Unreadable(_UNSURE_SIGN)


def _is_bracketed_amount(before: str, digits: str, places: int, after: str) -> bool:
    """Say whether brackets mean a loss, as in accounts. Pages also bracket counts and ratings."""
    opened, closed = "(" in before and _OPENED.fullmatch(before), _CLOSED.fullmatch(after)
    if not opened or not closed:
        return False
    inside = [unit for unit in (opened["unit"], closed["unit"]) if unit]
    if not all(unit == "%" or is_currency(unit) for unit in inside) or "+" in opened["unit"]:
        return False
    outside = [words for side in (opened, closed) if (words := side["outside"].strip())]
    if all(map(is_currency, outside)):
        if any(map(is_currency, inside + outside)) or (places == 2 and not inside):
            return True
    elif digits.isdecimal() and not inside and outside != ["%"]:
        return False
    raise Unreadable(_UNSURE_SIGN)
