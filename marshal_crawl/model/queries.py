"""Read a URL's query as the page that it names, its place in a list, and its settings."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_plus

from marshal_crawl.model.urls import origin_text

# A parameter's name, in lower case, and one of its values.
Term = tuple[str, str]

_ID = re.compile(r".*id|title|slug")
_PAGING = re.compile(
    r"\W?_?(?:p|pg|ofs|start(?:with|_?at)?|skip|after|before)|_next|.*(?:cursor|offset)"
    r"|(?!.*per_?page).*page(?:d|_?n\w*)?"
)
_PRESENTATION = re.compile(
    r"\W?_?(?:sort.*|order_?by|ordering|display|style|layout|theme|skin|print.*|limit|per_?page"
    r"|page_?size)"
)
_COMMAND = re.compile(r"\W?(?:do|act|action|op|cmd|task|mode)")
_CHANGING = re.compile(r"edit|delete|remove|destroy|purge|revert|rollback|(?:un)?subscribe", re.I)
# As in /login?page=/account, which leads back and not on.
_ADDRESS = re.compile(r"/|https?:")
_SIGN_IN = re.compile(r"^[^?]*/[\w-]*(?:log|sign)[_-]?[io]n(?:/|\.\w+)?\?", re.IGNORECASE)
_TRACKING = re.compile(
    r"(?:(?:utm|mtm|pk)_\w+|[gd]clid|[gw]braid|fbclid|msclkid|yclid|mc_[ce]id|_g[al])=", re.I
)
# Beside an id, the list that the reader came from. It differs when the item moves to another page.
_WAY_BACK = re.compile(r"[?&](?:url|back|came_from|destination|return\w*)=(?:/|%2F)", re.IGNORECASE)
_SESSION = re.compile(r"sess|sid$|^cf(?:id|token)$", re.IGNORECASE)
_SHORTEST_SESSION_ID = 16
_BETWEEN_PARAMETERS = re.compile(r"&|;(?=\w+=)")
_BETWEEN_VALUES = re.compile(r"[,|; ]")


class Query(NamedTuple):
    # The URL without its query.
    path: str
    ids: frozenset[Term]
    paging: frozenset[Term]
    # All else, which may sort, filter or act, or be an id under an unusual name.
    settings: frozenset[Term]

    @property
    def page(self) -> tuple[str, frozenset[Term]]:
        """Return what the variants of one page have in common."""
        return self.path, self.ids

    @property
    def terms(self) -> frozenset[Term]:
        return self.ids | self.paging | self.settings

    def hands_on(self, other: "Query") -> bool:
        """Tell whether it only takes the other's settings along to another page."""
        return self.path != other.path and bool(self.settings) and self.terms <= other.settings

    def exports(self, other: "Query") -> bool:
        """Tell whether it is the other's page in another format, as /list.csv is of /list."""
        return self.path.rpartition(".")[0] == other.path


