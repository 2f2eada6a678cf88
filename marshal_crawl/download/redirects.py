"""Follow redirects, so that every URL ends in an answer."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from marshal_crawl.download.visit import visit_after, visiting
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.urls import WEB_SCHEMES, origin_of

Hop = Callable[[str], Awaitable[FetchResult]]
_OFF_THE_SITE = "Redirects off the site, to "
_MOST_HOSTS_NAMED = 5


async def follow(
    url: str, hop: Hop, is_in_scope: Callable[[str], bool] | None = None, most: int | None = None
) -> FetchResult:
    """Return the last answer. A redirect that is not taken is itself the answer, with the reason.

    A URL may be asked for twice in one chain, since the first answer may have set a cookie.
    """
    answer = await hop(url)
    if not answer.is_redirect:
        return answer
    taken: list[FetchResult] = []
    with visiting(visit_after(answer)) as visit:
        answer = await _follow_on(url, answer, hop, is_in_scope, most, taken)
    return replace(answer, came_by=(url, visit.cookie_setters), redirects=tuple(taken))


async def _follow_on(
    url: str,
    answer: FetchResult,
    hop: Hop,
    is_in_scope: Callable[[str], bool] | None,
    most: int | None,
    taken: list[FetchResult],
) -> FetchResult:
    """Return the end of a chain, and add the redirects on the way to `taken`."""
    hops = earlier_time = 0
    while answer.is_redirect and answer.problem is None:
        target = answer.header_url("location")
        if target is None or not target.startswith(WEB_SCHEMES):
            return _not_followed(answer, "Redirects to something other than an http or https URL")
        if is_in_scope is not None and not is_in_scope(target):
            return _not_followed(answer, _OFF_THE_SITE + target)
        if hops == most:
            return answer
        if hops == limits().redirects:
            return failure(
                url, Problem.LIMIT, limit_exceeded("redirects", "Too many redirects, or a loop")
            )
        following = await hop(target)
        if following.problem is Problem.ROBOTS:
            return _not_followed(answer, f"Redirects to {target}, which robots.txt disallows")
        if following.problem is Problem.NOT_FOLLOWED and following.status is None:
            return _not_followed(answer, f"Redirects to {target}. {following.error}")
        taken.append(replace(answer, body=None))
        if following.sign_ins > answer.sign_ins > 0:
            # The redirect may have been only because the session had ended.
            following = await hop(url)
            taken.clear()
        hops += 1
        earlier_time += answer.load_time or 0
        answer = following
    if earlier_time and answer.load_time is not None:
        return replace(answer, load_time=answer.load_time + earlier_time)
    return answer


def _not_followed(answer: FetchResult, error: str) -> FetchResult:
    return replace(answer, problem=Problem.NOT_FOLLOWED, error=error)


class OffsiteRedirects:
    """Name in a run's advice the hosts that its links redirect to, such as those of its files."""

    def __init__(self, advice: dict[str, str]) -> None:
        self._advice = advice
        self._hosts = Counter[str]()

    def note(self, error: str | None) -> None:
        if error and error.startswith(_OFF_THE_SITE):
            self._hosts[origin_of(error.removeprefix(_OFF_THE_SITE).split()[0]).host] += 1
            hosts = ",".join(host for host, _ in self._hosts.most_common(_MOST_HOSTS_NAMED))
            self._advice["redirects"] = (
                f"Links redirect off the site; domains={hosts} would fetch what they lead to."
            )
