"""Asking only for the pages and attachments that have changed since a theme last read them."""

from dataclasses import replace

from marshal_crawl.download.session import Session
from marshal_crawl.errors import NotStored
from marshal_crawl.model.accounts import account_of, fingerprint
from marshal_crawl.model.answer import Answer
from marshal_crawl.model.body import Body
from marshal_crawl.model.limits import KB
from marshal_crawl.model.theme import Theme
from marshal_crawl.model.urls import key_of
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.theme_answers import stored_headers


def keys_for(theme: Theme, answers: list[Answer]) -> list[tuple[int, Answer]]:
    """Those worth keeping. A validator made in the second of the last edit may miss the next."""
    return [
        (_key(theme, answer.url), answer)
        for answer in answers
        if answer.status == 200 and answer.stored_as is None and answer.conditions
        if (answer.header("last-modified") or "") != answer.header("date")
    ]


def _key(theme: Theme, url: str) -> int:
    options = theme.options
    variant = (account_of(options), fingerprint(tuple(options.headers)) if options.headers else "")
    return key_of(f"{theme.name} {variant} {options.user_agent} {url}")


class Revalidator:
    def __init__(self, db: Database, theme: Theme) -> None:
        self._db = db
        self._theme = theme

    async def request(self, session: Session, url: str) -> Answer:
        """After a 304, the stored answer. It is extracted again, since the theme may differ."""
        key = _key(self._theme, url)
        stored = not self._theme.options.fresh and stored_headers(self._db, key)
        if not stored:
            return await session.request(url)
        headers, digest = stored
        answer = await session.request(url, Answer(url, headers=headers).conditions)
        if answer.status != 304:
            return answer
        try:
            data = read_body(self._db, digest)
        except NotStored:  # replaced and pruned while we asked
            return await session.request(url)
        if len(data) > session.options.max_page_size * KB:
            return await session.request(url)
        return replace(
            answer, status=200, reason="OK", headers=headers, body=Body(data), stored_as=key
        )