def is_id(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def names_of(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset(name or "?" for name, _ in terms)


def restyles(terms: Iterable[Term]) -> bool:
    """Tell whether any of these terms sorts or styles a page."""
    return any(_PRESENTATION.fullmatch(name) for name, _ in terms)


def acts(terms: Iterable[Term]) -> bool:
    """Tell whether any of these terms asks to change a page, or opens the form that does."""
    return any(_COMMAND.fullmatch(name) and _CHANGING.fullmatch(value) for name, value in terms)


@lru_cache(maxsize=4096)
def query_of(url: str) -> Query:
    """Return a URL's terms. Empty values say nothing, and a list of values is several terms."""
    address, sign, route = url.partition("#")
    path, _, query = address.partition("?")
    ids: set[Term] = set()
    paging: dict[str, str] = {}
    settings: set[Term] = set()
    for pair in filter(None, _BETWEEN_PARAMETERS.split(query)):
        name, has_value, value = unquote_plus(pair).partition("=")
        name = name.lower()
        if not has_value:
            settings.add(("", name))
        elif value and is_id(name):
            ids.add((name, value))
        elif value and name not in paging and _PAGING.fullmatch(name) and not _ADDRESS.match(value):
            paging[name] = value
        else:
            settings.update((name, each) for each in _BETWEEN_VALUES.split(value) if each)
    # Several ids may as well be the filters of a list, such as a brand's and a colour's.
    if len(ids) > 1:
        ids, settings = set(), settings | ids
    return Query(path + sign + route, *map(frozenset, (ids, paging.items(), settings)))


def is_about(url: str, page_url: str) -> bool:
    """Tell whether a link is to a view of this page, such as its history or a permanent link."""
    link, page = query_of(url), query_of(page_url)
    if not link.settings:
        return False
    names = {unquote_plus(page.path.rstrip("/").rpartition("/")[2]), *(v for _, v in page.ids)}
    # Behind one path, other settings may name other pages.
    is_same = link.page == page.page and not page.settings
    return is_same or any(value in names for _, value in link.terms)


def leads_back(terms: Iterable[Term], page: Query) -> bool:
    """Tell whether any of these terms names this page, as the way back from a sign-in does."""
    local = page.path.removeprefix(origin_text(page.path))
    # One word with no slash may as well be a page's id.
    paths = (page.path, local, *([local[1:]] if "/" in local[1:] else []))
    return any(value.partition("?")[0] in paths for _, value in terms)


def is_sign_in_for(url: str, final_url: str | None) -> bool:
    """Tell whether a URL was redirected to a sign-in that is to lead back to it."""
    if not final_url or final_url == url or not _SIGN_IN.search(final_url):
        return False
    return leads_back(query_of(final_url).settings, query_of(url))


def in_order_of(url: str, links: Sequence[str]) -> Sequence[str]:
    """Return a page's links, with its own parameters in its own order in those that only page on.

    Some servers write them in a new order each time, which would make new pages of the same ones.
    """
    if "&" not in url or "#" in url:
        return links
    here, own = query_of(url), url.partition("?")[2].split("&")

    def ordered(link: str) -> str:
        there = query_of(link)
        if (there.page, there.settings) != (here.page, here.settings) or not there.paging:
            return link
        pairs = link.partition("?")[2].split("&")
        # By name, so that the values of a repeated parameter keep their order.
        names = [pair.partition("=")[0] for pair in own]
        taken = [p for p in pairs if p in own and not _PAGING.fullmatch(p.partition("=")[0])]
        in_order = iter(sorted(taken, key=lambda pair: names.index(pair.partition("=")[0])))
        return f"{here.path}?{'&'.join(next(in_order) if p in taken else p for p in pairs)}"

    return [ordered(link) if link.startswith(f"{here.path}?") else link for link in links]


def without_tracking(url: str) -> str:
    """Return the URL without the parameters that only tell a site where its reader came from."""
    url = _without(url, _TRACKING)
    if _WAY_BACK.search(url) and (query := query_of(url)).ids:
        for name in [name for name, value in query.settings if _is_way_back(name, value, query)]:
            url = _without(url, re.compile(f"{name}=", re.IGNORECASE))
    return url


def _is_way_back(name: str, value: str, link: Query) -> bool:
    if not _WAY_BACK.fullmatch(f"&{name}={value[:1]}"):
        return False
    # `url` may as well name what the page is to show, unless it is the list above that page.
    path = value.partition("?")[0]
    is_above = len(path) > 1 and link.path[:-1].startswith(origin_text(link.path) + path)
    return name != "url" or is_above


def without_sessions(urls: list[str], cookies: Iterable[tuple[str, str]]) -> list[str]:
    """Return the URLs without the parameters that repeat the id in a session's cookie."""
    repeats = []
    for name, value in cookies:
        is_session, is_long = _SESSION.search(name), len(value) >= _SHORTEST_SESSION_ID
        if value and (is_session or is_long):
            names = "[^=]*" if is_session and is_long else f"(?i:{re.escape(name)})"
            repeats.append(f"{names}={re.escape(value)}$")
    if not repeats:
        return urls
    pattern = re.compile("|".join(repeats))
    return list(dict.fromkeys(_without(url, pattern) if "?" in url else url for url in urls))


def has_session(url: str) -> bool:
    """Tell whether a URL seems to hold a session's id, when its cookie is no longer known."""
    terms = query_of(url).terms
    return any(
        _SESSION.search(n) and ("sess" in n or len(v) >= _SHORTEST_SESSION_ID) for n, v in terms
    )


def _without(url: str, unwanted: re.Pattern[str]) -> str:
    address, sign, route = url.partition("#")
    path, _, query = address.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not unwanted.match(pair)]
    if len(kept) == len(pairs):
        return url
    return (f"{path}?{'&'.join(kept)}" if any(kept) else path) + sign + route
