"""Release a theme's held round."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from marshal_crawl.errors import RunFailed
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.themes import holds, release, staging, themes
from marshal_crawl.store.themes.staging import Stage


@contextmanager
def undisturbed(db: Database, theme: str) -> Iterator[None]:
    lock = themes.theme_lock(db, theme)
    if not lock.try_acquire():
        raise RunFailed(f"{theme} is being crawled. Try again when that has ended.")
    try:
        yield
    finally:
        lock.release()


def accept(db: Database, theme: str, seen: str | None = None) -> Counter[str] | None:
    """Release the held round, and count its `new`, `changed` and `gone` records. None if none is.

    `seen` is the theme's `last_crawl_mark` from when the user looked at the round.
    """
    themes.stored_theme(db, theme)
    with undisturbed(db, theme):
        standing = holds.standing_of(db, theme)
        if not standing.hold_reason and not release.is_under_way(db, theme):
            return None
        if standing.hold_reason and seen not in (None, themes.last_crawl_mark(db, theme)):
            raise RunFailed(
                f"A later round of {theme} has replaced the one that you saw, so nothing is "
                "accepted. Look at the held round again."
            )
        with db.transaction():
            holds.open_round(db, theme)
            release_id = themes.log_crawl(db, theme)
            if standing.hold_reason:
                # A killed round has taken the place of some of the held one.
                staging.set_aside(db, theme)
                release.end_accepted_clues(db, theme)
                staging.move(db, theme, Stage.SET_ASIDE, Stage.RELEASED)
                holds.clear_hold(db, theme, [*standing.waived, *standing.emptied])
        counts = sum(release.release(db, theme, release_id), Counter[str]())
        with db.transaction():
            holds.close_round(db, theme)
        return counts
