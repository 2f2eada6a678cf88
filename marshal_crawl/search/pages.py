"""Index harvested pages without their site's template, and the template once."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import orjson
from tantivy import IndexWriter

from marshal_crawl.changes.compare import ReadableVersion
from marshal_crawl.changes.template import FEWEST_PAGES, own_text, template_lines
from marshal_crawl.model.site import site_name
from marshal_crawl.model.urls import key_of
from marshal_crawl.search.documents import (
    CONTENT,
    PAGES,
    PRIVATE_PAGES,
    TITLE,
    document,
    template_document,
)
from marshal_crawl.search.index import IndexFolder, remove, write_note
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import versions
from marshal_crawl.store.pages.changes import (
    ChangeFilter,
    Kind,
    PageChange,
    ignored_in_force,
    read_changes,
)
from marshal_crawl.store.search.index import (
    Mark,
    count_site_changes,
    last_page_change,
    latest_visit,
    pages_of_site,
)

_SAMPLE_PAGES = 200
# A template is learned anew when this share of its site has changed, so each page pays a little.
_STALE_SHARE = 1 / 4
_LINK_TO_NEIGHBOUR = re.compile(
    rb"""<a\s[^<>]{0,2000}?\brel=["']?(?:prev|next)\b(?:[^<]|<(?!/?a\b)){0,2000}+</a>"""
)


class _IndexedVersion(ReadableVersion):
    def text_of(self, source: bytes) -> str:
        """Return the text without the titles of the page before and the page after."""
        return super().text_of(_LINK_TO_NEIGHBOUR.sub(b"", source) if self.is_html else source)


@dataclass
class _Template:
    """What the index keeps of a site's template."""

    lines: dict[str, int] = field(default_factory=dict)
    # The page that stands for it in the hits.
    url: str | None = None
    # How many pages the site had, and where the log ended.
    pages: int = 0
    cursor: int = 0


def feed_pages(
    db: Database, folder: IndexFolder, writer: IndexWriter, mark: Mark
) -> Iterator[Mark]:
    """Index what the log has behind the mark, and yield each mark that may be committed."""
    sites: dict[tuple[str, str | None], _SiteIndexer] = {}
    end = last_page_change(db)
    for change in read_changes(db, ChangeFilter(for_index=True), mark.sequence):
        name = site_name(change.url), change.account
        if (site := sites.get(name)) is None:
            site = sites[name] = _SiteIndexer(db, folder, writer, change)
            yield from (mark for _ in site.bring_template_up_to(end))
        if change.pages is None:
            site.index_change(change)
        yield (mark := Mark(change.cursor, change.found_at))
        # A running harvest must not keep the themes waiting.
        if change.cursor >= end:
            return


class _SiteIndexer:
    """Index one account's view of one site."""

    def __init__(
        self, db: Database, folder: IndexFolder, writer: IndexWriter, first: PageChange
    ) -> None:
        self._db = db
        self._writer = writer
        self._site, self._account = site_name(first.url), first.account
        self._harvested_site = first.site
        self._shelf = PRIVATE_PAGES if first.account else PAGES
        self._ignored = ignored_in_force(db, first.site, first.account)
        self._note_id = self._key("note")
        self._template = _Template(**folder.read_note(self._note_id))
        self._indexed: dict[int, int | None] = {}
        # The sample's titles and texts, until they are indexed.
        self._read: dict[int, tuple[str | None, str | None]] = {}

    def bring_template_up_to(self, end: int) -> Iterator[None]:
        """Learn the template if it is due, and index the site again if that is then needed."""
        db, old = self._db, self._template
        changed, is_all_changed = count_site_changes(
            db, self._harvested_site, self._account, old.cursor, end
        )
        has_page = old.url is None or self._is_shown(old.url)
        if changed < old.pages * _STALE_SHARE and has_page and not is_all_changed:
            return
        pages = pages_of_site(db, self._site, self._account)
        self._template = new = self._learn(pages, end)
        if old.cursor and (is_all_changed or new.lines != old.lines):
            for url, visit in pages:
                self._index(url, visit)
                yield
        # Last, so that after a kill all of this is due again.
        write_note(self._writer, self._note_id, asdict(new))

    def _is_shown(self, url: str) -> bool:
        visit = latest_visit(self._db, url, self._account)
        return visit is not None and self._readable(visit) is not None

    def _learn(self, pages: list[tuple[str, int]], end: int) -> _Template:
        # By hash, so that the sample stays much the same while the site grows.
        chosen = [*pages[:1], *sorted(pages[1:], key=lambda each: key_of(each[0]))[:_SAMPLE_PAGES]]
        sample: list[tuple[str, ReadableVersion]] = []
        for url, visit in chosen if len(pages) >= FEWEST_PAGES else ():
            page = self._readable(visit)
            if page and page.version.text is not None and page.is_html:
                self._read[visit] = page.version.title, page.text
                page.forget_source()
                sample.append((url, page))
        lines = template_lines(page for _, page in sample)
        identity = self._key("template")
        remove(self._writer, identity)
        if not lines:
            return _Template({}, None, len(pages), end)
        url, page = sample[0]
        text = "\n".join(lines)
        self._writer.add_json(
            template_document(
                identity, self._shelf, url, page.version.title, text, self._account or ""
            )
        )
        return _Template(lines, url, len(pages), end)

    def index_change(self, change: PageChange) -> None:
        # An entry's own version may have been pruned, so each stands for its page's latest.
        is_gone = change.kind == Kind.GONE
        self._index(
            change.url, None if is_gone else latest_visit(self._db, change.url, self._account)
        )

    def _index(self, url: str, visit: int | None) -> None:
        """Index a version, once however often its page has changed."""
        key = key_of(f"/{url} {self._account or ''}")
        if self._indexed.get(key, 0) == visit:
            return
        self._indexed[key] = visit
        remove(self._writer, key)
        if visit in self._read:
            title, text = self._read.pop(visit)
            text = own_text(text or "", self._template.lines)
        elif visit and (page := self._readable(visit)):
            title, text = page.version.title, page.text
            text = own_text(text, self._template.lines) if text and page.is_html else text
        else:
            return
        fields = orjson.dumps({TITLE: title, CONTENT: text}).decode()
        self._writer.add_json(document(key, self._shelf, url, fields, self._account or ""))

    def _readable(self, visit: int) -> ReadableVersion | None:
        version = versions(self._db, [visit]).get(visit)
        if version is None or not 200 <= (version.status or 0) < 300:
            return None
        return _IndexedVersion(self._db, version, self._ignored)

    def _key(self, kind: str) -> int:
        return key_of(f"/{kind} of {self._site} {self._account or ''}")
