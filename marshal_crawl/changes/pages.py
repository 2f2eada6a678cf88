"""Pages' changes as users read them: for the command, the router, messages and the index."""

from collections.abc import Iterator
from dataclasses import replace

from marshal_crawl.changes.compare import ReadableVersion, text_diff
from marshal_crawl.errors import NotStored
from marshal_crawl.model.tables import Row
from marshal_crawl.model.times import local_iso
from marshal_crawl.model.urls import without_tokens
from marshal_crawl.store.db.counters import cursor_at, place_of
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import runs
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.changes import (
    ChangeFilter,
    Kind,
    PageChange,
    end_of_log,
    newest_run_id,
    read_changes,
)
from marshal_crawl.store.pages.expiry import require_kept


def changes_of_site(db: Database, wanted: ChangeFilter, after: int | None) -> Iterator[PageChange]:
    """Given no run, time or cursor, those of the latest run that was not a router query."""
    if wanted.run_id is not None:
        run = runs.get_run(db, wanted.run_id)
        if wanted.site != run.site:
            raise NotStored(f"Run {run.id} is of {run.site}, not of {wanted.site}.")
        require_kept(db, run.id, with_skipped=False)
    elif wanted.since is None and after is None:
        if (run_id := newest_run_id(db, wanted, with_queries=False)) is None:
            raise NotStored(f"{db.name} has no harvest of {wanted.site}.")
        wanted = replace(wanted, run_id=run_id)
    elif newest_run_id(db, wanted, with_queries=True) is None:
        raise NotStored(f"{db.name} has no run of {wanted.site}.")
    return read_changes(db, wanted, place_of(db, after or 0, end_of_log(db)))


def describe(db: Database, change: PageChange) -> Row:
    row: Row = {
        "change": change.kind,
        "Url": change.url,
        "Title": change.title,
        "StatusCode": change.status,
        "Account": change.account,
        "run": change.run_id,
        "time": local_iso(change.found_at),
        "cursor": cursor_at(db, change.cursor),
    }
    return row | _details(db, change) if change.kind == Kind.CHANGED else row


def _details(db: Database, change: PageChange) -> Row:
    both = versions(db, [each for each in (change.old_visit, change.new_visit) if each])
    if change.old_visit not in both or change.new_visit not in both:  # pruned
        return dict.fromkeys(("old", "diff", "links_added", "links_removed"))
    old, new = (
        ReadableVersion(db, both[change.old_visit]),
        ReadableVersion(db, both[change.new_visit]),
    )
    return {
        "old": {"Title": old.version.title, "StatusCode": old.version.status},
        "diff": None if old.text is None or new.text is None else text_diff(old.text, new.text),
        "links_added": _only_in(new.links, old.links),
        "links_removed": _only_in(old.links, new.links),
    }


def _only_in(links: list[str], others: list[str]) -> list[str]:
    known = set(map(without_tokens, others))
    return [link for link in links if without_tokens(link) not in known]
