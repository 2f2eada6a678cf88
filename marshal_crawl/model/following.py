"""Which links a harvest follows."""

from marshal_crawl.model.job import Job
from marshal_crawl.model.limits import limits
from marshal_crawl.model.page import Skip
from marshal_crawl.model.urls import keep_parameters


def judge_link(job: Job, link: str, depth: int) -> tuple[str, Skip | None]:
    """The URL that a link at this depth stands for, and the reason to leave it out, if any."""
    if not job.site.includes(link):
        return link, Skip.OFFSITE
    keys = job.options.keys
    url = keep_parameters(link, keys) if keys is not None and "?" in link else link
    if depth > job.max_depth:
        return url, Skip.DEPTH
    if len(url) > limits().url_bytes:
        return url, Skip.URL_LENGTH
    return url, None
