"""Find the pages whose absence from a walk shows them to be gone, and log that."""

from collections import defaultdict
from collections.abc import Sequence

from marshal_crawl.store.db.counters import next_serial
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import reached
from marshal_crawl.store.pages.baselines import Baseline, baselines, save_baselines
from marshal_crawl.store.pages.changes import Found, Kind, log_changes
from marshal_crawl.store.pages.reached import Absent
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.urls import UrlId


def missed_pages(db: Database, run: Run, absent: Sequence[Absent]) -> list[Absent]:
    """Return those of the absent pages that the walk would have had to meet."""
    if not absent:
        return []
    children = defaultdict[UrlId, list[UrlId]](list)
    for page in absent:
        if page.parent_key:
            children[page.parent_key].append(page.key)
    # What lay below a page that is now forbidden or too deep may well be there still.
    hidden = reached.unread(db, run, list(children))
    for key in hidden:
        hidden += children.pop(key, [])
    unproven, began = set(hidden), reached.first_serial(db, run)
    # So may one that another run has seen in the meantime.
    return [page for page in absent if page.key not in unproven and page.serial < began]


def branches(pages: Sequence[Absent]) -> dict[str, list[Absent]]:
    """Group the pages by their nearest ancestor that is not among them, each after its parent."""
    children = defaultdict[str, list[Absent]](list)
    for page in pages:
        children[page.parent_url or ""].append(page)
    keys = {page.key for page in pages}
    by_key = {below[0].parent_key: below for below in children.values()}
    found = {url: below for url, below in children.items() if below[0].parent_key not in keys}
    for below in found.values():
        for page in below:
            below += by_key.pop(page.key, [])
    return found


def declare_gone(db: Database, run: Run, pages: Sequence[Absent]) -> None:
    with db.transaction():
        now = baselines(db, run.variant, [page.key for page in pages])
        pages = [
            page for page in pages if page.key not in now or now[page.key].serial == page.serial
        ]
        gone = [page for page in pages if page.present]
        kinds = [Kind.VARIANT if page.is_variant else Kind.GONE for page in gone]
        found = [
            Found(kind, page.url, page.title, None, page.visit_id, None)
            for kind, page in zip(kinds, gone, strict=True)
        ]
        log_changes(db, run, found)
        serial = next_serial(db)
        save_baselines(
            db, run.variant, (Baseline(p.key, p.visit_id, serial, 0, None) for p in gone)
        )
        reached.forget(db, run, pages)
