"""Read the connection string's syntax: `url;name=value;name="a value with ; in it"`."""

import re

from marshal_crawl.errors import BadInput

Pair = tuple[str, str]

_QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*(?:;|\Z)')
_PLAIN = re.compile(r"([^;]*);?")
_NAME = re.compile(r"([^;=]*)(=|;|\Z)")


def split_connection(text: str) -> list[Pair]:
    """Return the options of a connection string, its URL first, under the name `url`."""
    text = text.removeprefix("\ufeff").strip()
    if text.lower().startswith("url="):
        return split_options(text)
    url, end = _value(text, 0, "the URL")
    return [("url", url), *split_options(text[end:])]


def split_options(text: str) -> list[Pair]:
    """Split a text into options.

    Errors count parts and never quote them: a stray part may be half of a password.
    """
    pairs: list[Pair] = []
    position = 0
    while position < len(text) and (name := _NAME.match(text, position)):
        position = name.end()
        place = f"option {len(pairs) + 1}"
        if name[2] == "=":
            value, position = _value(text, position, place)
            pairs.append((name[1].strip(), value))
        elif name[1].strip():
            raise BadInput(
                f"Write {place} as name=value. A URL or value that holds ; goes in double quotes."
            )
    return pairs


def _value(text: str, start: int, place: str) -> tuple[str, int]:
    if quoted := _QUOTED.match(text, start):
        return quoted[1].replace('""', '"'), quoted.end()
    plain = _PLAIN.match(text, start)
    assert plain
    if plain[1].lstrip().startswith('"'):
        raise BadInput(
            f"The double quote that starts {place} must close just before the next ; or the end. "
            'Inside quotes, write " as "".'
        )
    return plain[1].strip(), plain.end()
