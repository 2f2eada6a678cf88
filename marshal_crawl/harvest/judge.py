"""Gather what a run shows beside what is in force, for crawl/judgement.py to decide on."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, takewhile

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.changes.gone import branches
from marshal_crawl.crawl.judgement import Evidence, Lapse, reason_to_hold
from marshal_crawl.crawl.notices import NoticeFinder
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.page import Skip
from marshal_crawl.model.themes.holds import HoldRules
from marshal_crawl.store.bodies import read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages import holds
from marshal_crawl.store.pages.baselines import baselines, versions
from marshal_crawl.store.pages.holds import HeldPage
from marshal_crawl.store.pages.reached import Absent
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visit, Visits, visits_by_id
from marshal_crawl.store.urls import UrlId

_UNWANTED = (Skip.STORE_RULES, Skip.NO_DOCUMENT, Skip.LINKS_ONLY, Skip.UNREADABLE_PDF)
_MOST_TITLES = 5000
_A_NOTICE = "It shows the same notice as other pages"


class LastGood:
    """Finds the last good visit of a page that a run meets again."""

    def __init__(self, db: Database, run: Run) -> None:
        self._db = db
        self._run = run

    def of_harvest(self, keys: Sequence[UrlId]) -> dict[UrlId, Visit]:
        """Return them as this harvest's last output had them, or left them out."""
        if self._previous is None or not keys:
            return {}
        found = self._previous.by_keys(keys)
        stand_ins = visits_by_id(self._db, [v.stand_in for v in found if v.stand_in])
        return {v.key: v for v in [*found, *stand_ins] if v.good}

    def in_force(self, keys: Sequence[UrlId]) -> dict[UrlId, Visit]:
        """Return them as changes are measured, or else as the views show them."""
        db, run = self._db, self._run
        if run.description.get("recipe"):
            return self.of_harvest(keys)
        known = baselines(db, run.variant, keys)
        others = holds.shown_visits(db, run, [key for key in keys if key not in known])
        ids = [*(each.visit_id for each in known.values() if each.present), *others.values()]
        return {visit.key: visit for visit in visits_by_id(db, ids)}

    def stand_in_for(self, visit: Visit) -> Visit | None:
        """Return the visit whose row and links a page keeps when it fails."""
        key = visit.key
        good = self.of_harvest([key]).get(key) or self.in_force([key]).get(key)
        is_usable = good and good.good and good.id != visit.id and good.status not in GONE_STATUSES
        return good if is_usable else None

    def sitemap_pages(self, other_than: Collection[str]) -> dict[str, list[str]]:
        """Return the pages that the harvest's last output had from further sitemaps."""
        found: dict[str, list[str]] = {}
        visits = chain.from_iterable(self._previous.labelled() if self._previous else ())
        start = next(visits, None)
        for visit in takewhile(lambda each: each.depth == 2, visits):
            parent = visit.parent_url or ""
            is_listed = start and parent != start.url and parent not in other_than
            if is_listed and visit.status not in GONE_STATUSES:
                found.setdefault(parent, []).append(visit.url)
        return found

    @cached_property
    def _previous(self) -> Visits | None:
        run_id = holds.last_published(self._db, self._run)
        return None if run_id is None else Visits(self._db, run_id)


