"""Give pages' changes as users read them: for the command, the router, messages and web pages."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from marshal_crawl.changes.detect import difference_between
from marshal_crawl.errors import NotStored
from marshal_crawl.model.tables import Row
from marshal_crawl.model.times import local_iso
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
    """Return the wanted changes: with no run, time or cursor, those of the latest harvest."""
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
    """Return a change as its line of `changes`."""
    is_template = change.kind == Kind.TEMPLATE
    row: Row = {
        "change": change.kind,
        "Url": None if is_template else change.url,
        "Title": change.title,
        "StatusCode": change.status,
        "Account": change.account,
        "run": change.run_id,
        "time": local_iso(change.found_at),
        "cursor": cursor_at(db, change.cursor),
    }
    if is_template:
        row |= {"pages": change.pages, "example": change.url}
    return row | _details(db, change) if is_template or change.kind == Kind.CHANGED else row


def _details(db: Database, change: PageChange) -> Row:
    from marshal_crawl.changes.edits import changed_words, unified_diff

    both = versions(db, [each for each in (change.old_visit, change.new_visit) if each])
    if change.old_visit not in both or change.new_visit not in both:  # pruned
        return dict.fromkeys(("old", "diff", "words", "links_added", "links_removed"))
    old, new = both[change.old_visit], both[change.new_visit]
    found = difference_between(db, runs.get_run(db, change.run_id), old, new)
    listed, is_template = set(orjson.loads(change.blocks or "[]")), change.kind == Kind.TEMPLATE
    edits = [edit for block, edit in found.edits if block.is_among(listed) == is_template]
    links = [link[1:] for link in found.links if link[0].is_among(listed) == is_template]
    is_text = found.old.text is not None and found.new.text is not None
    diff = unified_diff(*found.lines, edits) if is_text else None
    if is_template and found.title and found.title.is_among(listed):
        diff = f"@@ -0 +0 @@ Title\n-{old.title or ''}\n+{new.title or ''}\n{diff or ''}".rstrip()
    return {
        "old": None if is_template else {"Title": old.title, "StatusCode": old.status},
        "diff": diff,
        "words": None if diff is None else changed_words(diff),
        "links_added": [url for url, came in links if came],
        "links_removed": [url for url, came in links if not came],
    }
