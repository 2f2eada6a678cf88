"""Asking only for what has changed since the store last saw it."""

from marshal_crawl.download.session import Session
from marshal_crawl.errors import NotStored
from marshal_crawl.model.answer import Answer, Outline
from marshal_crawl.model.body import Body
from marshal_crawl.model.limits import KB
from marshal_crawl.model.times import parse_http_date
from marshal_crawl.store.baselines import has_history, stored_answer
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.database import Database
from marshal_crawl.store.runs import Run
from marshal_crawl.store.visits import read_links


class Revalidator:
    def __init__(self, db: Database, run: Run, session: Session) -> None:
        self._db = db
        self._run = run
        self._session = session
        self._is_on = not session.options.fresh and has_history(db, run.variant)

    async def request(self, url: str) -> Answer:
        """After a 304, the stored answer with the new times."""
        run, session = self._run, self._session
        stored = self._is_on and stored_answer(self._db, run.variant, run.account or "", url)
        if not stored or stored.digest is None or not (conditions := _conditions(stored.answer)):
            return await session.request(url)
        answer = await session.request(url, conditions)
        if answer.status != 304:
            return answer
        try:
            data = read_body(self._db, stored.digest)
            # A rendered page's links were not those of its body.
            links = [] if session.options.javascript else read_links(self._db, stored.links)
        except NotStored:  # pruned while we asked
            return await session.request(url)
        if len(data) > session.options.max_page_size * KB:
            return await session.request(url)
        same = stored.answer
        same.body, same.load_time, same.fetched_at = Body(data), answer.load_time, answer.fetched_at
        same.stored_as, same.sign_ins = stored.response_id, answer.sign_ins
        same.outline = Outline(stored.title, links) if links else None
        return same


def _conditions(stored: Answer) -> dict[str, str]:
    """A Last-Modified that was not yet past would vouch for later edits too."""
    if stored.header("etag") is None:
        modified = parse_http_date(stored.header("last-modified") or "")
        sent = parse_http_date(stored.header("date") or "")
        if modified and sent and modified >= sent:
            return {}
    return stored.conditions
