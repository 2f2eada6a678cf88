"""Watch that bad spells hold rounds, and that nothing of a held round comes into force."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.soaking.site import NEWS_PAGES, FaultySite
from marshal_crawl.store.pages.holds import HELD_RUNS

_STATE = f"""SELECT
    (SELECT count(*) FROM page WHERE StatusCode = 200),
    (SELECT count(*) FROM page WHERE StatusCode = 403),
    (SELECT count(*) FROM theme_watch WHERE has_baseline),
    (SELECT count(*) FROM ({HELD_RUNS})),
    (SELECT count(*) FROM theme_watch WHERE hold_reason IS NOT NULL)"""
# A round that meets only the edge of a spell loses too few pages to be held.
_MOST_REFUSED = int(0.3 * NEWS_PAGES)


class HoldWatch:
    def __init__(self, store: Path, site: FaultySite) -> None:
        self._store, self._site = store, site
        self._held = {"site": False, "theme": False}
        self._most_refused = 0
        self.holds: Counter[str] = Counter()

    def look(self) -> None:
        # The service may not have made its store yet.
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(f"{self._store.as_uri()}?mode=ro", uri=True)) as db,
        ):
            [(good, refused, themes, *held)] = db.execute(_STATE)
            # A first round has nothing to protect, so it is never held.
            if good == NEWS_PAGES and themes == 2:
                self._site.begin_spells()
            self._most_refused = max(self._most_refused, refused)
            for kind, count in zip(self._held, held, strict=True):
                self.holds[kind] += bool(count) and not self._held[kind]
                self._held[kind] = bool(count)

    def faults(self) -> Iterator[str]:
        """Say what is wrong, once the site has settled and the service has caught up."""
        self.look()
        for kind, is_held in self._held.items():
            if not self.holds[kind]:
                yield f"No round of the {kind} was held."
            if is_held:
                yield f"The {kind} is still held after good rounds."
        if self._most_refused > _MOST_REFUSED:
            yield f"{self._most_refused} refused pages of {NEWS_PAGES} came into force."
