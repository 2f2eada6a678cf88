"""Count what a store holds, in numbers."""

from typing import NamedTuple

from marshal_crawl.model.tables import TABLES
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.columns import latest_visit_column


class SiteSummary(NamedTuple):
    name: str
    pages: int
    tables: list[str]


class ThemeSummary(NamedTuple):
    name: str
    is_uploaded: bool
    is_private: bool
    records: int


def site_summaries(db: Database, *, public_only: bool) -> list[SiteSummary]:
    counts = ", ".join(f"count({latest_visit_column(table)})" for table in TABLES)
    where = "WHERE account = ''" if public_only else ""
    rows = db.query(f"SELECT site, {counts} FROM latest {where} GROUP BY site ORDER BY site")
    return [
        SiteSummary(site, pages[0], [t.name for t, n in zip(TABLES, pages, strict=True) if n])
        for site, *pages in rows
    ]


def harvested_sites(db: Database, *, public_only: bool) -> list[str]:
    condition = "AND account IS NULL" if public_only else ""
    sql = f"SELECT DISTINCT site FROM run WHERE is_query = 0 {condition} ORDER BY site"
    return [site for (site,) in db.query(sql)]


def theme_summaries(db: Database, *, public_only: bool) -> list[ThemeSummary]:
    sql = """SELECT t.name, {0}, t.is_private,
        (SELECT count(*) FROM {2} r WHERE r.theme = t.name AND r.gone = 0) FROM {1} t"""
    crawled = sql.format(0, "theme", "current_record")
    uploaded = sql.format(1, "uploaded_theme", "uploaded_record")
    return [
        ThemeSummary(name, bool(is_uploaded), bool(is_private), records)
        for name, is_uploaded, is_private, records in db.query(
            f"{crawled} UNION ALL {uploaded} ORDER BY 1, 2"
        )
        if not (public_only and is_private)
    ]


def has_theme(db: Database, name: str, *, is_uploaded: bool, public_only: bool) -> bool:
    table = "uploaded_theme" if is_uploaded else "theme"
    is_private = db.scalar(f"SELECT is_private FROM {table} WHERE name = ?", (name,))
    return is_private is not None and not (public_only and is_private)


def is_empty(db: Database) -> bool:
    """Tell whether the store has no page and no record."""
    tables = ("latest", "current_record", "uploaded_record")
    return all(db.scalar(f"SELECT 1 FROM {table} LIMIT 1") is None for table in tables)


def holds_private(db: Database) -> bool:
    """Tell whether anything was ever fetched into this store with credentials."""
    sql = """SELECT 1 FROM run WHERE account IS NOT NULL
        UNION ALL SELECT 1 FROM theme WHERE is_private = 1 LIMIT 1"""
    return db.scalar(sql) is not None
