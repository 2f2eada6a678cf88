"""Read a truth value as JSON writes it."""

from marshal_crawl.extract.values.errors import Unreadable

BOOLEANS = {"true": True, "false": False}


def read_boolean(text: str) -> bool:
    if (value := BOOLEANS.get(text.lower())) is None:
        raise Unreadable("is neither true nor false")
    return value
