"""A seeded site of any size. Page 0 is index.html, and every page is a few links from it."""

import getpass
import hashlib
import random
import string
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

CHILDREN = 10
ASSETS = {
    "site.css": "body { font: 16px/1.5 sans-serif; max-width: 50em; margin: auto }\n",
    "site.js": "document.documentElement.className = 'scripted';\n",
    "logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32">'
    '<circle cx="16" cy="16" r="16"/></svg>\n',
}
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Page {number}: {topic}</title>
<meta name="viewport" content="width=device-width"><meta name="description" content="On {topic}">
<link rel="stylesheet" href="/site.css"><script src="/site.js"></script></head>
<body><img src="/logo.svg" alt="Logo"><h1>Page {number}</h1>
<ul>{links}</ul>
{text}</body></html>
"""


def page_path(number: int) -> str:
    return f"/{number // 1000}/{number}.html" if number else "/"


@dataclass(frozen=True)
class GeneratedSite:
    pages: int
    page_bytes: int = 18_000
    links: int = 60
    seed: int = 1

    def html(self, number: int) -> bytes:
        """A page that links to its children in a tree, and to random pages for the rest."""
        chance = random.Random(f"{self.seed}/{number}")
        first_child = number * CHILDREN + 1
        targets = list(range(first_child, min(first_child + CHILDREN, self.pages)))
        targets += chance.choices(range(self.pages), k=self.links - len(targets))
        links = "".join(f'<li><a href="{page_path(n)}">Page {n}</a></li>' for n in targets)
        room = self.page_bytes - len(PAGE) - len(links)
        paragraphs = []
        while room > 0:
            paragraphs.append(f"<p>{chance.choice(self._sentences)}</p>\n")
            room -= len(paragraphs[-1])
        topic = chance.choice(self._sentences)[:30].strip()
        page = PAGE.format(number=number, topic=topic, links=links, text="".join(paragraphs))
        return page.encode()

    def folder(self) -> Path:
        """The site as files, kept in the temporary folder for later runs. Do not change them."""
        cache = Path(tempfile.gettempdir(), f"marshal-crawl-bench-{getpass.getuser()}")
        cache.mkdir(mode=0o700, exist_ok=True)
        recipe = hashlib.sha256(Path(__file__).read_bytes() + repr(self).encode()).hexdigest()
        folder = cache / f"{self.pages}-{recipe[:12]}"
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                self.write(Path(scratch, "site"))
                if not folder.exists():  # Another benchmark may have been quicker.
                    Path(scratch, "site").rename(folder)
        return folder

    def write(self, folder: Path) -> None:
        for number in range(self.pages):
            file = folder / (page_path(number)[1:] or "index.html")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.html(number))
        for name, text in ASSETS.items():
            (folder / name).write_text(text)

    @cached_property
    def _sentences(self) -> list[str]:
        chance = random.Random(self.seed)
        letters = string.ascii_lowercase
        words = ["".join(chance.choices(letters, k=chance.randint(2, 10))) for _ in range(5000)]
        by_rank = [1 / rank for rank in range(1, len(words) + 1)]
        common = chance.choices(words, by_rank, k=150_000)
        return [" ".join(common[at : at + 30]) + "." for at in range(0, len(common), 30)]
