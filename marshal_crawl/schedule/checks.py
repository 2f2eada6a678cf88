"""Find the problems that only the crontab and its themes together can show."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.model.accounts import account_of
from marshal_crawl.model.names import nearest
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.schedule.crontab.parameters import CrontabProblem
from marshal_crawl.schedule.plan import Plan, PlannedStep
from marshal_crawl.schedule.steps.crawl import Crawl
from marshal_crawl.schedule.steps.renew_clue import RenewClue
from marshal_crawl.themes.loader import FOLDER, load_theme, theme_names, theme_problems

_PATHS = ("to", "file", "output")
_UNKNOWN_BLANK = re.compile(r"(?<!\$)\{(?!date\}|run\})[^{}]*\}")


def themes_folder(crontab_folder: Path) -> Path:
    return crontab_folder / FOLDER


def with_theme_problems(plans: list[Plan], crontab_folder: Path) -> list[Plan]:
    """Return the plans, each with all its problems in the order of their lines."""
    survey = _Survey(plans, themes_folder(crontab_folder))
    return [
        replace(plan, problems=sorted([*plan.problems, *survey.of(plan)], key=lambda p: p.line))
        for plan in plans
    ]


class _Survey:
    """One thread may renew or crawl for another, so the whole file counts."""

    def __init__(self, plans: list[Plan], folder: Path) -> None:
        self._folder = folder
        steps = [planned.step for plan in plans for planned in plan.steps]
        crawls = [step.parameters for step in steps if isinstance(step, Crawl)]
        self._files = theme_names(folder)
        self._themes: dict[str, Theme] = {}
        self._faults: dict[str, list[str]] = {}
        for name in {name for plan in plans for name in plan.themes} & set(self._files):
            try:
                self._themes[name] = load_theme(folder, name)
            except BadInput:
                self._faults[name] = theme_problems(folder, name)
        self._crawled = {crawl.theme for crawl in crawls}
        self._renewed = {step.theme for step in steps if isinstance(step, RenewClue)}
        self._renewed |= {crawl.theme for crawl in crawls if crawl.renew}
        for crawl in crawls:
            if crawl.update_clue and crawl.theme in self._themes:
                self._renewed |= set(self._themes[crawl.theme].clue_themes)

    def of(self, plan: Plan) -> Iterator[CrontabProblem]:
        told = set()
        for planned in plan.steps:
            yield from (
                CrontabProblem(planned.line, text, is_error=False) for text in _blanks(planned)
            )
            if not (name := planned.step.theme):
                continue
            if name in self._themes:
                warnings = self._warnings(planned, self._themes[name])
                yield from (CrontabProblem(planned.line, text, is_error=False) for text in warnings)
            elif name not in told:
                faults = self._faults.get(name) or [self._missing(name)]
                yield from (CrontabProblem(planned.line, text) for text in faults)
                told.add(name)

    def _missing(self, name: str) -> str:
        # A name that no step crawls is most likely a slip for one that some step does.
        known = self._files if name in self._crawled else [*self._files, *sorted(self._crawled)]
        guess = nearest(name, known)
        advice = f"Did you mean {guess}?" if guess else "Write that file."
        return f"The theme {name} has no file {self._folder / name}.toml. {advice}"

    def _warnings(self, planned: PlannedStep, theme: Theme) -> Iterator[str]:
        name = theme.name
        if not isinstance(planned.step, Crawl):
            if name not in self._crawled:
                guess = nearest(name, sorted(self._crawled))
                yield f"No step crawls {name}." + (f" Did you mean {guess}?" if guess else "")
            return
        if theme.start and name not in self._renewed:
            yield (
                f"Nothing renews {name}, so only the first round reads it. Before this step, add "
                f'<step name="renewClue"><theme>{name}</theme></step>.'
            )
        for target in theme.clue_themes:
            if target not in self._crawled:
                yield f"{name} gives clues to {target}, which no step crawls. Add a crawl step."
            elif (other := self._themes.get(target)) and _signs_in(theme) and not _signs_in(other):
                yield (
                    f"{name} signs in and {target} does not. If the pages of {target} need that "
                    f"too, copy the options to {self._folder / target}.toml."
                )


def _signs_in(theme: Theme) -> bool:
    return account_of(theme.options) is not None


def _blanks(planned: PlannedStep) -> Iterator[str]:
    for name, text in planned.understood:
        for blank in _UNKNOWN_BLANK.findall(text) if name in _PATHS else ():
            yield f"{blank} stays as it is in {name}. A path fills in only {{date}} and {{run}}."
