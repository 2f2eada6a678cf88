"""Downloading what file fields point to."""

from collections.abc import Callable, Iterable

from marshal_crawl.download.session import Session
from marshal_crawl.model.answer import Problem
from marshal_crawl.model.filenames import suggested_name
from marshal_crawl.model.records import Attachment
from marshal_crawl.model.tables import Row
from marshal_crawl.model.theme import Field
from marshal_crawl.model.urls import WEB_SCHEMES
from marshal_crawl.themes.shown import PageFailed, refuse_unsafe, require_success

# Hears of each download, with the reason if the file is not to be had.
Listener = Callable[[str, str | None], None]


async def attach_files(
    session: Session, fields: list[Field], records: Iterable[Row], listener: Listener
) -> None:
    """Puts each file in place of its URL. Trouble that may pass fails the whole page."""
    files: dict[str, Attachment | None] = {}
    for record in records:
        for field in fields:
            urls = record[field.name] if field.many else filter(None, [record[field.name]])
            found: list[Attachment] = []
            for url in urls:
                if url not in files:
                    files[url] = await _download(session, url, listener)
                found += filter(None, [files[url]])
            record[field.name] = found if field.many else next(iter(found), None)


async def _download(session: Session, url: str, listener: Listener) -> Attachment | None:
    try:
        if url.startswith(WEB_SCHEMES):
            refuse_unsafe(session, url)
        answer = await session.get(url.partition("#")[0])
        body = require_success(answer)
    except PageFailed as error:
        if error.may_pass and answer.problem is not Problem.REFUSED:
            raise PageFailed(f"The file {url} failed: {error}", answer) from None
        listener(url, str(error))
        return None
    listener(url, None)
    return Attachment(url, suggested_name(answer), body)
