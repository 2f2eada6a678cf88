"""Define the step `crawl`."""

from dataclasses import fields, replace
from typing import Any

from marshal_crawl.model.outcome import State
from marshal_crawl.model.themes.crawl_step import CrawlStep
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step

_OF_THE_THREAD = ("wait_onload", "min_idle", "max_idle")
_ALIASES = {"scrollWindowRatio": ["scroll1_wratio"]}


class Crawl(Step):
    theme: str
    crawls = True
    can_travel = True

    def __init__(self, parameters: Parameters) -> None:
        self.theme = parameters.required("theme")
        given: dict[str, Any] = {}
        for each in fields(CrawlStep):
            if each.metadata and each.name not in _OF_THE_THREAD:
                name, read = each.metadata["name"], each.metadata["read"]
                aliases = _ALIASES.get(name, ())
                given[each.name] = parameters.get(name, read, each.default, aliases=aliases)
        self.parameters = CrawlStep(self.theme, **given)

    async def run(self, round: Round) -> Report:
        from marshal_crawl.themes.crawl import ThemeCrawl

        step, thread = self.parameters, round.thread
        if thread.wait_onload is not None:
            step = replace(step, wait_onload=thread.wait_onload)
        if thread.idle:
            step = replace(step, min_idle=thread.idle[0], max_idle=thread.idle[1])
        crawl = ThemeCrawl(round.themes[self.theme], step, round.db, round.runner.network)
        round.watchdog.ask(lambda: crawl.seconds_without_progress)
        outcome = await round.runner.theme(crawl)
        outcome.raise_if_failed()
        return Report(outcome.summary(), outcome.state is State.DONE, outcome.run_id)
