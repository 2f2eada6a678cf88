"""Decide which links a harvest follows, and recognise a server's endless paths."""

from collections.abc import Collection

from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.login_urls import address_of
from marshal_crawl.model.page import Skip
from marshal_crawl.model.queries import without_tracking
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import folder_of, keep_parameters, origin_of, without_query


def judge_link(job: Job, link: str, depth: int) -> tuple[str, Skip | None]:
    """Return the URL that a link at this depth stands for, and any reason to leave it out."""
    is_marked = link.endswith(UNSAFE_MARK)
    if is_marked:
        link = link.removesuffix(UNSAFE_MARK)
    if not job.site.includes(link):
        return link, Skip.OFFSITE
    url, keys = link, job.options.keys
    if "?" in link and keys is not None:
        url = keep_parameters(link, keys)
    elif "?" in link and job.options.curbs_variants:
        url = without_tracking(link)
    if not job.rules.follows(url):
        return url, Skip.RULES
    if job.account is not None and job.rules.is_unsafe(url, is_marked=is_marked):
        return url, Skip.UNSAFE
    if job.sign_in_address and address_of(url) == job.sign_in_address:
        return url, Skip.SIGN_IN
    if depth > job.max_depth:
        return url, Skip.DEPTH
    if len(url) > limits().url_bytes:
        return url, Skip.URL_LENGTH
    return url, None


def advice_on(job: Job, url: str, skip: Skip) -> str | None:
    """Return a hint for a link that was left out, though the user may well have wanted it."""
    if skip is Skip.OFFSITE and job.rules.follow and job.rules.follows(url):
        host = origin_of(url).server
        return f"A follow rule matches links off the site; domains={host} would follow one of them."
    if skip is Skip.DEPTH and job.options.given_depth is None:
        return f"Links lead deeper than {job.max_depth} pages; a higher maxDepth follows them."
    if skip is Skip.UNSAFE:
        return "Unsafe links may change the site; safe_link_with_matching_url vouches for some."
    return None


def repeats_ancestor(url: str, links: Collection[str], ancestor_url: str, step_url: str) -> bool:
    """Tell whether a page with the same body as an ancestor is a trap.

    `step_url` is the ancestor's link on the way here. If the page has that link too, the link is
    absolute and the path cannot go on growing, as with `/` and `/en/`.
    """
    path, ancestor_path = without_query(url), without_query(ancestor_url)
    # The routes of an application all have one body.
    is_deeper = path.count("/") > ancestor_path.count("/") and "#" not in url
    return is_deeper and path.rstrip("/") != ancestor_path.rstrip("/") and step_url not in links


def lengthens_again(url: str, links: Collection[str], parent_url: str) -> bool:
    """Tell whether the relative link that led down to this page leads further down from it."""
    step = url.removeprefix(folder_of(parent_url))
    return step != url and "/" in without_query(step) and folder_of(url) + step in links


def forks_again(url: str, links: Collection[str]) -> bool:
    """Tell whether two of the folders that led here open below it too, so that paths multiply."""
    folder = folder_of(url)
    passed = set(folder.split("/")[3:-1])
    below = {link[len(folder) :].partition("/")[:2] for link in links if link.startswith(folder)}
    return sum((name, "/") in below for name in passed) > 1
