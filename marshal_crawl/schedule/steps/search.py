"""Define the two steps that feed a search server, or the local index."""

from marshal_crawl.errors import BadInput
from marshal_crawl.model import option_values
from marshal_crawl.model.urls import TypedUrl, parse_typed, without_query
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step
from marshal_crawl.search.upload import Remote, Upload
from marshal_crawl.store.search.index import RecordLog, request_indexing


class _SearchStep(Step):
    theme: str

    def __init__(self, parameters: Parameters) -> None:
        self.theme = parameters.required("theme")
        typed = parameters.get("sliceSearchLoc", parse_typed)
        account = parameters.get("account", option_values.line)
        password = parameters.get("password", option_values.line, secret=True)
        if typed and typed.url != without_query(typed.url):
            raise BadInput("sliceSearchLoc is where the server's paths start, so it has no query.")
        # None stands for the local store and index.
        self.server = typed and TypedUrl(
            typed.url.rstrip("/") + "/", account or typed.username, password or typed.password
        )


class UploadResult(_SearchStep):
    async def run(self, round: Round) -> Report:
        if self.server is None:
            return Report("With no sliceSearchLoc, the records are searched where they are stored.")
        remote = Remote(round.runner.network, self.server)
        upload = Upload(round.db, round.in_thread, remote, self.theme)
        round.watchdog.watch(lambda: upload.files)
        await upload.run()
        return Report(upload.summary(), complete=not upload.outdated)


class IndexHarvest(_SearchStep):
    async def run(self, round: Round) -> Report:
        if self.server is None:
            from marshal_crawl.search.service import SearchServices

            request_indexing(round.db, RecordLog(self.theme, is_uploaded=False))
            round.runner.network.companion(SearchServices).of(round.lasting_db).start_indexing()
            return Report("Queued for the local index.")
        said = await Remote(round.runner.network, self.server).index(self.theme)
        if said.get("known") is False:
            message = f"{self.server.url} was never sent {self.theme}. Put uploadResult first."
            return Report(message, complete=False)
        return Report(f"Queued at {self.server.url}.")
