"""Compare all pages of a recrawl before any is logged, to tell their edits from the template's."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from marshal_crawl.changes.compare import ReadableVersion, wording
from marshal_crawl.changes.detect import Verdict, difference_of, to_compare
from marshal_crawl.changes.difference import BEHIND_LABEL, Block, Difference, KnownStretches, Slot
from marshal_crawl.changes.echoes import Echoes, OwnChange
from marshal_crawl.changes.template import FEWEST_PAGES, Frame, is_common, is_site_wide
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.model.fetch_result import GONE_STATUSES
from marshal_crawl.model.job import Job
from marshal_crawl.model.queries import is_about
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import Baseline, has_validator, versions
from marshal_crawl.store.pages.changes import Found, Kind, reported_templates
from marshal_crawl.store.pages.runs import Run
from marshal_crawl.store.pages.visits import Visit, Visits, visits_by_id

# Returns the source of a page, fetched once more.
Refetch = Callable[[str], Awaitable[bytes | None]]
# A template shows on the first pages. Past so many blocks, a new one is its page's own.
_MOST_BLOCKS = 200_000
_PAGES_WORTH_A_REFETCH = 3
_MOST_REFETCHES = 3
_PAGES_REMEMBERED, _PAGES_ASKED = 2000, 20


class _Page(NamedTuple):
    visit_id: int
    baseline: Baseline
    is_own: bool
    blocks: tuple[Block, ...]
    # Blocks that are settled already, such as a template's of a round that this page missed.
    omitted: tuple[int, ...]


class Survey:
    """Call `read`, then `find_volatile` if the site may be asked, then `settle`."""

    def __init__(self, db: Database, job: Job, run: Run) -> None:
        # For each visit that differs from its baseline.
        self.verdicts: dict[int, Verdict] = {}
        # The visits to report, in order: edited or gone, new, and the lists that echo those.
        self.edited: list[int] = []
        self.new: list[int] = []
        self.echoes: list[int] = []
        self.templates: list[Found] = []
        self._db = db
        self._job = job
        self._run = run
        self._html_pages = 0
        self._some_pages: list[int] = []
        self._pages: list[_Page] = []
        self._blocks: dict[Block, Block] = {}
        self._variants: set[int] = set()
        # The URLs of a few visits that were redirected before, and now are to another page.
        self._led_elsewhere: dict[int, str] = {}
        self._links_within: set[int] = set()
        self._volatile = defaultdict[int, set[int]](set)
        self._stretches = KnownStretches()
        self._reported = reported_templates(db, run)
        self._reread = lru_cache(maxsize=8)(self._read_again)

    def read(self) -> Iterator[None]:
        """Compare the visits with their baselines. Yields where others may have a turn."""
        for batch in Visits(self._db, self._run.id).labelled():
            visits = [visit for visit in batch if not visit.skip]
            compared = []
            for visit, old in to_compare(self._db, self._job, self._run, visits):
                self._variants.update([visit.id] * visit.is_variant)
                was_there, is_there = old and old.present, visit.status not in GONE_STATUSES
                if old and was_there and is_there:
                    self._html_pages += visit.title is not None or visit.links is not None
                    if visit.title and len(self._some_pages) < _PAGES_REMEMBERED:
                        self._some_pages.append(visit.id)
                    if old.response_id != visit.response_id or self._job.options.javascript:
                        compared.append((visit, old))
                elif was_there:
                    self.edited.append(visit.id)
                elif is_there:
                    self.new.append(visit.id)
            known = versions(self._db, [n for v, old in compared for n in (v.id, old.visit_id)])
            for visit, old in compared:
                self._add(visit, old, difference_of(self._db, self._run, old, visit.id, known))
                yield
            yield

    def _add(self, visit: Visit, old: Baseline, difference: Difference) -> None:
        if difference.has_new_status:
            # An error page is another page, and says nothing about the template.
            self._html_pages -= visit.title is not None or visit.links is not None
            self._pages.append(_Page(visit.id, old, True, (), ()))
            return
        addresses = {visit.url, difference.old.version.url, difference.new.version.url}
        if len(addresses) == 3 and len(self._led_elsewhere) < _MOST_REFETCHES:
            self._led_elsewhere[visit.id] = visit.url
        found = [*self._stretches.blocks_of(difference), *filter(None, [difference.title])]
        for block, url, _ in difference.links:
            found.append(block)
            is_within = block not in self._blocks and self._job.site.includes(url)
            if is_within and not is_about(url, visit.url):
                self._links_within.add(block.key)
        missed = [keys for at, keys in self._reported if at > difference.old.version.fetched_at]
        reported = tuple(b.key for b in found if any(b.key in keys for keys in missed))
        blocks = tuple({self._kept(block) for block in found if block.key not in reported})
        if (is_own := difference.is_own) or blocks:
            self._pages.append(_Page(visit.id, old, is_own, blocks, reported))
        else:
            self.verdicts[visit.id] = Verdict(old.visit_id, False)

    def _kept(self, block: Block) -> Block:
        """Return the one copy of the block that all its pages share."""
        if len(self._blocks) >= _MOST_BLOCKS and block not in self._blocks:
            block = Block(0, block.slot)
            return self._blocks.get(block, Block(0))
        if block.slot:
            self._blocks.setdefault(Block(0, block.slot), Block(0, block.slot))
        return self._blocks.setdefault(block, block)

    async def find_volatile(self, refetch: Refetch) -> None:
        """Fetch a few pages again with a changed value: what differs at once is no edit."""
        if self._job.options.javascript:
            return
        await self._drop_random_redirects(refetch)
        pages_of = self._pages_by_slot()
        tried: set[int] = set()
        asked = 0
        for line, pages in sorted(pages_of.items(), key=lambda item: -len(item[1])):
            if len(pages) < _PAGES_WORTH_A_REFETCH or asked == _MOST_REFETCHES:
                return
            # A page with a validator is most likely a file.
            is_everywhere = is_site_wide(len(pages), self._html_pages)
            if line in tried or (not is_everywhere and has_validator(self._db, pages[0].visit_id)):
                continue
            asked += 1
            tried.update(block.slot.line for block in pages[0].blocks if block.slot)
            difference = self._reread(pages[0])
            if (source := await refetch(difference.new.version.url)) is not None:
                for slot in difference.slots_that_vary(source):
                    self._volatile[slot.line] |= slot.places

    async def _drop_random_redirects(self, refetch: Refetch) -> None:
        """Take no note of a URL that leads somewhere else each time, such as "a random page"."""
        for page in [each for each in self._pages if each.visit_id in self._led_elsewhere]:
            source = await refetch(self._led_elsewhere[page.visit_id])
            if source is not None and wording(source) != wording(self._reread(page).new.source):
                self._pages.remove(page)
                self.verdicts[page.visit_id] = Verdict(page.baseline.visit_id, False)

    def _pages_by_slot(self) -> dict[int, list[_Page]]:
        pages_of = defaultdict[int, list[_Page]](list)
        for page in self._pages:
            for line in {block.slot.line for block in page.blocks if block.slot}:
                pages_of[line].append(page)
        return pages_of

    def settle(self) -> Iterator[None]:
        """Give the verdicts and the order of the report. Yields where others may have a turn."""
        pages_of = self._pages_by_slot()

        def is_volatile(slot: Slot) -> bool:
            varying, pages = self._volatile[slot.line], pages_of[slot.line]
            if slot.places <= varying or BEHIND_LABEL in varying:
                return True
            is_everywhere = is_site_wide(len(pages), self._html_pages)
            return slot.ticks and (is_everywhere or in_frame(slot.line))

        @cache
        def in_frame(line: int) -> bool:
            """Tell whether it is in the frame, where a coarse timing differs on only some pages."""
            if len(pages := pages_of[line]) < FEWEST_PAGES:
                return False
            difference = self._reread(pages[0])
            edits = (e for block, e in difference.edits if block.slot and block.slot.line == line)
            return any(Frame(difference.new).has_lines(edit.new) for edit in edits)

        noise = {block for block in self._blocks if block.slot and is_volatile(block.slot)}
        yield from self._drop_links_within(noise)
        counts = Counter(b.key for page in self._pages for b in page.blocks if b not in noise)
        candidates = {k: n for k, n in counts.items() if k and is_common(n, self._html_pages)}
        template: set[int] = set()
        for page in self._pages:
            if any(block.key in candidates for block in page.blocks):
                template.update(self._template_keys(page, candidates))
                yield
        own: dict[int, OwnChange] = {}
        for page in self._pages:
            blocks = [b for b in page.blocks if b not in noise and b.key not in template]
            verdict = Verdict(page.baseline.visit_id, False)
            if page.is_own or blocks:
                is_own = page.is_own or any(block.is_title for block in blocks)
                own[page.visit_id] = OwnChange(blocks, is_own)
                omitted = [b.slot.key for b in page.blocks if b.slot and b in noise]
                omitted += [b.key for b in page.blocks if b.key in template]
                verdict = Verdict(verdict.old_visit, True, (*omitted, *page.omitted))
            self.verdicts[page.visit_id] = verdict
        self.templates = list(self._template_changes(template))
        yield from self._put_in_order(own)

    def _drop_links_within(self, noise: set[Block]) -> Iterator[None]:
        """Leave out the links of a line that differs on every fetch, such as a trail of visits."""
        lines = {b for b in noise if b.slot and BEHIND_LABEL in self._volatile[b.slot.line]}
        for at, page in enumerate(self._pages if lines else ()):
            if not lines.isdisjoint(page.blocks) and any(each.is_link for each in page.blocks):
                links = self._reread(page).links_within(lines)
                self._pages[at] = page._replace(
                    blocks=tuple(block for block in page.blocks if block not in links),
                    omitted=(*page.omitted, *(link.key for link in links)),
                )
                yield

    def _template_keys(self, page: _Page, candidates: dict[int, int]) -> Iterator[int]:
        """Yield those of the page's candidates that are template. Each is judged on one page."""
        difference, total = self._reread(page), self._html_pages
        before, after = Frame(difference.old), Frame(difference.new)
        counts = {b.key: candidates.pop(b.key) for b in page.blocks if b.key in candidates}
        if (title := difference.title) and is_site_wide(counts.get(title.key, 0), total):
            yield title.key
        for block, edit in difference.edits:
            if (count := counts.get(block.key, 0)) and (
                before.holds_template(edit.old, count, total)
                and after.holds_template(edit.new, count, total)
                and (before.has_lines(edit.old) or not self._is_still_shown(block, edit.old))
            ):
                yield block.key
        for block, url, came in difference.links:
            if (after if came else before).holds_template_link(
                url, counts.get(block.key, 0), total
            ):
                yield block.key

    def _is_still_shown(self, block: Block, lines: Sequence[str]) -> bool:
        """Tell whether a page without this edit has its old lines, as a product still in stock."""
        edited = {page.visit_id for page in self._pages if block in page.blocks}
        others = [each for each in self._some_pages if each not in edited][:_PAGES_ASKED]
        ignored = Ignored.of(self._run.description)
        shown = versions(self._db, others).values()
        texts = (ReadableVersion(self._db, version, ignored).text for version in shown)
        return bool(lines) and any(set(lines) <= set((text or "").splitlines()) for text in texts)

    def _template_changes(self, left: set[int]) -> Iterator[Found]:
        """Yield as few changes as show all the blocks, each by the page that has most of them."""
        while left:
            shown = [(page, {b.key for b in page.blocks} & left) for page in self._pages]
            page, keys = max(shown, key=lambda each: (len(each[1]), -len(each[0].blocks)))
            [visit] = visits_by_id(self._db, [page.visit_id])
            old = page.baseline.visit_id
            yield Found(
                Kind.TEMPLATE,
                visit.url,
                None,
                None,
                None if old == visit.id else old,
                visit.id,
                sorted(keys),
                sum(not keys.isdisjoint(theirs) for _, theirs in shown),
            )
            left = left - keys

    def _put_in_order(self, own: dict[int, OwnChange]) -> Iterator[None]:
        pages = {page.visit_id: page for page in self._pages}
        echoes = Echoes(self._db, own, self.new, lambda each: self._reread(pages[each]))
        yield from echoes.find_lists(self._links_within)
        yield from echoes.find_quiet(self._variants)
        self.edited[:0], self.echoes = echoes.edited, echoes.lists
        for each in echoes.quiet:
            self.verdicts[each] = self.verdicts.get(each, Verdict(0, True))._replace(is_quiet=True)

    def _read_again(self, page: _Page) -> Difference:
        known = versions(self._db, [page.baseline.visit_id, page.visit_id])
        return difference_of(self._db, self._run, page.baseline, page.visit_id, known)
