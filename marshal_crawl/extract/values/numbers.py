"""Numbers as pages write them, with nothing guessed."""

import math
import re

from marshal_crawl.extract.values.errors import Ambiguous, Unreadable

_NUMBER = re.compile(
    r"(?P<minus>(?<![\w])[-\u2212\u2013][$€£¥]?)?"
    r"(?P<digits>(?:(?<![\w.])[.])?\d+(?:[.,]\d+|[ '\u2019]\d{3}(?!\d))*)"
    r"(?P<exponent>[eE][-+]?\d{1,3}(?!\d))?"
)
_SCALED = re.compile(
    r"\s*(?:(?:[kKM]|bn|Tsd|Mio|Mrd|тыс|млн|млрд|(?i:thousand|(?:m|b|tr)illi[oa]|lakh|crore)\w*)\b"
    r"|[万萬亿億千兆])"
)
# Without a currency, these are metres or bytes.
_SCALED_MONEY = re.compile(r"[$€£¥] ?\d[\d.,]* ?(?:mn?|MM|[bB])\b")
_FRACTION = re.compile("[¼-¾⅐-⅞]")
_IN_UNIT = re.compile(r"(?<=m)[23]\b")
_SPACERS = re.compile(r"[ '\u2019]")
_GROUPED = re.compile(r"\d*|(?!0)\d{1,3}(?:[., '\u2019]\d{2,3})*[., '\u2019]\d{3}")
_LONGEST = 60
# Beyond this, JSON readers and Parquet's numbers lose digits.
_LARGEST_WHOLE = 2**53


def read_number(text: str, decimal: str | None) -> int | float:
    """The one number in a text such as `EUR 1,250.00`."""
    found = list(_NUMBER.finditer(text))
    if len(found) > 1:
        # The 2 of `50 m2` belongs to the unit.
        found = [each for each in found if not _IN_UNIT.match(text, each.start())]
    if len(found) != 1:
        raise Unreadable("holds several numbers; pick one with regex" if found else "is no number")
    [match] = found
    if _SCALED.match(text, match.end()) or _SCALED_MONEY.search(text):
        raise Unreadable("is a number with a multiplier; take it as text")
    if _FRACTION.search(text):
        raise Unreadable("has a fraction; take it as text")
    digits = match["digits"]
    if len(digits) > _LONGEST:
        raise Unreadable("has too many digits for a number; take it as text")
    mark = decimal or _decimal_mark(digits)
    whole, _, fraction = digits.partition(mark) if mark else (digits, "", "")
    if not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdecimal()):
        raise Unreadable(f'is no number with decimal = "{decimal}"' if decimal else "is no number")
    plain = ("-" if match["minus"] else "") + re.sub(r"\D", "", whole)
    if fraction or match["exponent"]:
        value = float(f"{plain}.{fraction or 0}{match['exponent'] or ''}")
        if math.isfinite(value):
            return value
    elif abs(int(plain)) <= _LARGEST_WHOLE:
        return int(plain)
    raise Unreadable("has too many digits for a number; take it as text")


def _decimal_mark(digits: str) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1:
        return None
    mark: str = marks[-1]
    whole, _, fraction = digits.partition(mark)
    could_group = len(fraction) == 3 and 0 < len(whole) <= 3 and int(whole[0]) != 0
    if len(marks) == 1 and could_group and not _SPACERS.search(digits):
        raise Ambiguous('reads as two different numbers. Add decimal = "." or decimal = ","')
    return mark
