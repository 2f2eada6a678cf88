"""Decide what counts as one word, and as the same word, in documents, queries and snippets."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

# tantivy's regex tokenizer could split unspaced scripts, but takes twice as long on all text.
ANALYZER = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.lowercase()).build()
_TO_ASCII = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).build()
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: each character is a word, and a word a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Accents, the soft hyphen, and the optional vowel signs of Hebrew and Arabic.
_IGNORED = re.compile("[\u0300-\u036f\xad\u05b0-\u05bd\u0640\u064b-\u0652]")
_VOICED_HALF_WIDTH = re.compile("[\uff66-\uff9d][\uff9e\uff9f]")
# Written so, the pattern starts with a set, which `re` scans for much faster.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        # A sign such as ™ must not turn into letters that join the word before it.
        if not character.isalnum() and not unicodedata.category(character).startswith("M"):
            folded = "" if _IGNORED.match(character) else " "
        else:
            bare = _IGNORED.sub("", unicodedata.normalize("NFKD", character).casefold())
            folded = "".join(_TO_ASCII.analyze(unicodedata.normalize("NFC", bare)))
        self[code] = _UNSPACED.sub(r" \g<0> ", folded)
        return self[code]


_FOLDS = _Folds()


def composed(text: str) -> str:
    """Join a letter and its marks into one character, wherever Unicode has one."""
    if text.isascii():
        return text
    if "\uff9e" in text or "\uff9f" in text:
        text = _VOICED_HALF_WIDTH.sub(lambda pair: unicodedata.normalize("NFKC", pair[0]), text)
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Fold a text as `ANALYZER` expects it."""
    if text.isascii():
        return text
    return _BEYOND_ASCII.sub(lambda run: run[0].translate(_FOLDS), composed(text))


def words_of(text: str) -> tuple[str, ...]:
    return tuple(ANALYZER.analyze(folded(text)))


def folded_ends(text: str) -> Sequence[int]:
    """Return where each character of a composed text ends in the folded one."""
    return list(accumulate(map(len, map(_FOLDS.__getitem__, map(ord, text)))))


def field_key(name: str) -> str:
    """Return a field's name in the index. tantivy reads a dot as a step into a nested object."""
    return name.casefold().replace(".", "-")
