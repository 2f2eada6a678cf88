"""Say whether a walk with no more to fetch is done, incomplete or failed, and why."""

from marshal_crawl.download.signin.challenges import unsupported_schemes
from marshal_crawl.model.fetch_result import Header
from marshal_crawl.model.job import Job
from marshal_crawl.model.outcome import State
from marshal_crawl.model.page import Skip
from marshal_crawl.store.pages.visits import Visit


def verdict_on(job: Job, start: Visit, shortfall: str | None) -> tuple[State, str | None]:
    # One page of a site is no start page: like any other, it may have any status.
    if job.page is None and (cause := _failure_of(start)):
        return State.FAILED, cause
    return (State.INCOMPLETE, f"{shortfall}.") if shortfall else (State.DONE, None)


def _failure_of(start: Visit) -> str | None:
    if start.response_id is None:
        if start.skip == Skip.ROBOTS:
            advice = "For a site of your own, set ignore_robot_exclusion=true."
            return f"robots.txt disallows the start page {start.url}. {advice}"
    elif not start.is_success:
        return f"The start page {start.url} failed. {start.cause}.{_advice(start, start.cause)}"
    return None


def _advice(start: Visit, cause: str) -> str:
    if cause.startswith("Redirects off the site"):
        return " If the site has moved there, start from that URL."
    has_no_tls = "TLS connect" in cause or "Could not connect" in cause
    if has_no_tls and start.url.startswith("https:"):
        return " For a site without https, start the URL with http://."
    return ""


def advice_on_401(headers: list[Header]) -> str:
    if unsupported := unsupported_schemes(headers):
        return f"{unsupported} Give a token with the option header, or a session with cookies."
    return "Check the options username and password."
