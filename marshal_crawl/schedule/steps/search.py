"""The two steps that feed a search server. They are read and checked, and cannot run yet."""

from marshal_crawl.errors import RunFailed
from marshal_crawl.model import values
from marshal_crawl.model.crontab.parameters import Parameters
from marshal_crawl.model.urls import TypedUrl, parse_typed
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step


class _SearchStep(Step):
    theme: str

    def __init__(self, parameters: Parameters) -> None:
        self.theme = parameters.required("theme")
        typed = parameters.get("sliceSearchLoc", parse_typed)
        account = parameters.get("account", values.line)
        password = parameters.get("password", values.line, secret=True)
        # None stands for the local store and index.
        self.server = typed and TypedUrl(
            typed.url.rstrip("/") + "/", account or typed.username, password or typed.password
        )

    async def run(self, round: Round) -> Report:
        raise RunFailed("This version cannot run this step. Use an export step instead.")


class UploadResult(_SearchStep):
    pass


class IndexHarvest(_SearchStep):
    pass
