"""Define the step `export`."""

from marshal_crawl.errors import BadInput
from marshal_crawl.export.outputs import check_target, is_archive, is_folder
from marshal_crawl.export.records import export_theme, write_records
from marshal_crawl.export.tables import export_table, select, written
from marshal_crawl.model import option_values
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step
from marshal_crawl.store.db.database import Database

# An export reports no progress, and that of a large store takes a while.
_WRITING_SECONDS = 6 * 3600


def _target(text: str) -> str:
    return text if is_folder(text) or is_archive(text) else check_target(text)


class Export(Step):
    def __init__(self, parameters: Parameters) -> None:
        is_of_theme, is_of_table = parameters.has("theme"), parameters.has("table")
        self.theme = parameters.get("theme", option_values.line)
        table = parameters.get("table", option_values.line)
        site = parameters.get("site", option_values.line)
        run_id = parameters.get("run", option_values.whole(1))
        self._columns = parameters.get("columns", option_values.line)
        self._details = parameters.get("details", option_values.boolean)
        self._to = parameters.required("to", _target, "output")
        if is_of_theme == is_of_table:
            raise BadInput("Give either <table> or <theme>: what is to be exported.")
        if is_of_theme and (site or run_id):
            raise BadInput("site and run choose among a table's rows. Remove them, or the theme.")
        if self._details and not is_of_theme:
            raise BadInput("details goes with a theme. Remove it, or the table.")
        self._selection = select(table, site, run_id, self._columns) if table else None

    async def run(self, round: Round) -> Report:
        target = round.path(self._to)

        def write(db: Database) -> int:
            if self._selection:
                return export_table(db, self._selection, target)
            assert self.theme
            if self._details:
                from marshal_crawl.themes.rows import stored_rows

                rows = stored_rows(db, round.folder / "themes", self.theme, details=True)
                return write_records(*rows, target, self._columns)
            return export_theme(db, self.theme, target, self._columns, in_a_round=True)

        round.watchdog.watch(lambda: None, _WRITING_SECONDS)
        return Report(written(await round.in_thread(write), target))
