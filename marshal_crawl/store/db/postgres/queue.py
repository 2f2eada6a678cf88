"""Look after Procrastinate's tables, which the first worker adds to the store's schema."""

from marshal_crawl.store.db.database import Database
from marshal_crawl.store.db.postgres.database import Postgres

_ABANDONED = "FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL"


def install_queue(db: Database, schema: str) -> None:
    assert isinstance(db, Postgres)
    with db.transaction():
        if not db.scalar("SELECT to_regclass('procrastinate_jobs') IS NOT NULL"):
            db.run_script(schema)


def drop_abandoned_jobs(db: Database) -> None:
    """Drop the jobs of killed workers. The store has long given their work to others."""
    if db.query(f"SELECT 1 {_ABANDONED} LIMIT 1"):
        db.write_soon(lambda: db.execute(f"DELETE {_ABANDONED}"))
