"""How a value is written in each text format."""

import re
from base64 import b64encode
from typing import Any

import orjson

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001 (spreadsheets take both widths)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def json_cell(value: Any) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def json_line(value: Any) -> bytes:
    return orjson.dumps(value, default=json_cell, option=orjson.OPT_APPEND_NEWLINE)


def csv_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return _text(value)


def xml_cell(value: Any) -> str:
    """Not yet escaped. Characters that XML cannot hold become U+FFFD."""
    return _NOT_IN_XML.sub("\ufffd", value) if isinstance(value, str) else _text(value)


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return json_cell(value)
    return orjson.dumps(value, default=json_cell).decode()
