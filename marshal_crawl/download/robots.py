"""Decide what an answer for robots.txt means, by RFC 9309."""

import re
from dataclasses import dataclass

from protego import Protego

from marshal_crawl.extract.text import Text
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import KB, limit_exceeded, limits

REDIRECTS = 5
_PARSED_BYTES = 512 * KB
# A group is for a product, whatever version its author has copied from a log.
_AGENT_VERSION = re.compile(
    r"(user-agent[ \t]*:[ \t]*[\w-]+)/[\d.]+[ \t]*(?=[\r\n#])", re.IGNORECASE
)


@dataclass(frozen=True)
class Robots:
    rules: Protego | None = None
    # Set when the file could not be had, which forbids everything.
    unreachable: FetchResult | None = None

    def delay(self, user_agent: str) -> float:
        return float((self.rules and self.rules.crawl_delay(user_agent)) or 0)

    def refusal(self, url: str, user_agent: str) -> FetchResult | None:
        if self.unreachable:
            return _unreachable(url, self.unreachable)
        if self.rules is None:
            return None
        if not self.rules.can_fetch(url, user_agent):
            return failure(url, Problem.ROBOTS, "robots.txt disallows it")
        if (delay := self.delay(user_agent)) > limits().wait_seconds:
            message = limit_exceeded(
                "wait_seconds", f"robots.txt demands {delay:,.0f} s between requests"
            )
            return failure(url, Problem.LONG_WAIT, message)
        return None


def read_robots(answer: FetchResult) -> Robots:
    if answer.is_success and answer.body is not None:
        text = Text(answer.body.read()[:_PARSED_BYTES], "utf-8", answer.url).utf8.decode()
        return Robots(Protego.parse(_AGENT_VERSION.sub(r"\1", text)))
    # A redirect that leads nowhere counts as a missing file, and so does any other 4xx than 429.
    if answer.status is not None and 300 <= answer.status < 500 and answer.status != 429:
        return Robots()
    return Robots(unreachable=answer)


def _unreachable(url: str, answer: FetchResult) -> FetchResult:
    message = f"robots.txt could not be read, so nothing may be fetched. {answer.cause}"
    return failure(url, answer.problem or Problem.NO_ANSWER, message)
