"""Define the step `renewClue`."""

from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step
from marshal_crawl.store.themes.clues import renew_clues


class RenewClue(Step):
    theme: str
    can_travel = True

    def __init__(self, parameters: Parameters) -> None:
        self.theme = parameters.required("theme")

    async def run(self, round: Round) -> Report:
        return Report(f"Clues renewed: {renew_clues(round.db, self.theme):,}.")
