"""Reads the time of day and the zone in the words around a date."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from marshal_crawl.extract.values.errors import Unreadable
from marshal_crawl.extract.values.languages import any_of, day_periods, zone_names

# Where the date stood.
DATE_MARK = "\0"
UNTIL = (
    r" ?(?:[-\u2010-\u2015&~\u301c至到]"
    r"|(?<= )(?:to|and|or|until|till?|through|thru|bis|und|au|et|al|y|e|tot|t/m|en|do|по|до|и)"
    r"(?= )) ?"
)
# CST, IST and AST are missing because each stands for several zones.
_OFFSETS = {
    name: timedelta(hours=hours)
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "PST AKDT",
        -7: "MST PDT",
        -6: "MDT",
        -5: "EST CDT",
        -4: "EDT",
        -3: "BRT",
        0: "Z UT TU UTC GMT WET",
        1: "BST CET MEZ WAT WEST",
        2: "CEST MESZ EET SAST",
        3: "EEST EAT MSK МСК",
        5: "PKT",
        7: "ICT WIB",
        8: "AWST HKT SGT WITA 北京时间",
        9: "JST KST 日本時間",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
_REGIONS = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_OFFSET = r"[-+\u2212]\d\d?(?::?\d\d)?(?![\d:])"
ZONE = (
    rf"(?:(?i:UTC|GMT) ?)?{_OFFSET}|[A-Z][a-z]+(?:/[A-Z][\w-]+){{1,2}}"
    rf"|(?:{any_of([*_OFFSETS, *_REGIONS])}|(?i:utc|gmt))(?![^\W\d])"
    # In small letters, `et` and `west` are words, unless nothing follows.
    rf"|(?i:{any_of([*_OFFSETS, *_REGIONS])})(?=\W*$)"
)
_ZONE_AFTER = re.compile(rf"[ ,]*[(\[]?({ZONE})")
_ZONE_ELSEWHERE = re.compile(
    rf"(?<![A-Za-z])(?:(?:UTC|GMT) ?{_OFFSET}|(?<!\S)[-+][01]\d[0134][05](?= \d\d?:)"
    rf"|(?:{any_of(set(_OFFSETS) - {'Z', 'TU', 'UT'})})(?![A-Za-z]))"
)
# Words that name some zone: an abbreviation, `Moscow time`, `heure de Paris`, `Ortszeit`.
_OTHER_ZONE = re.compile(
    rf"[ ,{DATE_MARK}]*[(\[]?(?:(?:[A-Z]{{1,4}}T|[A-Z]{{2,3}}Z|AoE)\b|[+\u2212] ?\d"
    r"|(?i:eastern|central|mountain|pacific)\b"
    r"|(?:[^\W\d]+[ -]){0,4}(?i:\w*(?:time|zeit|tijd|tid)\b(?!:)|heure\b|hora\b|horário|ora\b"
    r"|czasu|времени|\w*(?:時間|时间|시간)(?!:)))"
)
_CLOCK = re.compile(
    r"(?<![\d.+])(?P<hour>\d\d?)"
    r"(?:(?::|(?P<dot>\.)| ?h ?)(?P<minute>\d\d)"
    r"(?:(?:[:.]| ?min ?)(?P<second>\d\d)(?P<part>[.,]\d+)?)?(?!\d)"
    r"|(?P<unit> ?(?:[時时点點시]|นาฬิกา))(?![間间간])"
    r"(?: ?(?P<minutes>\d\d?) ?(?:[分분]|นาที)?(?: ?(?P<seconds>\d\d?) ?(?:[秒초]|วินาที))?"
    r"|(?P<half>半))?|(?![\d:]))"
    r"(?P<word> ?(?:Uhr|uur|h|hs|hrs?|horas|hod|heures?|o'clock|น|ч|(?<=min \d\d )s)\b\.?)?"
)
_AT = re.compile(r"(?i:\b(?:at|um|à|às|alle|ore|las?|om|klo?|pukul|godz|в)\.?|@) ?$")
_HALF = r"(?i:[ap]\.? ?m\b\.?)"
_HALF_AFTER = re.compile(rf" ?({_HALF})")
_SPAN = re.compile(UNTIL)
_UNSURE_TIME = "has a time that is not known for sure; pick the date with regex, or add a format"
_UNSURE_ZONE = "has a time zone that is not known for sure; leave it out with regex"


def moment_on(day: date, text: str) -> date | datetime:
    """Return the day at the time that the text gives, if it gives one. A span gives its start."""
    clocks = [match for match in _CLOCK.finditer(text) if _is_clock(match)]
    if not clocks:
        return _without_clock(day, text)
    clock, start, end = clocks[0], clocks[0].start(), clocks[0].end()
    period, end = _period_beside(text, start, end)
    zone = _ZONE_AFTER.match(text, end)
    # In `10:00-12:00` the last part ends a span; in `10:00:00-05:00` it is an offset.
    is_iso = clock["second"] or text[:start].endswith("T") or text.startswith(" -", end)
    if zone and zone[1][0] == "-" and not (is_iso and len(zone[1]) > 2):
        zone = None
    later = [each for each in clocks[1:] if each.start() >= (zone.end() if zone else end)]
    if later and not zone and (span := _SPAN.match(text, end)) and span.end() == later[0].start():
        last_period, end = _period_beside(text, span.end(), later.pop(0).end())
        # `5:00 - 7:00 pm` does not say whether it starts in the morning.
        if last_period and not period:
            raise Unreadable(_UNSURE_TIME)
        zone = _ZONE_AFTER.match(text, end)
    elif not zone and (span := _SPAN.match(text, end)) and span[0] == "-":
        raise Unreadable(_UNSURE_TIME)
    if later or re.search(r"\d ?[-\u2013] ?$", text[:start]):
        raise Unreadable("holds several times; pick one with regex")
    moment = datetime.combine(day, time()) + _since_midnight(clock, period)
    if zone:
        return in_zone(moment, zone[1])
    names = set(_ZONE_ELSEWHERE.findall(text))
    if len(names) > 1 or (not names and _names_another_zone(text, end)):
        raise Unreadable(_UNSURE_ZONE)
    return in_zone(moment, names.pop()) if names else moment


def in_zone(moment: datetime, name: str) -> datetime:
    """Return the moment in a zone that is named by an offset, an abbreviation or a place."""
    zone: tzinfo
    if offset := re.search(r"([-+\u2212])(\d\d?):?(\d\d)?$", name):
        if int(offset[2]) > 14 or int(offset[3] or 0) > 59:
            raise Unreadable(_UNSURE_ZONE)
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        zone = timezone(size if offset[1] == "+" else -size)
    elif name.upper() in _OFFSETS:
        zone = timezone(_OFFSETS[name.upper()])
    else:
        try:
            zone = ZoneInfo(f"America/{_REGIONS[name.upper()]}" if len(name) == 2 else name)
        except (KeyError, ValueError, OSError):
            raise Unreadable(_UNSURE_ZONE) from None
    moment = moment.replace(tzinfo=zone)
    # The hour that a change of the clocks repeats or skips.
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Unreadable(_UNSURE_ZONE)
    return moment


def _names_another_zone(text: str, end: int) -> bool:
    """Say whether the text names a zone in words. `end` is where its time ends."""
    if _OTHER_ZONE.match(text, end) and not re.search("(?i)local time|ortszeit", text):
        return True
    words = re.sub(rf"[{DATE_MARK}\d:]+", " | ", text[max(end - 80, 0) : end + 80]).split()
    return any(
        " ".join(words[first:last]).strip("(),") in zone_names()
        for first in range(len(words))
        if re.search(r"[^\W\dT]", words[first])
        for last in range(first + 1, min(first + 10, len(words)) + 1)
    )


def period_named(words: str) -> str | None:
    """Return am, pm, night, noon or midnight for a word that names a part of the day."""
    if re.fullmatch(_HALF, words):
        return words[0].lower() + "m"
    periods = day_periods()
    meanings = periods.get(words) or periods.get(words.lower(), set())
    # Where one word is both the evening and the night, the hour decides.
    if "night" in meanings:
        return "night"
    if len(meanings) > 1 and meanings != {"noon", "pm"}:
        raise Unreadable(_UNSURE_TIME)
    return max(meanings, default=None)


def _is_clock(match: re.Match[str]) -> bool:
    """Say whether the digits are a time. `16.05` and `4` are only where a word says so."""
    if match["unit"] or (match["minute"] and not match["dot"]):
        return True
    text = match.string
    before, after = text[: match.start()], text[match.end() :]
    if _period_beside(text, match.start(), match.end())[0]:
        return True
    if match["dot"]:
        if match["word"] or match["second"] or _AT.search(before) or _ZONE_AFTER.match(after):
            return True
        sides = (before.rstrip(" ,-|")[-1:], after.lstrip(" ,-|")[:1])
        is_beside = DATE_MARK in sides or (not before and after.startswith(","))
        if not is_beside or int(match["hour"]) > 24 or int(match["minute"]) > 59:
            return False
        # Among other words, it may as well be a price.
        if not sides[0].strip(DATE_MARK) or not after.strip(" ."):
            return True
        raise Unreadable(_UNSURE_TIME)
    if match["word"]:
        return bool(_AT.search(before)) or match["word"].strip(" .") not in ("h", "hr", "hrs")
    if (_AT.search(before) and not after.strip(" .")) or before.endswith(f"{DATE_MARK}T"):
        raise Unreadable(_UNSURE_TIME)
    return False


def _period_beside(text: str, start: int, end: int) -> tuple[str | None, int]:
    """Return the part of the day that stands after or before a time, and where the time ends."""
    if half := _HALF_AFTER.match(text, end):
        # German `um 12:05 am 3. März` is no time of the night.
        is_german = re.search(r"\bum $", text[:start]) or text[:end].endswith("Uhr")
        if is_german or (half[1] == "am" and re.match(r"1[3-9]|2\d", text[start:end])):
            return None, end
        return period_named(half[1]), half.end()
    if not re.search(r"[^\W\d]", text[max(start - 3, 0) : start].strip("T") + text[end : end + 3]):
        return None, end
    if _ZONE_AFTER.match(text, end) and text[:start].rstrip(" ,T").endswith(DATE_MARK):
        return None, end
    if after := _period_words().match(text, end + text.startswith(" ", end)):
        return period_named(after[0]), after.end()
    for before in _period_words().finditer(text, max(start - 30, 0), start):
        if not text[before.end() : start].strip():
            return period_named(before[0]), end
    return None, end


@cache
def _period_words() -> re.Pattern[str]:
    # Two small letters, such as Swedish `em`, are a preposition elsewhere.
    names = [name for name in day_periods() if not re.fullmatch("[a-z]{1,2}", name)]
    letter = r"[^\W\d\u2e80-\ud7af]"
    return re.compile(rf"(?<!{letter})(?:{any_of(names)})(?!{letter})")


def _without_clock(day: date, text: str) -> date | datetime:
    mark = text.index(DATE_MARK)
    if re.match(r"T\d|[ ,]*(?:at )?\d{4} ?(?:h|hrs|hours|Z|UTC|GMT)\b", text[mark + 1 :]):
        raise Unreadable(_UNSURE_TIME)
    word = re.search(r"\b(?i:noon|midday|midnight)\b", text)
    if word and word[0].lower() == "midnight":
        raise Unreadable(_UNSURE_TIME)
    return moment_on(day, text.replace(word[0], "12:00")) if word else day


def _since_midnight(clock: re.Match[str], period: str | None) -> timedelta:
    hour = int(clock["hour"])
    minute = 30 if clock["half"] else int(clock["minute"] or clock["minutes"] or 0)
    second = int(clock["second"] or clock["seconds"] or 0)
    if period == "night":
        period = "am" if hour % 12 < 6 and hour <= 12 else "pm"
    if period == "midnight" or (period == "am" and hour > 12) or (period == "pm" and hour == 0):
        raise Unreadable(_UNSURE_TIME)
    if period in ("am", "pm") and hour <= 12:
        hour = hour % 12 + 12 * (period == "pm")
    elif period == "noon" and hour < 6:
        hour += 12
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise Unreadable(_UNSURE_TIME)
    micro = int((clock["part"] or ".")[1:7].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micro)
