"""A site may show each variant other pages, so revalidation and changes stay within one."""

import json

from marshal_crawl.model.job import Job
from marshal_crawl.model.options import Options
from marshal_crawl.model.urls import key_of


def variant_of(job: Job) -> int:
    description, agent = job.description, job.options.user_agent
    # The default names our version, and an upgrade must not make every page new.
    traits = [job.account, description["header"], None if agent == Options.user_agent else agent]
    return key_of(json.dumps([*traits, bool(description.get("javascript"))]))
