"""The steps, and what a round makes of their results."""

import csv
import os
import re
import shutil
from datetime import date
from itertools import pairwise

from marshal_crawl.demo import server
from marshal_crawl.demo.pages import PROJECTS
from marshal_crawl.demo.server import demo_site
from tests.schedule.board import (
    Board,
    list_to_detail,
    rounds,
    step,
    stored_titles,
    thread,
    write,
    write_crontab,
)
from tests.support.commands import ROOT, wait_until
from tests.support.site import Reply, html

PACKAGE = """
import asyncio
from pathlib import Path
from marshal_crawl.schedule.step import Report, Step

class Note(Step):
    def __init__(self, parameters):
        self.text = parameters.required("text")

    async def run(self, round):
        with Path(round.path("notes")).open("a") as notes:
            print(self.text, file=notes)
        if self.text == "hang":
            await asyncio.Event().wait()
        return Report("Noted.")

class Send(Note):
    repeatable = False
"""


def install_steps(product):
    site = product.folder / "site"
    write(site / "notes.py", PACKAGE)
    write(site / "notes-1.dist-info/METADATA", "Name: notes\nVersion: 1\n")
    points = "[marshal_crawl.steps]\nnote = notes:Note\nsend = notes:Send\n"
    write(site / "notes-1.dist-info/entry_points.txt", points)
    product.environment["PYTHONPATH"] += os.pathsep + str(site)
    notes = product.folder / "notes"
    return lambda: notes.read_text().split() if notes.exists() else []


