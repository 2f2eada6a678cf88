"""Make a run's final visits the latest state."""

from collections.abc import Sequence
from functools import cache

from marshal_crawl.model.job import Job
from marshal_crawl.model.site import site_name
from marshal_crawl.model.tables import Table
from marshal_crawl.store.db.database import Database, placeholders
from marshal_crawl.store.packing import note_displaced_pages
from marshal_crawl.store.pages.columns import latest_visit_column
from marshal_crawl.store.pages.visits import Visit

_IS_BETTER = "(excluded.good, excluded.serial) >= (latest.good, latest.serial)"


def publish(db: Database, job: Job, visits: Sequence[Visit]) -> None:
    """Show the visits in each table that the job has, unless it shows better ones already."""
    account = job.account or ""
    note_displaced_pages(db, account, [visit.id for visit in visits])
    db.execute_last(
        _upsert(job.element_tables, job.follows_links),
        [
            (
                visit.key,
                account,
                site_name(visit.url),
                visit.good,
                visit.serial,
                visit.response_id,
                visit.status,
                visit.id if visit.has_screenshot else None,
                visit.id if visit.has_pdf else None,
                *[visit.id] * (2 + len(job.element_tables)),
            )
            for visit in visits
        ],
    )


@cache
def _upsert(tables: tuple[Table, ...], follows_links: bool) -> str:
    shown = ["page_visit", "place_visit", *map(latest_visit_column, tables)]
    answer = ["good", "serial", "response_id", "status"]
    visits = ["screenshot_visit", "pdf_visit", *shown]
    updates = [
        f"{column} = CASE WHEN {_IS_BETTER} THEN excluded.{column} ELSE latest.{column} END"
        for column in answer
    ]
    updates += [
        f"""{column} = CASE WHEN {_IS_BETTER} OR latest.{column} IS NULL
            THEN coalesce(excluded.{column}, latest.{column}) ELSE latest.{column} END"""
        for column in visits
        if follows_links or column != "place_visit"
    ]
    columns = ["url_id", "account", "site", *answer, *visits]
    return f"""INSERT INTO latest ({", ".join(columns)}) VALUES ({placeholders(len(columns))})
        ON CONFLICT (url_id, account) DO UPDATE SET {", ".join(updates)}"""
