"""Find the way to a list's next page.

Each link gathers signs: `rel=next`, its words, its class, an arrow, being the number after the
current one. The URL with the most is the next page. Its selector names one of those signs and
never a position, so that it holds on every page and matches nothing on the last.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from urllib.parse import parse_qsl, unquote, urlsplit

from marshal_crawl.extract.fields import FieldReader
from marshal_crawl.extract.selectors import compile_selector
from marshal_crawl.model.routes import page_address
from marshal_crawl.model.site import Site
from marshal_crawl.model.themes.theme import Field, FieldType, Selector
from marshal_crawl.model.urls import WEB_SCHEMES
from marshal_crawl.themes.infer.css import quoted, steps
from marshal_crawl.themes.infer.page import Element, Page

_NEXT = re.compile(
    r"\b(?:next|older|weiter|nächste|vorwärts|ältere|suivant|siguiente|següent|próxim|seguinte"
    r"|successiv|avanti|prossim|volgende|oudere|następn|dalej|starsze|další|ďalš|naslednj|sljedeć"
    r"|sledeć|következő|următo|nästa|næste|neste|seuraava|järgmi|nākam|sonraki|ileri|berikut"
    r"|selanjut|tiếp|trang sau|επόμεν|след|далее|дальше|впер[её]д|наступн|далі|напред|הבא|التالي"
    r"|بعدی|अगल)|ถัดไป|次へ|次の|次ペ|^次$|下一?[页頁]|后一?页|다음"
)
_MORE = re.compile(
    r"(?:(?:load|show|view|see) (?:\d+ )?)?more(?: \w+){0,2}|(?:mehr|weitere)(?: \w+){0,2}"
    r"|(?:voir|afficher|charger) plus(?: .*)?|(?:ver|cargar|mostrar|carregar) (?:más|mais)(?: \w+)?"
    r"|(?:carica|mostra) altr\w+(?: \w+)?|(?:toon |laad )?meer(?: \w+)?|(?:pokaż|załaduj) więcej"
    r"|(?:visa|ladda|vis) (?:fler|mer|flere|mere)|(?:показать|загрузить) ещ[её]|daha fazla.*"
    r"|もっと見る|さらに\w+|[加載载查看]+更多|더 ?보기"
)
_NOT_NEXT = re.compile(
    r"\b(?:prev|previous|newer|back|first|last|end|slide|image|photo|month|week|year|day|zurück"
    r"|letzte|dernière|últim[ao]|ultim[ao]|laatste|ostatnia|последняя|info|about|read|reading|lesen|all|alle|details|filters?)\b"
)
_NEXT_NAME = re.compile(r"(?<![a-z])next(?!js)|[a-z]Next|load[-_]?more", re.IGNORECASE)
_BACK_NAME = re.compile(r"prev|last|first|disabled|carousel|slide|swiper|slick|calendar", re.I)
_PAGER_NAME = re.compile(r"pag(?:e[rs]|in|e[-_]?n|enav)", re.IGNORECASE)
_CURRENT_NAME = re.compile(r"current|active|selected", re.IGNORECASE)
_ARROW = re.compile(r"[>\u203a»→▶►▸\u276f⟩〉\uff1e]|->")
_NUMBER = re.compile(r"\W{0,2}(?:page )?(\d{1,3}[,.]\d{3}|\d{1,6})\W{0,2}", re.IGNORECASE)
_PAGE_IN_URL = re.compile(
    r"(?:[?&;/_-](?:page?d?|pg|p|seite|pagina|start|offset|from|after|cursor)(?:[_-]?n\w*)?[=/_-]?)"
    r"(\d{1,9})|(?:after|cursor)=",
    re.IGNORECASE,
)
_SCROLL_NAME = re.compile(r"infinite|endless|sentinel", re.IGNORECASE)
_SCROLL_SCRIPT = re.compile(r"""IntersectionObserver|onscroll|["']scroll["']|\.scroll\(""")
_ADDS_TO_PAGE = re.compile(r"append|insertAdjacent|insertBefore|innerHTML ?\+=|fetch\(")
_LONGEST_LABEL = 40
_LONGEST_INLINE_SCRIPT = 5000
_ENOUGH = 3


@dataclass(frozen=True)
class NextPage:
    """The way to the next page.

    `selectors` all lead there from this page, best first. With no `url`, they are to click.
    """

    selectors: Sequence[Selector]
    url: str | None = None


def find_next_page(page: Page, records: Sequence[Element] = ()) -> NextPage | None:
    """Return the way from a page to the next. `records` are those of its list, if known."""
    finder = _Finder(page, records)
    return finder.by_link() or finder.by_click()


def may_scroll(page: Page) -> bool:
    """Return whether the page shows signs of loading more as it is scrolled."""
    codes = (script.node.text() for script in page.select("script"))
    for code in (each for each in codes if len(each) < _LONGEST_INLINE_SCRIPT):
        if _SCROLL_SCRIPT.search(code) and _ADDS_TO_PAGE.search(code):
            return True
    names = (" ".join((_own_names(each), *each.attributes)) for each in page.elements)
    return any(map(_SCROLL_NAME.search, names))


def link_of(page: Page, selector: Selector) -> str | None:
    """Return the URL that a theme's `next_page` gives on a page."""
    reader = FieldReader(page.tree, page.url, page.encoding)
    field = Field("next_page", selector, FieldType.URL, many=True)
    urls = reader.read(field, compile_selector(selector), page.tree.root)
    return next((page_address(url) for url in urls if url.startswith(WEB_SCHEMES)), None)


class _Finder:
    """Weighs the links and buttons of one page."""

    def __init__(self, page: Page, records: Sequence[Element]) -> None:
        self._page = page
        self._records = records
        self._own = page_address(page.url)

    @cached_property
    def _in_records(self) -> set[Element]:
        return {part for record in self._records for part in record.subtree()}

    def by_link(self) -> NextPage | None:
        site = Site(self._page.url)
        signs: dict[str, dict[str, float]] = defaultdict(dict)
        links: dict[str, list[Element]] = defaultdict(list)
        for link in self._page.select("a[href], link[rel~=next i][href]"):
            if not (own := self._signs(link)):
                continue
            url = page_address(self._page.absolute(link.get("href")) or "")
            if url.startswith(WEB_SCHEMES) and url != self._own and site.is_home(url):
                signs[url] |= {sign: max(own[sign], signs[url].get(sign, -9)) for sign in own}
                links[url].append(link)
        scores = {url: sum(own.values()) + self._likeness(url) for url, own in signs.items()}
        if self._is_last_of_pager():
            # A page's head may name a next page that does not exist.
            scores = {
                url: score - 2.5 - 9 * (links[url][-1].tag == "link")
                for url, score in scores.items()
            }
        for url in sorted(scores, key=scores.__getitem__, reverse=True):
            if scores[url] < _ENOUGH:
                break
            written = [each for link in links[url] for each in self._link_selectors(link)]
            written.sort(key=lambda each: each[0])
            selectors = dict.fromkeys(selector for _, selector in written)
            if working := [each for each in selectors if link_of(self._page, each) == url]:
                return NextPage(working, url)
            if counter := self._counter(url):
                return NextPage([counter], url)
        return None

    def _is_last_of_pager(self) -> bool:
        """Return whether the page's own number is higher than any that its pager links to."""
        links = (e for e in self._page.select("a[href]") if _PAGE_IN_URL.search(e.get("href")))
        paged = list(filter(None, map(_page_number, links)))
        return len(set(paged)) > 1 and max(paged) == _without_page_number(self._own)[1] - 1

    def by_click(self) -> NextPage | None:
        """Return the button below the list that loads more of it, or turns its page."""
        if not self._records:
            return None
        last = self._records[-1]
        around = [each for each in last.ancestors() if each.contains(self._records[0])][:4][-1]
        for button in islice(self._page.elements, last.end, around.end):
            href = button.get("href")
            is_link = bool(href) and not href.startswith(("#", "javascript:"))
            if is_link or not (button.tag in ("a", "button") or button.get("role") == "button"):
                continue
            signs = self._signs(button)
            is_off = "disabled" in button.attributes or button.is_hidden
            if not is_off and "back" not in signs and signs.keys() & {"word", "more", "name"}:
                for css in _own_selectors(button):
                    found = compile_selector(Selector(css))(self._page.tree, self._page.tree.root)
                    if found and getattr(found[0], "mem_id", None) == button.node.mem_id:
                        return NextPage([Selector(css)])
        return None

    def _signs(self, link: Element) -> dict[str, float]:
        signs: dict[str, float] = {}
        if "next" in link.get("rel").lower().split():
            signs["rel"] = 3
        if link.size > _LONGEST_LABEL or link.tag == "link":
            return signs
        labels = [text.lower() for _, text in _labels(link) if len(text) <= _LONGEST_LABEL]
        words = [" ".join(re.findall(r"\w+", label)) for label in labels]
        names = _names(link)
        if any(_NEXT.search(each) and len(each.split()) <= 4 for each in words):
            signs["word"] = 2.5
        elif any(map(_MORE.fullmatch, words)):
            signs["more"] = 1
        if _NEXT_NAME.search(names):
            signs["name"] = 2
        if _ARROW.fullmatch(link.text) or link.text == ">>":
            signs["arrow"] = 1 if link.text in ("»", ">>") else 1.5
        if self._current_before(link):
            signs["number"] = 3
        if self._counts_on(link.get("href")):
            signs["count"] = 1
        if not signs:
            return signs
        # Blogs call the link to their older posts `previous`.
        is_named_back = "word" not in signs and "number" not in signs and _BACK_NAME.search(names)
        if is_named_back or any(map(_NOT_NEXT.search, words)):
            signs["back"] = -3
        if link in self._in_records:
            signs["record"] = -2
        if any(_PAGER_NAME.search(_own_names(each)) for each in islice(link.ancestors(), 3)):
            signs["pager"] = 0.5
        return signs

    def _counts_on(self, href: str) -> bool:
        """Return whether a link's URL is this page's own, but for a page number that is one up."""
        if not _PAGE_IN_URL.search(href):
            return False
        own, own_number = _without_page_number(self._own)
        return _without_page_number(self._page.absolute(href) or "") == (own, own_number + 1)

    def _likeness(self, url: str) -> float:
        """Return how much a URL looks like a later page of this one."""
        own, other = unquote(self._own), unquote(url)
        before, after = (Counter(re.findall(r"\d{1,9}", each)) for each in (own, other))
        old, new = (list(map(int, each.elements())) for each in (before - after, after - before))
        step = new[0] - (old[0] if old else 1) if len(new) == 1 and len(old) < 2 else None
        is_paged = bool(_PAGE_IN_URL.search(other))
        stem = re.sub(r"(?:index)?\.\w+$|\d+/?$", "", urlsplit(own).path).rstrip("/")
        score = 0.5 * urlsplit(other).path.startswith(stem) + is_paged
        if step is not None and step < 0 and is_paged and old:
            return score - 2
        return score + (step == 1)

    def _current_before(self, link: Element) -> Element | None:
        """Return the element that shows the current page's number, if a link has the next one."""
        number = _page_number(link)
        if number is None:
            return None
        item = link
        while item.parent and item.parent.size == link.size:
            item = item.parent
        wanted = str(number - 1)
        for before in filter(None, (item.sibling(-1), item.sibling(-2))):
            shown = before.size < _LONGEST_LABEL and re.findall(
                r"\d+", re.sub("[,.]", "", before.text)
            )
            if shown and shown[0] == wanted:
                is_day = item.tag == "td" and len(item.parent.children if item.parent else ()) == 7
                return before if not is_day and self._is_current(before) else None
        is_bare = item.parent and wanted in re.findall(r"\d+", item.parent.own_text[:200])
        return item.parent if is_bare and item.parent and len(item.parent.own_text) < 40 else None

    def _is_current(self, item: Element) -> bool:
        hrefs = [each.get("href") for each in item.subtree() if each.tag == "a"]
        urls = [self._page.absolute(href) or "" for href in hrefs if href]
        leads_away = any(u.startswith(WEB_SCHEMES) and page_address(u) != self._own for u in urls)
        return not leads_away or any(_current_marks(item))

    def _link_selectors(self, link: Element) -> Iterator[tuple[int, Selector]]:
        """Yield the selectors that might give a link's URL, each after its rank."""
        for css in _own_selectors(link):
            # Words need a slower kind of search, and an arrow may come to mean the last page.
            rank = 0 if ":contains" not in css else 2 if re.search(r"\w", link.text) else 4
            rank += link.tag == "link"
            yield rank, Selector(f"{css}::attr(href)")
        if not (current := self._current_before(link)):
            return
        item = next((each for each in link.ancestors() if each.parent is current.parent), link)
        combinator = "+" if item.sibling(-1) is current else "~"
        after = f"{combinator} a" if item is link else f"{combinator} {item.tag} a"
        for mark in _current_marks(current):
            for outer in (*_scopes(current), ""):
                yield 3, Selector(f"{outer}{mark} {after}::attr(href)")
        pager = current if current.contains(link) else current.parent
        for path in _paths_to(pager) if pager else ():
            number = "number(translate(., '[]()|,\xa0', '')) > 0"
            unlinked = f"text()[{number}][not(ancestor::a[@href])]"
            after = f"({path}//{unlinked})[1]/following::a[{number}][1][ancestor::{path[2:]}]/@href"
            yield 5, Selector(after, is_xpath=True)

    def _counter(self, url: str) -> Selector | None:
        """Return the query parameter that counts the pages, for links that nothing marks."""
        own = dict(parse_qsl(urlsplit(self._own).query))
        changed = [pair for pair in parse_qsl(urlsplit(url).query) if own.get(pair[0]) != pair[1]]
        if len(changed) != 1 or urlsplit(url).path != urlsplit(self._own).path:
            return None
        name, value = changed[0]
        before = own.get(name, "1")
        is_next = before.isdecimal() and value == str(int(before) + 1)
        return Selector(parameter=name) if is_next else None


def _without_page_number(url: str) -> tuple[list[str], int]:
    """Return the other words of a URL, and its page number."""
    found = _PAGE_IN_URL.search(url)
    number = int(found[1]) if found and found[1] else 1
    return sorted(re.findall(r"\w+", _PAGE_IN_URL.sub(" ", url, count=1))), number


def _page_number(link: Element) -> int | None:
    number = link.size <= _LONGEST_LABEL and _NUMBER.fullmatch(link.text)
    return int(re.sub("[,.]", "", number[1])) if number else None


def _labels(link: Element) -> Iterator[tuple[str, str]]:
    """Yield what a link says to a reader, each after the selector's ending that tests for it."""
    for part in link.subtree()[:6]:
        for name in ("aria-label", "title", "alt"):
            if text := part.get(name):
                # The label of a link to page 3 may go on: `Next page, page 3`.
                fixed = re.split(r"\d", text)[0]
                test = f"[{name}{'=' if fixed == text else '^='}{quoted(fixed)}]"
                yield (test if part is link else f":has({test})"), text
    if text := link.text:
        fixed = max(re.findall(r"[^\W\d]+(?: [^\W\d]+)*", text) or [text], key=len)
        yield f":contains({quoted(fixed if fixed in link.node.text() else fixed.split()[0])})", text


def _own_selectors(link: Element) -> Iterator[str]:
    """Yield selectors for a link or button by what marks it as the way on."""
    tag = link.tag
    marks = [f'{tag}[rel~="next"]'] if "next" in link.get("rel").lower().split() else []
    marks += [step for step in steps(link) if _NEXT_NAME.search(step)]
    for parent in islice(link.ancestors(), 2):
        marks += [f"{step} {tag}" for step in steps(parent) if _NEXT_NAME.search(step)]
    for part in link.descendants()[:5]:
        marks += [f"{tag}:has({step})" for step in steps(part) if _NEXT_NAME.search(step)]
        if named := _NEXT_NAME.search(part.get("src")):
            marks.append(f"{tag}:has([src*={quoted(named[0])}])")
    scopes = _scopes(link)
    yield from (outer + mark for mark in marks for outer in ("", *scopes))
    for test, text in _labels(link):
        # `Page 2` is the way on from one page only.
        if not re.search(r"\d", text) or _NEXT.search(text.lower()) or "more" in text.lower():
            # On another page, a record's title may have the same word.
            yield from (f"{outer}{tag}{test}" for outer in (*scopes, ""))


def _own_names(element: Element) -> str:
    return " ".join(map(element.get, ("class", "id", "data-testid", "src")))


def _names(link: Element) -> str:
    wrappers = [each for each in islice(link.ancestors(), 2) if each.size == link.size]
    return " ".join(map(_own_names, [*link.subtree()[:6], *wrappers]))


def _scopes(element: Element) -> list[str]:
    """Return the starts of selectors that keep to the element's surroundings."""
    own = (steps(each)[0] for each in islice(element.ancestors(), 5) if each.tag != "body")
    named = [step for step in own if not step.isalnum() or step == "nav"]
    return [f"{step} " for step in sorted(named, key=lambda step: not _PAGER_NAME.search(step))]


def _current_marks(item: Element) -> Iterator[str]:
    """Yield selectors for a pager's item by what marks it as the current page."""
    for part in item.subtree()[:4]:
        names = [
            each for each in part.get("class").split() if re.fullmatch(r"[A-Za-z][\w-]*", each)
        ]
        tests = [f".{name}" for name in names if _CURRENT_NAME.search(name)]
        if part.get("aria-current") in ("page", "true"):
            tests.append(f'[aria-current="{part.get("aria-current")}"]')
        yield from (item.tag + (test if part is item else f":has({test})") for test in tests)


def _paths_to(pager: Element) -> Iterator[str]:
    """Yield XPaths for a pager, or for what is closely around it."""
    for each in (pager, *islice(pager.ancestors(), 3)):
        for name in ("id", "class"):
            if re.fullmatch(r"[\w -]+", each.attributes.get(name) or "") and each.tag.isalnum():
                yield f"//{each.tag}[@{name}='{each.attributes[name]}']"
    if pager.tag.isalnum():
        yield f"//{pager.tag}[a or */a][string-length(normalize-space()) < 200]"