def test_the_project_s_crontab_against_the_demo_site(product):
    folder = product.folder / "elsewhere"
    shutil.copytree(ROOT / "themes", folder / "themes")
    with demo_site() as url:
        for name in ("crontab.xml", "themes/project_list.toml"):
            write(folder / name, (ROOT / name).read_text().replace("http://127.0.0.1:8765/", url))
        product.run("schedule", folder / "crontab.xml", "--once")
        assert [path.name for path in folder.glob("results/*")] == ["projects.csv"]
        product.run("schedule", folder / "crontab.xml", "--once", "--thread", "site")
    with (folder / "results/projects.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["title"] for row in csv.DictReader(file)) == sorted(PROJECTS)
    assert "Demo board" in (folder / f"results/pages-{date.today()}.csv").read_text()
    status = product.run(
        "status", "--store", product.store if product.on_postgres else folder / "marshal.db"
    ).stdout
    lines = [" ".join(line.split()) for line in status.split("\n")]
    assert "project 0 12 0 0 0" in lines
    assert any(line.startswith("projects pause 60 s 1 done") for line in lines)


def test_a_round_with_nothing_new_costs_one_request(product, serve):
    board = Board(serve, product.folder, 12)
    write_crontab(product, thread("t", *list_to_detail()))
    product.run("schedule", "--once")
    board.site.requests.clear()
    product.run("schedule", "--once")
    assert board.site.paths() == ["/list/1"]


def test_killed_on_the_second_of_five_pages_of_new_items(product, serve):
    board = Board(serve, product.folder, 5)
    write_crontab(product, thread("t", *list_to_detail()))
    product.run("schedule", "--once")
    board.items = 30
    board.interfere = lambda request: request.path == "/list/2" and Reply(delay=60)
    process = product.start("schedule", "--once")
    wait_until(lambda: board.site.count("/list/2"))
    process.kill()
    process.wait()
    assert "interrupted (crawl list)" in product.run("status").stdout
    board.interfere = lambda request: False
    assert "round 2 goes on" in product.run("schedule", "--once").stderr
    assert stored_titles(product) == board.titles()


def test_a_maintenance_notice_for_one_round(product, serve):
    board = Board(serve, product.folder, 3)
    board.interfere = lambda request: request.path == "/item/2" and "<h1>Back soon</h1>"
    export = step("export", theme="item", to="out/{run}.jsonl")
    write_crontab(product, thread("t", *list_to_detail(), export))
    product.run("schedule", "--once", status=3)
    board.interfere = lambda request: False
    product.run("schedule", "--once")
    counts = [(product.folder / f"out/{n}.jsonl").read_text().count("\n") for n in (1, 2)]
    assert counts == [2, 3]


def test_idle_time_takes_one_page_at_a_time_with_a_pause(product, serve):
    board = Board(serve, product.folder, 4)
    other = serve({"/": html("", "/a", "/b"), "*": html()})
    steps = (*list_to_detail(), step("harvest", connection=other.url()))
    write_crontab(product, thread("t", *steps, minIdle=0.15, maxIdle=0.25))
    product.run("schedule", "--once")
    items = [request.time for request in board.site.requests if "item" in request.path]
    assert len(items) == 4
    assert min(b - a for a, b in pairwise(items)) >= 0.14
    assert other.requests[-1].time - other.requests[0].time >= 0.3


def test_a_failed_step_sends_nothing_on_and_stops_no_other_thread(product, serve):
    silent, good = serve({"/": Reply(delay=60)}), serve({"/": html("Good")})
    write(product.folder / "out.csv", "earlier")
    timing_out = step("harvest", connection=f"{silent.url()};timeout=0.2;retries=0")
    fine = step("harvest", connection=good.url())
    write_crontab(
        product,
        thread("silent", timing_out, step("export", table="Page", to="out.csv")),
        thread("unwritable", fine, step("export", table="Page", to="out.csv/a.csv")),
        thread("good", step("harvest", connection=good.url(), columns="Title", to="good.jsonl")),
    )
    product.run("schedule", "--once", status=1)
    assert (product.folder / "out.csv").read_text() == "earlier"
    assert (product.folder / "good.jsonl").read_text() == '{"Title":"Good"}\n'
    status = product.run("status").stdout
    assert "silent: harvest: The start page" in status
    assert "unwritable: export: Cannot write" in status


def test_a_password_from_the_environment_reaches_only_the_site(product, serve):
    site = serve({"/": html()})
    connection = f"{site.url()};username=u;password=${{SECRET}}"
    write_crontab(product, thread("t", step("harvest", connection=connection)))
    result = product.run("schedule", "--once", env={"SECRET": "hunter;2"})
    assert site.requests[-1].headers["Authorization"] == "Basic dTpodW50ZXI7Mg=="
    assert "hunter" not in result.stderr
    assert b"hunter" not in product.store.read_bytes()


def test_threads_share_a_host_s_limits(product, serve):
    site = serve({"*": Reply(html("", *"abcd"), delay=0.05)})
    steps = [
        step("harvest", connection=f"{site.url(f'/{n}/')};max_connections_per_host=1") for n in "xy"
    ]
    write_crontab(product, thread("x", steps[0]), thread("y", steps[1]))
    product.run("schedule", "--once")
    assert (len(site.paths()), site.most_at_once) == (10, 1)


def test_a_stuck_step_of_another_package_is_ended_and_recorded(product):
    notes = install_steps(product)
    steps = [step("note", text=text) for text in ("first", "hang", "last")]
    write_crontab(product, thread("t", *steps, period=0))
    product.start("schedule", env={"MARSHAL_LIMIT_STALLED_ROUND_SECONDS": "1"})
    wait_until(lambda: len(notes()) >= 3)
    assert notes()[:3] == ["first", "hang", "first"]
    first = rounds(product)[0]
    assert (first["state"], first["message"][:25]) == ("failed", "note: It made no progress")


def test_a_resumed_round_repeats_no_finished_step_nor_one_that_forbids_it(product):
    notes = install_steps(product)
    write_crontab(product, thread("t", step("note", text="first"), step("send", text="hang")))
    process = product.start("schedule", "--once")
    wait_until(lambda: "hang" in notes())
    process.terminate()
    process.wait()
    assert "is not repeated" in product.run("schedule", "--once", status=1).stderr
    assert notes() == ["first", "hang"]


def test_the_walk_in_the_docs(product, monkeypatch):
    with demo_site() as url:
        text = (ROOT / "docs/first-schedule.md").read_text().replace("http://127.0.0.1:8765/", url)
        for name, content in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
            write(product.folder / name, content)
        for command in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
            product.run(*command.split()[1:])
        file = product.folder / "projects.csv"
        assert file.read_text().count("\n") == len(PROJECTS) + 1
        kind, page = server._FILES["/projects/1"]
        monkeypatch.setitem(
            server._FILES, "/projects/1", (kind, page.replace(b"<h1>", b"<h1>New: "))
        )
        monkeypatch.delitem(server._FILES, "/projects/2")
        product.run("schedule", "--once")
    assert f"New: {PROJECTS[0]}" in file.read_text()
    assert PROJECTS[1] not in file.read_text()