class HarvestJudge:
    """Reads a run in batches, and remembers only the pages at fault."""

    def __init__(self, db: Database, run: Run) -> None:
        self._db = db
        self._run = run
        self._last_good = LastGood(db, run)
        self._evidence = Evidence()
        self._finder = NoticeFinder()
        # By its unchanged title, a changed page that is the only one to have that so far.
        self._sole_owners: dict[str, list[tuple[Visit, Visit]]] = {}
        self._lapses: dict[str, Lapse] = {}
        self.faults: list[HeldPage] = []

    def read(self, batches: Iterable[Sequence[Visit]]) -> Iterator[None]:
        """Compare the run's visits with those in force. Yields after each batch."""
        for visits in batches:
            for old, new in self._known(visits):
                self._evidence.known_pages += 1
                if lapse := _lapse_of(new):
                    self._note(lapse, _cause_of(new, lapse), old, new)
                else:
                    for before, after in self._suspects(old, new):
                        self._finder.add(after.id, self._text(before), self._text(after))
            yield
        for old, new in self._known(visits_by_id(self._db, self._finder.notice_pages())):
            self._note(Lapse.NOTICE, _A_NOTICE, old, new)

    def add_notices(self, notices: dict[str, list[Absent]], start_url: str) -> None:
        """Count the pages that showed a notice in place of their links, found by asking again."""
        self._evidence.is_start_page_a_notice = start_url in notices
        visits = Visits(self._db, self._run.id)
        hubs = [visits.by_url(url) for url in notices if url not in self._lapses]
        for old, new in self._known(hubs):
            self._note(Lapse.NOTICE, "It shows a notice in place of its links", old, new)
        self._lapses |= dict.fromkeys(notices, Lapse.NOTICE)

    def add_absent(self, absent: Sequence[Absent], going: Iterable[Absent]) -> None:
        """Count the pages that the walk missed. One below a page at fault shares its fault."""
        evidence, goes = self._evidence, {page.key for page in going}
        evidence.listed_before = evidence.listed_now = evidence.known_pages
        unlinked = []
        for parent, below in branches(absent).items():
            lapse = self._lapses.get(parent)
            for page in (each for each in below if each.present):
                held = HeldPage(page.url, "No page links to it", page.visit_id, None, True)
                if lapse:
                    evidence.known_pages += 1
                    evidence.lapses[lapse] += 1
                    evidence.overwritten += 1
                    cause = f"It lies below {parent}"
                    self.faults.append(held._replace(cause=cause, goes=page.key in goes))
                elif page.key in goes:
                    evidence.listed_before += 1
                    unlinked.append(held)
        self.faults += unlinked

    def reason_to_hold(self) -> str | None:
        if not self.faults:
            return None
        is_wary = bool(holds.held_runs(self._db, self._run.site))
        found = reason_to_hold(self._evidence, HoldRules(), is_wary=is_wary)
        first = self.faults[0]
        return found and f"{found.reason}. The first is {first.url}: {first.cause}"

    def _known(self, visits: Sequence[Visit]) -> Iterator[tuple[Visit, Visit]]:
        """Yield the old and new visit of each page that was a good row, and has an answer now."""
        answered = [v for v in visits if v.good or v.skip == Skip.ROBOTS]
        earlier = self._last_good.in_force([v.key for v in answered if not v.skip])
        # What is left out displaces nothing, so only this harvest's output can lose it.
        earlier |= self._last_good.of_harvest([v.key for v in answered if v.skip])
        for new in answered:
            old = earlier.get(new.key)
            if old and old.is_success and not old.skip:
                yield old, new

    def _note(self, lapse: Lapse, cause: str, old: Visit, new: Visit) -> None:
        self._evidence.lapses[lapse] += 1
        # A page that is deleted on purpose is unlinked too, so a 404 that is met counts.
        self._evidence.overwritten += lapse is not Lapse.MISFIT
        self._lapses[new.url] = lapse
        self.faults.append(HeldPage(new.url, cause, old.id, new.id, lapse is Lapse.NOT_FOUND))

    def _suspects(self, old: Visit, new: Visit) -> list[tuple[Visit, Visit]]:
        """Return the pages to parse: none that is unchanged, or has kept a title of its own."""
        # Pages that all lead to one notice are copies of it.
        is_left_out = new.skip not in (None, Skip.COPY)
        if is_left_out or (old.md5 == new.md5 and not self._run.description.get("javascript")):
            return []
        if old.title != new.title or not new.title:
            return [(old, new)]
        if (waiting := self._sole_owners.get(new.title)) is not None:
            self._sole_owners[new.title] = []
            return [*waiting, (old, new)]
        if len(self._sole_owners) == _MOST_TITLES:
            self._sole_owners.clear()
        self._sole_owners[new.title] = [(old, new)]
        return []

    def _text(self, visit: Visit) -> str:
        if visit.documents:
            documents = read_body(self._db, visit.documents).decode()
            return documents.replace(visit.url, "").replace('"', " ").replace("\\n", " ")
        version = versions(self._db, [visit.id])[visit.id]
        # No notice is a PDF, whose text would be slow to read.
        text = None if version.text is None else ReadableVersion(self._db, version).text
        return f"{visit.title or ''}\n{visit.md5 if text is None else text}"


def _lapse_of(visit: Visit) -> Lapse | None:
    if not visit.is_success:
        return Lapse.NOT_FOUND if visit.status in GONE_STATUSES else Lapse.REFUSED
    return Lapse.MISFIT if visit.skip in _UNWANTED else None


def _cause_of(visit: Visit, lapse: Lapse) -> str:
    if lapse is Lapse.MISFIT:
        return f"It is now left out, as {visit.skip}"
    return "robots.txt disallows it" if visit.skip == Skip.ROBOTS else visit.cause


def may_publish_alone(db: Database, run: Run, visit: Visit) -> bool:
    """Tell whether a query for one page, which is too little to judge, may change the views."""
    old = LastGood(db, run).in_force([visit.key]).get(visit.key)
    if old is None or not old.is_success or old.md5 == visit.md5:
        return True
    return _lapse_of(visit) is not Lapse.REFUSED and not holds.held_runs(db, run.site)


def refetch_lapsed(db: Database, run: Run) -> None:
    """Have a resumed run ask again for what looks like a bad day, which may be over."""
    if run.is_recrawl:
        judge = HarvestJudge(db, run)
        for _ in judge.read(Visits(db, run.id).fetched()):
            pass
        holds.fetch_again(db, [page.new_visit for page in judge.faults if page.new_visit])
