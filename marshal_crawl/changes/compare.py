"""Read a stored version of a page as a reader sees it."""

import re
from collections import defaultdict
from functools import cached_property

from marshal_crawl.changes.columns import may_have_such_columns, with_blank_columns
from marshal_crawl.changes.pdfs import is_restamped_pdf, stored_pdf_text
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.ignored import Ignored
from marshal_crawl.extract.text import Text, is_html
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.unsafe import UNSAFE_MARK
from marshal_crawl.model.urls import resolve
from marshal_crawl.store.bodies import are_equal, read_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import Version
from marshal_crawl.store.pages.visits import read_links

_PARTICULAR = re.compile(r"[\d/]")
_JSON_MEMBER = re.compile(r"""(?:[^",\n]++|"(?:[^"\\\n]++|\\.?)*+"?)*+,?""")
_WORD_START = re.compile(r"(?=\S)")
# Unicode keeps these two code points for a program's own use.
_MARK = re.compile("\ufdd0([0-9]{1,9})\ufdd1")
_NOTHING = Ignored()


class ReadableVersion:
    """A version as a reader sees it. Nothing is read or parsed before it is asked for."""

    def __init__(self, db: Database, version: Version, ignored: Ignored = _NOTHING) -> None:
        self._db = db
        self.version = version
        self.ignored = ignored

    @cached_property
    def text(self) -> str | None:
        """Return the text, or None for a binary body other than a PDF with text."""
        if self.version.rendered is not None:
            return self.ignored.strip_text(read_body(self._db, self.version.rendered).decode())
        if self.source is None:
            text = stored_pdf_text(self._db, self.version)
            return text and self.ignored.strip_text(text)
        return self.text_of(self.source)

    def text_of(self, source: bytes) -> str:
        """Return the text that the page would have with this source.

        JSON and XML often come as one line, in which a clock would not part from an edit.
        """
        if self.is_html:
            text = visible(self.ignored.strip_elements(source))
        elif "json" in (self.version.content_type or ""):
            text = "\n".join(filter(None, map(str.strip, _JSON_MEMBER.findall(source.decode()))))
        elif self.is_xml:
            text = source.decode().replace("><", ">\n<")
        else:
            text = source.decode()
        return self.ignored.strip_text(text)

    def compared_lines(self, source: bytes | None = None) -> list[str]:
        """Return the lines that a change is looked for in, with this source or else its own."""
        text = (self.text_of(source) if source else self.text) or ""
        source = source or (None if self.version.rendered else self.source)
        if source and self.is_html and may_have_such_columns(text):
            text = self.text_of(with_blank_columns(source))
        return text.splitlines()

    def forget_source(self) -> None:
        """Free its memory. It is read again if it is needed."""
        vars(self).pop("source", None)

    def has_body_of(self, other: "ReadableVersion") -> bool:
        db, old, new = self._db, self.version, other.version
        return are_equal(db, old.body, new.body) or is_restamped_pdf(db, old, new)

    @cached_property
    def links(self) -> list[str]:
        version = self.version
        if version.links is not None:
            links = read_links(self._db, version.links)
            has_marks = UNSAFE_MARK in "".join(links)
            return [url.removesuffix(UNSAFE_MARK) for url in links] if has_marks else links
        if version.rendered is not None:
            return []
        # A run that follows no links stores none.
        if self.source is not None and self.is_html and 200 <= version.status < 300:
            return self._links_in(self.source)
        return []

    @cached_property
    def heeded_links(self) -> list[str]:
        """Return its links without those that stand only in ignored elements."""
        if self.source is None or not self.is_html:
            return self.links
        kept = self._links_in(self.ignored.strip_elements(self.source))
        ignored = set(self._links_in(self.source)).difference(kept)
        return [url for url in self.links if url not in ignored]

    @cached_property
    def line_links(self) -> dict[str, set[str]]:
        """Return the URLs that each of its compared lines links to, with their fragments."""
        from marshal_crawl.extract.tree import Tree, is_too_deep

        if self.source is None or not self.is_html or is_too_deep(self.source):
            return {}
        root, urls = Tree(self.source).root, []
        # A mark in each of a link's texts comes out in the line that the text is on.
        for number, link in enumerate(root.css("a[href]")):
            urls.append(resolve(self.version.url, link.attributes["href"] or ""))
            for node in [each for each in link.traverse(include_text=True) if each.is_text_node]:
                node.replace_with(_WORD_START.sub(f"\ufdd0{number}\ufdd1", node.text(), count=1))
        found = defaultdict[str, set[str]](set)
        for line in self.compared_lines((root.parser.html or "").encode()):
            numbers = (int(each) for each in _MARK.findall(line) if int(each) < len(urls))
            found[_MARK.sub("", line)].update(filter(None, map(urls.__getitem__, numbers)))
        return found

    def _links_in(self, source: bytes) -> list[str]:
        return Html(Text(source, "utf-8", self.version.url), self.version.url).links()

    @cached_property
    def source(self) -> bytes | None:
        return None if self.version.text is None else read_body(self._db, self.version.text)

    @cached_property
    def is_html(self) -> bool:
        answer = FetchResult("", headers=[("content-type", self.version.content_type or "")])
        return self.source is not None and is_html(answer, self.source)

    @property
    def is_xml(self) -> bool:
        return not self.is_html and "xml" in (self.version.content_type or "")


def wording(source: bytes | None) -> list[str] | None:
    """Return a page's words, without the times, references and paths that a notice differs in."""
    if source is None:
        return None
    return [word for word in visible(source).split() if not _PARTICULAR.search(word)]


def visible(source: bytes) -> str:
    """Return the visible text of HTML, or all of it if it is nested too deeply to parse."""
    # A first harvest compares nothing, and does not pay for this import.
    from marshal_crawl.extract.tree import is_too_deep
    from marshal_crawl.extract.visible import visible_text

    return source.decode() if is_too_deep(source) else visible_text(source)
