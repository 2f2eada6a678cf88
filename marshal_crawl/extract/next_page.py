"""Make the URL of a next page that no link gives: from a header, a cursor or a page number."""

from urllib.parse import quote, unquote_plus

from marshal_crawl.extract.links import Base, linked_as
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.themes.theme import Selector


def next_in_header(selector: Selector, result: FetchResult) -> str | None:
    """Return the `rel=next` of a Link header, or what any other header's value leads to."""
    name = (selector.header or "").lower()
    values = [value.strip() for key, value in result.headers if key.lower() == name]
    if name == "link":
        values = linked_as("next", result)
    if not (values and values[0]):
        return None
    if selector.parameter:
        return with_parameter(result.url, selector.parameter, values[0])
    return Base(result.url).absolute(values[0])


def with_parameter(url: str, name: str, value: str) -> str:
    """Return the URL with one query parameter set, and the others as they were."""
    path, _, query = url.partition("#")[0].partition("?")
    pairs = [pair for pair in query.split("&") if pair and _name_of(pair) != name]
    own = f"{quote(name, safe='[]')}={quote(value, safe='')}"
    return f"{path}?{'&'.join([*pairs, own])}"


def counted_on(counter: Selector, url: str) -> str:
    """Return the URL with its page number or offset raised."""
    return with_parameter(
        url, counter.parameter or "", str(_count(counter, url) + (counter.step or 1))
    )


def is_counted_on(counter: Selector, url: str) -> bool:
    """Return whether counting led here, so that finding nothing is the list's end."""
    return counter.is_counter and _count(counter, url) > _count(counter, "")


def is_past_the_end(counter: Selector, result: FetchResult) -> bool:
    """Return whether a site refuses a page number, as many do with the one after their last."""
    return counter.is_counter and result.status in (400, 404, 410)


def _count(counter: Selector, url: str) -> int:
    """Return a URL's number. Pages start at 1, and offsets, which have a `step`, at 0."""
    for pair in url.partition("#")[0].partition("?")[2].split("&"):
        value = pair.partition("=")[2]
        if _name_of(pair) == counter.parameter and value.isdecimal() and len(value) < 19:
            return int(value)
    return 0 if counter.step else 1


def _name_of(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])
