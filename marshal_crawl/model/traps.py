"""Recognising a server that answers ever longer paths with the same page."""

from collections.abc import Collection

from marshal_crawl.model.urls import folder_of, without_query


def repeats_ancestor(url: str, links: Collection[str], ancestor_url: str, step_url: str) -> bool:
    """Whether a page with the same body as an ancestor is a trap.

    `step_url` is the ancestor's link on the way here. If the page has that link too, the link is
    absolute and the path cannot go on growing, as with `/` and `/en/`.
    """
    path, ancestor_path = without_query(url), without_query(ancestor_url)
    is_deeper = path.count("/") > ancestor_path.count("/")
    return is_deeper and path.rstrip("/") != ancestor_path.rstrip("/") and step_url not in links


def lengthens_again(url: str, links: Collection[str], parent_url: str) -> bool:
    """Whether the relative link that led down to this page is on it too, and leads further down."""
    step = url.removeprefix(folder_of(parent_url))
    return step != url and "/" in without_query(step) and folder_of(url) + step in links


def forks_again(url: str, links: Collection[str]) -> bool:
    """Whether two of the folders that led here open below this page too, so that paths multiply."""
    folder = folder_of(url)
    passed = set(folder.split("/")[3:-1])
    below = {link[len(folder) :].partition("/")[:2] for link in links if link.startswith(folder)}
    return sum((name, "/") in below for name in passed) > 1
