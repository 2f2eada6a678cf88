"""Remember the passwords that sites have refused."""

from marshal_crawl.model.accounts import RefusalKey, Refusals
from marshal_crawl.store.db.database import Database


class StoredRefusals(Refusals):
    def __init__(self, db: Database) -> None:
        self._db = db

    def has(self, key: RefusalKey) -> bool:
        sql = "SELECT 1 FROM refusal WHERE site = ? AND username = ? AND hint = ?"
        return self._db.scalar(sql, key) is not None

    def add(self, key: RefusalKey) -> None:
        sql = "INSERT INTO refusal (site, username, hint) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.write_soon(lambda: self._db.execute(sql, key))


def forget_refusals(db: Database, site: str | None) -> int:
    return db.execute("DELETE FROM refusal WHERE site = coalesce(?, site)", (site,))
