"""Follow the edits of a crontab and its themes. What breaks keeps its last good version."""

import logging
from contextlib import suppress
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.model.themes.theme import Theme
from marshal_crawl.schedule.checks import themes_folder, with_theme_problems
from marshal_crawl.schedule.crontab.parameters import errors_among
from marshal_crawl.schedule.plan import Plan, plan_named, read_bytes, read_plans
from marshal_crawl.store import threads
from marshal_crawl.store.db.database import Database
from marshal_crawl.themes.loader import load_theme

logger = logging.getLogger(__name__)
_RUNS_ON = "The last good version runs on."


class LiveCrontab:
    def __init__(self, path: Path, only: str | None = None) -> None:
        """Read the file, and raise unless something could run. `only` names the one thread."""
        self.path, self.only = path, only
        self.plans: dict[str, Plan] = {}
        self._themes: dict[str, Theme] = {}
        self._seen: tuple[bytes, object] | None = self._look()
        self._file_problem: str | None = None
        # By thread.
        self._edit_problems: dict[str, str | None] = {}
        self._theme_problems: dict[str, str | None] = {}
        self._published: dict[str, tuple[str, str | None]] = {}
        self._take(read_plans(path, self._seen[0]), is_first=True)

    def started(self) -> list[Plan]:
        """Return the threads that run without a request."""
        return [plan for plan in self.plans.values() if self.only or plan.thread.timing.auto]

    def refresh(self) -> None:
        earlier, self._seen = self._seen, None
        try:
            self._seen = self._look()
            if self._seen != earlier:
                self._take(read_plans(self.path, self._seen[0]), is_first=False)
                self._file_problem = None
        except BadInput as error:
            if (problem := f"{error} {_RUNS_ON}") != self._file_problem:
                logger.error("%s", problem)
            self._file_problem = problem

    def prepare(self, plan: Plan) -> dict[str, Theme]:
        """Return the themes for a round. Raises if the thread or a theme was never good."""
        if problem := self._errors(plan):
            raise BadInput(problem)
        earlier = self._theme_problems.get(plan.name)
        problem = self._load_themes(plan)
        if any(name not in self._themes for name in plan.themes):
            raise BadInput(problem)
        if problem and problem != earlier:
            logger.error("%s", problem)
        return {name: self._themes[name] for name in plan.themes}

    async def publish(self, db: Database) -> None:
        """Tell the store what has changed, for `status` and the like."""
        present = {
            name: (
                str(plan.thread.timing),
                self._file_problem or self._edit_problems[name] or self._theme_problems[name],
            )
            for name, plan in self.plans.items()
        }

        def save() -> None:
            for name in self._published.keys() - present.keys():
                threads.retire_thread(db, name)
            for name, (timing, problem) in present.items():
                threads.save_thread(db, name, timing, problem)

        if present != self._published:
            await db.write(save)
            self._published = present

    def _look(self) -> tuple[bytes, object]:
        """Return what shows an edit. Themes count, as a crontab may wait for one's file."""
        stamps = {}
        for path in themes_folder(self.path.parent).glob("*.toml"):
            with suppress(OSError):
                stamps[path.name] = path.stat().st_mtime_ns
        return read_bytes(self.path), stamps

    def _take(self, plans: list[Plan], is_first: bool) -> None:
        checked = with_theme_problems(plans, self.path.parent)
        if self.only is not None:
            plans, checked = [plan_named(plans, self.only)], [plan_named(checked, self.only)]
        earlier, self.plans = self.plans, {}
        for plan, examined in zip(plans, checked, strict=True):
            self._load_themes(plan)
            problem = self._errors(plan)
            if not all(name in self._themes for name in plan.themes) and plan.name in earlier:
                problem = self._errors(examined)
            if problem and plan.name in earlier and self._could_run(earlier[plan.name]):
                plan, problem = earlier[plan.name], f"{problem} {_RUNS_ON}"
            self.plans[plan.name], self._edit_problems[plan.name] = plan, problem
        if is_first:
            wanted = [plan.name for plan in self.started() or plans]
            if not any(self._could_run(self.plans[name]) for name in wanted):
                raise BadInput("\n".join(filter(None, map(self._errors, checked))))
        else:
            logger.info("%s or a theme was edited.", self.path)
        for plan in checked:
            for each in plan.problems:
                logger.warning("%s, %s", self.path, each)
            if not plan.is_sound and self._could_run(self.plans[plan.name]):
                logger.warning("%s: %s", plan.name, _RUNS_ON)

    def _could_run(self, plan: Plan) -> bool:
        return plan.is_sound and all(name in self._themes for name in plan.themes)

    def _load_themes(self, plan: Plan) -> str | None:
        problems = []
        for name in plan.themes:
            try:
                self._themes[name] = load_theme(themes_folder(self.path.parent), name)
            except BadInput as error:
                problems.append(f"{error} {_RUNS_ON}" if name in self._themes else str(error))
        self._theme_problems[plan.name] = "\n".join(problems) or None
        return self._theme_problems[plan.name]

    def _errors(self, plan: Plan) -> str | None:
        return "\n".join(f"{self.path}, {each}" for each in errors_among(plan.problems)) or None
