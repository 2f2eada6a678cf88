"""Download what file fields point to."""

from collections.abc import Callable, Iterable

from marshal_crawl.crawl.fetcher import Fetcher
from marshal_crawl.model.fetch_result import FetchResult, Problem
from marshal_crawl.model.filenames import suggested_name
from marshal_crawl.model.tables import Row
from marshal_crawl.model.themes.records import Attachment
from marshal_crawl.model.themes.theme import Field
from marshal_crawl.model.urls import WEB_SCHEMES
from marshal_crawl.themes.extracted_page import PageFailed, refuse_unsafe, require_success

# Hears of each download, with the reason if the file is not to be had.
Listener = Callable[[str, str | None], None]


async def attach_files(
    fetcher: Fetcher, fields: list[Field], records: Iterable[Row], listener: Listener
) -> list[FetchResult]:
    """Put each file in place of its URL. Trouble that may pass fails the whole page."""
    answers: list[FetchResult] = []
    files: dict[str, Attachment | None] = {}
    for record in records:
        for field in fields:
            urls = record[field.name] if field.many else filter(None, [record[field.name]])
            found: list[Attachment] = []
            for url in urls:
                if url not in files:
                    files[url] = None
                    if answer := await _download(fetcher, url, listener):
                        answers.append(answer)
                        body = require_success(answer)
                        files[url] = Attachment(url, suggested_name(answer), body)
                found += filter(None, [files[url]])
            record[field.name] = found if field.many else next(iter(found), None)
    return answers


async def _download(fetcher: Fetcher, url: str, listener: Listener) -> FetchResult | None:
    try:
        if url.startswith(WEB_SCHEMES):
            refuse_unsafe(fetcher.session, url)
        answer = await fetcher.file(url.partition("#")[0])
        require_success(answer)
    except PageFailed as error:
        if error.may_pass and answer.problem is not Problem.REFUSED:
            raise PageFailed(f"The file {url} failed: {error}", answer) from None
        listener(url, str(error))
        return None
    listener(url, None)
    return answer
