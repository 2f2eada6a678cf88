"""Read the URLs that a user gives as clues, typed or in files."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.routes import typed_address
from marshal_crawl.model.urls import parse_typed

_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".lst")
_URL_START = re.compile(r"https?://|[^/\s]*[.:]|localhost", re.IGNORECASE)
_HEADINGS = ("url", "urls", "link", "links")


def gather_urls(arguments: Iterable[str], files: Iterable[str] = ()) -> list[str]:
    """Collect the URLs.

    An argument that is `-` or names a file stands for the URLs in it, one a line.
    """
    urls: list[str] = []
    for number, argument in enumerate(arguments, 1):
        if _names_a_file(argument):
            urls += _file_urls(argument)
        else:
            urls.append(clue_url(argument, f"URL {number}"))
    for name in files:
        urls += _file_urls(name)
    return list(dict.fromkeys(urls))


def clue_url(text: str, place: str) -> str:
    try:
        typed = parse_typed(text)
        if typed.username or typed.password:
            raise BadInput("Give the username and password in the theme's options, not in a URL.")
        if len(typed.url) > limits().url_bytes:
            raise BadInput(limit_exceeded("url_bytes", "The URL is too long"))
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
    return typed_address(typed.url, text)


def _names_a_file(argument: str) -> bool:
    if "://" in argument or len(argument) > 255:
        return False
    looks_like_one = argument.lower().endswith(_FILE_ENDINGS) and "/" not in argument
    return looks_like_one or not _URL_START.match(argument) or Path(argument).is_file()


def _url_column(text: str) -> list[tuple[int, str]] | None:
    """Return the line and the cell of each row, if the text is a table with one column of URLs."""
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        with suppress(csv.Error):
            heading = [cell.strip().lower() for cell in next(rows, [])]
            places = [place for place, cell in enumerate(heading) if cell in _HEADINGS]
            if len(heading) > 1 and len(places) == 1:
                cells = [(rows.line_num, row) for row in rows if "".join(row).strip()]
                # A longer row has an unquoted delimiter, which may be inside its URL.
                if all(len(row) == len(heading) for _, row in cells):
                    return [(number, row[places[0]].strip()) for number, row in cells]
    return None


def _file_urls(name: str) -> Iterator[str]:
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{name} is not UTF-8. Save it as UTF-8.") from None
    if column := _url_column(text):
        yield from (clue_url(cell, f"{name}, line {number}") for number, cell in column if cell)
        return
    for number, line in enumerate(text.splitlines(), 1):
        place, entry = f"{name}, line {number}", line.strip()
        if entry.startswith('"') and entry.endswith('"'):
            entry = entry[1:-1]
        if not entry or entry.startswith("#") or entry.lower() in _HEADINGS:
            continue
        is_table = name.lower().endswith(".csv") and '"' not in line and re.search("[,;]", entry)
        if is_table or re.search(r'[\t"]|[\s,;]https?://| #', entry):
            raise BadInput(f"{place}: Give one URL a line, or a table with one column named Url.")
        if not _URL_START.match(entry):
            raise BadInput(f"{place}: This is no URL. Start a comment with #.")
        yield clue_url(entry, place)
