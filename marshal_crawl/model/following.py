"""Which links a harvest follows."""

from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.login_urls import address_of
from marshal_crawl.model.page import Skip
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import keep_parameters, origin_of


def judge_link(job: Job, link: str, depth: int) -> tuple[str, Skip | None]:
    """The URL that a link at this depth stands for, and the reason to leave it out, if any."""
    is_marked = link.endswith(UNSAFE_MARK)
    if is_marked:
        link = link.removesuffix(UNSAFE_MARK)
    if not job.site.includes(link):
        return link, Skip.OFFSITE
    keys = job.options.keys
    url = keep_parameters(link, keys) if keys is not None and "?" in link else link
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
    """For a link that was left out, though the user may well have wanted it."""
    if skip is Skip.OFFSITE and job.rules.follow and job.rules.follows(url):
        host = origin_of(url).server
        return f"A follow rule matches links off the site; domains={host} would follow one of them."
    if skip is Skip.UNSAFE:
        return "Unsafe links may sign out or delete; safe_link_with_matching_url vouches for some."
    return None
