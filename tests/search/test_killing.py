"""The project's crontab against a separate server, while either process is killed."""

import os
import random
import shutil
import threading

import filelock
import pytest

from tests.schedule.board import log_of, start_scheduler, write
from tests.search.files import item, results
from tests.support.commands import ROOT, wait_until
from tests.support.web import ACCOUNT, ADMINISTRATOR, WebServer

KILLS = 8
# Several zips to a round, so that kills fall between them too.
SMALL_ZIPS = {"MARSHAL_LIMIT_UPLOAD_BYTES": "6000"}


class Projects:
    """In the demo site's markup. It grows, and its summaries change."""

    def __init__(self):
        self.editions = {}

    def answer(self, request):
        if request.path.startswith("/projects/"):
            number = int(request.path.rpartition("/")[2])
            summary = f"Edition {self.editions[number]}"
            return f'<h1>Project {number}</h1><p class="summary">{summary}</p>'
        link = '<li class="project"><h2><a href="/projects/{0}">Project {0}</a></h2>'
        return "".join(map(link.format, list(self.editions)))

    def expected(self):
        return sorted((f"Project {n}", f"Edition {each}") for n, each in self.editions.items())


def write_project_crontab(product, site, server):
    shutil.copytree(ROOT / "themes", product.folder / "themes")
    listing = product.folder / "themes/project_list.toml"
    write(listing, listing.read_text("utf-8").replace("http://127.0.0.1:8765", site.origin))
    text = (ROOT / "crontab.xml").read_text("utf-8").replace("<period>60", "<period>0.05")
    where = f"<sliceSearchLoc>{server.url}</sliceSearchLoc><account>{ACCOUNT}</account>"
    for name in ("uploadResult", "indexHarvest"):
        opening = f'<step name="{name}">'
        assert opening in text
        text = text.replace(opening, f"{opening}{where}<password>${{MARSHAL_PASSWORD}}</password>")
    # Changes to known projects are found only if these are fetched again.
    first = '<step name="renewClue">'
    write(
        product.folder / "crontab.xml",
        text.replace(first, f"{first}<theme>project</theme></step>{first}"),
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_no_record_is_lost_or_doubled(product, elsewhere, serve, seed):
    chance, projects, server = random.Random(seed), Projects(), WebServer(elsewhere)
    write_project_crontab(product, serve({"*": projects.answer}), server)

    def start():
        return start_scheduler(product, env=ADMINISTRATOR | SMALL_ZIPS)

    def stored():
        return elsewhere.sql("SELECT sum(last_change) AS n FROM uploaded_theme")[0]["n"]

    def found():
        hits = server.search("project", limit=1000)["hits"]
        return sorted((hit["fields"]["title"], hit["fields"]["summary"]) for hit in hits)

    scheduler = start()
    for kill in range(KILLS):
        before, count = stored(), len(projects.editions)
        changed = chance.sample(range(count), min(count, 10))
        projects.editions |= dict.fromkeys([*changed, *range(count, count + 20)], kill)
        # From the first zip of a round until its indexing is done.
        wait_until(lambda before=before: stored() != before)
        threading.Event().wait(chance.uniform(0, chance.choice((0.02, 0.2))))
        if kill % 2:
            server.kill()
            server = WebServer(elsewhere, port=server.port)
        else:
            scheduler.kill()
            scheduler.wait()
            scheduler = start()

    wait_until(lambda: found() == projects.expected(), 120)
    assert "Traceback" not in log_of(product)
    server.close()


def test_the_queue_survives_a_kill(elsewhere):
    server = WebServer(elsewhere)
    (index := elsewhere.folder / "marshal.db-index").mkdir()
    # Another writer keeps the server from doing the work before it dies.
    with filelock.FileLock(index / "writer.lock"):
        server.post("/upload/t", results("t", item("a", text="patient")))
        assert server.post("/index/t").status == 202
        assert server.get("/search?q=patient").json() == {"total": 0, "hits": [], "complete": False}
        server.kill()
    server = WebServer(elsewhere)
    assert server.search("patient")["total"] == 1
    server.close()
