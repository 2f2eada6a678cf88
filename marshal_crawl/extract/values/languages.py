"""Give the common languages' words for months, zones, currencies and millions, from Babel."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

ENGLISH = "en en_GB"
# A region is listed where it has month names of its own.
COMMON = (
    f"{ENGLISH} af ar ar_DZ ar_MA ar_SY bg bn ca cs da de de_AT el es es_PE et fa fi fil fr fr_CA "
    "he hi hr hu id is it ja ko lt lv ms nb nl pl pt ro ru sk sl sr sr_Latn sv sw ta th tr uk ur "
    "vi zh zh_Hant"
)
_HALVES = {"morning": "am", "afternoon": "pm", "evening": "pm"}
_T = TypeVar("_T")
_PLAIN: dict[int, int | None] = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys((0xA0, 0x2007, 0x2009, 0x202F, 0x3000), ord(" ")),
    **dict.fromkeys((0xAD, 0x61C, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF)),
    **dict.fromkeys((*range(0x202A, 0x202F), *range(0x2066, 0x206A))),
}


class Month(NamedTuple):
    number: int
    # Whether the language writes a dot after the day, and one after the year.
    dots: tuple[bool, bool]


class _Language(NamedTuple):
    months: set[tuple[str, Month]]
    weekdays: set[str]
    periods: set[tuple[str, str]]
    currencies: set[str]
    multipliers: set[str]
    zones: set[str]


def plain_text(text: str) -> str:
    """Return the text with ordinary spaces and widths, and without invisible marks."""
    return text if text.isascii() else text.translate(_PLAIN)


@lru_cache(maxsize=1024)
def letters(text: str) -> str:
    """Return what is left of a name without its case, accents, spaces and punctuation."""
    parts = unicodedata.normalize("NFD", text.casefold().replace("\u0131", "i"))
    return "".join(
        c for c in parts if unicodedata.category(c)[0] in "LM" and not "\u0300" <= c <= "\u036f"
    )


def months_named(words: str) -> set[Month]:
    """Return the months that the words name. Other languages are loaded only past English."""
    key = letters(words)
    return _months(ENGLISH).get(key) or _months(COMMON).get(key, set())


def is_weekday(words: str) -> bool:
    return any(letters(words) in _language(name).weekdays for name in COMMON.split())


@cache
def day_periods() -> dict[str, set[str]]:
    """Return the words for parts of the day, each with what it means: am, pm, night, noon ..."""
    return _grouped(pair for name in COMMON.split() for pair in _language(name).periods)


@lru_cache(maxsize=1024)
def is_currency(word: str) -> bool:
    """Say whether the word is a currency's sign, such as `R$` or `zł`, or its ISO code."""
    if not word or (" " in word and not re.fullmatch(r"[A-Z]{2,3} \$|\$ [A-Z]{2,3}", word)):
        return False
    if word.strip(".") in ("Fr", "Rs") or any(unicodedata.category(c) == "Sc" for c in word):
        return True
    return any(word.strip(".") in _language(name).currencies for name in COMMON.split())


@lru_cache(maxsize=1024)
def is_multiplier(words: str) -> bool:
    """Say whether the words are a thousand or a million, as in `3 tys.` or `5 millones`."""
    return any(letters(words) in _language(name).multipliers for name in COMMON.split())


@cache
def zone_names() -> set[str]:
    """Return the names and abbreviations of time zones as they are written."""
    return {zone for name in COMMON.split() for zone in _language(name).zones}


@cache
def _months(languages: str) -> dict[str, set[Month]]:
    return _grouped(pair for name in languages.split() for pair in _language(name).months)


def _grouped(pairs: Iterable[tuple[str, _T]]) -> dict[str, set[_T]]:
    groups: dict[str, set[_T]] = {}
    for key, value in pairs:
        groups.setdefault(key, set()).add(value)
    return groups


@cache
def _language(name: str) -> _Language:
    from babel import Locale, localedata

    locale = Locale.parse(name)
    long, medium = (locale.date_formats[width].pattern for width in ("long", "medium"))
    joins = [_beside_month(long), _beside_month(medium), ("of" * (locale.language == "en"), "")]
    months = {
        (letters(words), Month(number, ("d." in long, "y." in long)))
        for number, month in _names(locale.months)
        if not re.search(r"\d", month)
        for before, after in joins
        for words in (month, before + month, month + after, before + month + after)
    }
    periods = {
        (plain_text(words), _HALVES.get(period.rstrip("12"), period.rstrip("12")))
        for period, words in _names(locale.day_periods)
    }
    signs = [*locale.currency_symbols.values(), *(locale.currencies if name == "en" else ())]
    weekdays = {letters(day) for _, day in _names(locale.days)}
    multipliers = {
        letters(pattern.pattern.partition(";")[0].replace("'", ""))
        for width in ("short", "long")
        for sizes in locale.compact_decimal_formats[width].values()
        for pattern in sizes.values()
    }
    zones = {
        words
        for names in (*locale.meta_zones.values(), locale.time_zones.get("Etc/UTC", {}))
        for width in ("long", "short")
        for words in names.get(width, {}).values()
    }
    # Babel would keep a megabyte for each language.
    localedata.clear_caches()
    currencies = {plain_text(sign).strip(".") for sign in signs}
    return _Language(months, weekdays, periods, currencies, multipliers - {""}, zones)


def _beside_month(pattern: str) -> tuple[str, str]:
    """Return the words around the month in a CLDR pattern, as in `d 'de' MMMM 'de' y`."""
    from babel.dates import tokenize_pattern

    tokens = tokenize_pattern(pattern)
    line = "".join(str(v) if kind == "chars" else f"<{v[0]}>" for kind, v in tokens)
    before, _, after = line.partition("<M>")
    return before.rpartition(">")[2], after.partition("<")[0]


def _names(contexts: Any) -> Iterator[tuple[Any, str]]:
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            yield from contexts[context][width].items()


def any_of(words: Iterable[str]) -> str:
    """Return a regular expression for the words, which tries the longest first."""
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
