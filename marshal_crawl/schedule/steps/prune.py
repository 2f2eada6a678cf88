"""Define the step `prune`."""

from marshal_crawl.model import option_values, times
from marshal_crawl.model.site import typed_site
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step
from marshal_crawl.store.prune import Retention, prune

# Pruning reports no progress, and that of a large store takes a while.
_PRUNING_SECONDS = 6 * 3600


class Prune(Step):
    def __init__(self, parameters: Parameters) -> None:
        self._retention = Retention(
            parameters.get("olderThan", times.age),
            parameters.get("keep", option_values.whole(1)),
            parameters.get("site", typed_site),
        )

    async def run(self, round: Round) -> Report:
        round.watchdog.watch(lambda: None, _PRUNING_SECONDS)
        return Report((await round.in_thread(lambda db: prune(db, self._retention))).summary())
