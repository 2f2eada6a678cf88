"""A site changes at random between harvests, and a reader with a cursor keeps up with it."""

import random
import re
import threading

import pytest

from marshal_crawl.model.tables import PAGE
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.pages import runs
from marshal_crawl.store.pages.changes import ChangeFilter, read_changes
from marshal_crawl.store.pages.rows import read_rows
from marshal_crawl.store.pages.selection import Selection
from tests.changes.sites import validated
from tests.support.site import Reply, html

ROUNDS = ["whole", "resumed", "edited while down", "abandoned", "max_pages", "dropped", "503"]


class World:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.links, self.texts, self.deleted = {"/": []}, {"/": 0}, set()
        self.faults = {}
        self.requests_left = None
        self.stalled = threading.Event()
        for _ in range(30):
            self.add()

    def any(self):
        return self.chance.choice(sorted(self.truth()))

    def add(self):
        path = f"/{len(self.links)}"
        self.links[self.any()].append(path)
        self.links[path], self.texts[path] = ["/"], 0

    def edit(self):
        for _ in range(7):
            page, other = self.any(), self.chance.choice(sorted(self.links))
            action = self.chance.choice(["add", "text", "link", "unlink", "move", "delete", "back"])
            if action == "add":
                self.add()
            elif action == "text":
                self.texts[page] = self.chance.randrange(3)
            elif action == "link":
                self.links[page].append(other)
            elif action == "back":
                self.deleted -= set(sorted(self.deleted)[:1])
            elif page != "/" and action == "delete":
                self.deleted.add(page)
            elif page != "/" and page not in self.links["/"]:
                for links in self.links.values():
                    links[:] = [link for link in links if link != page]
                if action == "move":
                    self.links["/"].append(page)

    def page(self, path):
        return html(path, *dict.fromkeys(self.links[path]), body=f"<p>Text {self.texts[path]}")

    def truth(self):
        """What can be reached from the start page."""
        found = ["/"]
        for path in found:
            found += [p for p in self.links[path] if p not in found and p not in self.deleted]
        return {path: self.page(path) for path in found}

    def answer(self, request):
        path = request.path
        if self.requests_left is not None:
            self.requests_left -= 1
            if self.requests_left < 0:
                self.stalled.set()
                return Reply(delay=60)
        if path in self.faults or path in self.deleted:
            return self.faults.get(path, Reply("No such page", 404))
        if len(path) % 2:
            return f"{self.page(path)}<!--{random.random()}-->"
        return validated({path: self.page(path)})[path]


class Reader:
    """Knows the site from the log alone, and checks each entry against what was served."""

    def __init__(self, product, site):
        self.product, self.site = product, site
        self.cursor, self.pages, self.walked = 0, {}, set()

    def catch_up(self, world, *, is_whole=False, may_miss=False, same_options=True):
        with open_store(self.product.store) as db:
            log = list(read_changes(db, ChangeFilter(), self.cursor))
            columns = PAGE.select(["Url", "StatusCode", "Content"])
            rows = list(read_rows(db, Selection(PAGE, columns, runs.recent_runs(db, 1)[0].id)))
        self.cursor = max([self.cursor, *(change.cursor for change in log)])
        told = [(change.url.removeprefix(self.site.origin), change.kind) for change in log]
        rows = {row["Url"].removeprefix(self.site.origin): row for row in rows}
        seen = {
            path: re.sub("<!--.*-->", "", row["Content"])
            for path, row in rows.items()
            if row["StatusCode"] == 200
        }
        gone = {path for path in self.pages if rows.get(path, {}).get("StatusCode") == 404}
        unreachable = (self.walked & set(self.pages)) - set(world.truth())
        if is_whole:
            assert seen == world.truth()
            gone |= unreachable
        if may_miss:
            gone |= unreachable & {path for path, kind in told if kind == "gone"}
        expected = [(path, "gone") for path in gone] + [
            (path, "changed" if path in self.pages else "new")
            for path, page in seen.items()
            if page != self.pages.get(path)
        ]
        assert sorted(told) == sorted(expected)
        self.pages = {path: page for path, page in (self.pages | seen).items() if path not in gone}
        if same_options:
            self.walked = (set() if is_whole else self.walked - (gone - set(rows))) | set(rows)
        return {kind for _, kind in told}


@pytest.mark.parametrize("seed", [1])
def test_changes_are_the_true_difference(serve, product, seed):
    world = World(seed)
    site = serve({"*": world.answer})
    reader, connection = Reader(product, site), site.url() + ";retries=0"
    kinds, fresh = set(), ""
    for round in ["whole", *world.chance.sample(ROUNDS, len(ROUNDS)), "whole"]:
        world.edit()
        world.faults = {}
        again, fresh = connection + fresh, fresh if round == "max_pages" else ""
        if round == "max_pages":
            product.run("harvest", connection + ";max_pages=9")
            kinds |= reader.catch_up(world, same_options=False)
        elif round in ("dropped", "503"):
            hub = max(sorted(set(world.truth()) - {"/"}), key=lambda path: len(world.links[path]))
            world.faults[hub] = None if round == "dropped" else Reply(status=503)
            product.run("harvest", again, status=3)
            kinds |= reader.catch_up(world, may_miss=True)
        elif round == "whole":
            product.run("harvest", again)
            kinds |= reader.catch_up(world, is_whole=True)
        else:
            kill_midway(product, world, again)
            with open_store(product.store) as db:
                assert not list(read_changes(db, ChangeFilter(), reader.cursor))
            if round == "abandoned":
                fresh = ";fresh=true"
                continue
            if is_edited := round == "edited while down":
                world.edit()
            product.run("harvest", connection)
            kinds |= reader.catch_up(world, is_whole=not is_edited, may_miss=is_edited)
    assert kinds == {"new", "changed", "gone"}


def kill_midway(product, world, connection):
    world.stalled.clear()
    world.requests_left = world.chance.randrange(len(world.truth()))
    process = product.start("harvest", connection)
    assert world.stalled.wait(60)
    threading.Event().wait(world.chance.uniform(0, 0.4))
    process.kill()
    process.communicate()
    world.requests_left = None
