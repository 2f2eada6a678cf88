"""A board of items that grows, and crontabs and themes that read it."""

import re

from tests.support.site import Reply
from tests.support.themes import LIST

PER_PAGE = 5
ITEM_THEME = '[fields]\ntitle = { css = "h1.item", required = true }\n'


class Board:
    """`interfere` may answer any request in the board's place."""

    def __init__(self, serve, folder, items):
        self.items = items
        self.interfere = lambda request: False
        self.site = serve({"*": self._answer})
        write(folder / "themes/list.toml", LIST.format(url=self.site.url("/list/1")))
        write(folder / "themes/item.toml", ITEM_THEME)

    def _answer(self, request):
        if (answer := self.interfere(request)) is not False:
            return answer
        if match := re.fullmatch(r"/item/(\d+)", request.path):
            return f'<h1 class="item">Item {match[1]}</h1>'
        if not (match := re.fullmatch(r"/list/(\d+)", request.path)):
            return Reply(status=404)
        page, newest_first = int(match[1]), range(self.items, 0, -1)
        shown = newest_first[(page - 1) * PER_PAGE : page * PER_PAGE]
        more = f'<a class="next" href="/list/{page + 1}">Older</a>'
        lines = "".join(f'<li><a href="/item/{number}">{number}</a></li>' for number in shown)
        return f"<ul>{lines}</ul>{more if page * PER_PAGE < len(newest_first) else ''}"

    def titles(self):
        return sorted(f"Item {number}" for number in range(1, self.items + 1))


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    part = path.with_name(".part")
    part.write_text(text, encoding="utf-8")
    part.replace(path)


def elements(values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def step(name, **values):
    return f'<step name="{name}">{elements(values)}</step>'


def thread(name, *steps, **parameters):
    lines = [f'<thread name="{name}">', f"<parameter>{elements(parameters)}</parameter>", *steps]
    return "\n".join([*lines, "</thread>"])


def write_crontab(product, *threads):
    write(product.folder / "crontab.xml", "\n".join(["<crontab>", *threads, "</crontab>"]))


def list_to_detail(**crawl):
    return (
        step("renewClue", theme="list"),
        step("crawl", theme="list", dupRatio=80, **crawl),
        step("crawl", theme="item", **crawl),
    )


def stored_titles(product):
    return sorted(row["title"] for row in product.run("export", "--theme", "item", "-o", "-").rows)


def rounds(product, name=None, ended=True):
    if not product.store.exists():
        return []
    if not (product.on_postgres or product.sql("PRAGMA user_version")[0]["user_version"]):
        return []
    found = product.sql("SELECT * FROM round ORDER BY id")
    return [r for r in found if name in (None, r["thread"]) and (r["ended_at"] or not ended)]


def start_scheduler(product, *arguments, **options):
    """Its messages go to a file, since a full pipe would stop it."""
    with (product.folder / "log").open("a") as log:
        return product.start("schedule", *arguments, stderr=log, **options)


def log_of(product):
    return (product.folder / "log").read_text()
