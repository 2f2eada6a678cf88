"""A store that any release wrote opens whole. The samples in released/ never change."""

import gzip
import json
import random
import resource
import shutil
import subprocess
import time
from contextlib import redirect_stdout
from io import BytesIO, TextIOWrapper

import pytest

from marshal_crawl.errors import StoreError
from marshal_crawl.export.tables import export_table, select
from marshal_crawl.store.bodies import PART_BYTES, read_body
from marshal_crawl.store.db.connect import open_store
from tests.store.released import make
from tests.support.postgres import program
from tests.support.site import Reply

UNFINISHED = ["format-1-unfinished"]
FORMAT = {False: "PRAGMA user_version", True: "SELECT version AS user_version FROM marshal_format"}


def sample(name, suffix):
    return gzip.decompress((make.SAMPLES / f"{name}.{suffix}.gz").read_bytes())


def restore(product, name):
    if product.on_postgres:
        command = [program("psql"), "-q", "-v", "ON_ERROR_STOP=1", product.store]
        subprocess.run(command, input=sample(name, "sql"), check=True, capture_output=True)
    else:
        product.store.write_bytes(sample(name, "db"))


def format_of(product):
    return product.sql(FORMAT[product.on_postgres])[0]["user_version"]


def read(product, command):
    """Tables are exported in this process, which saves a start for each."""
    if command[0] != "export" or command[1] == "--theme":
        return product.run(*command, env={"TZ": "UTC"}).rows
    run = int(command[3]) if command[2] == "--run" else None
    with open_store(product.store) as db, redirect_stdout(TextIOWrapper(BytesIO())) as output:
        export_table(db, select(command[1], None, run, "all"), "-")
    return [json.loads(line) for line in output.buffer.getvalue().splitlines()]


def assert_gives_all(product, name, only=""):
    for command, expected in json.loads(sample(name, "json")):
        if command[1].startswith(only):
            rows = zip(expected, read(product, command), strict=True)
            # A later release may add columns.
            assert [{key: row[key] for key in old} for old, row in rows] == expected, command


@pytest.fixture(autouse=True)
def _in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["format-1", *UNFINISHED, "format-2"])
def test_it_gets_the_shape_of_a_new_store(product, tmp_path, name):
    def shape(path):
        with open_store(path) as db:
            assert db.query("PRAGMA foreign_key_check") == []
            return db.query("SELECT name, sql FROM sqlite_master ORDER BY name")

    restore(product, name)
    assert shape(product.store) == shape(tmp_path / "new.db")
    if name == "format-1":
        assert_gives_all(product, name)


@pytest.mark.both_stores
def test_a_store_of_this_format_is_read(product):
    restore(product, "format-2")
    assert_gives_all(product, "format-2")


@pytest.mark.both_stores
@pytest.mark.parametrize("name", UNFINISHED)
def test_it_gives_all_that_it_gave_and_its_work_goes_on(serve, product, name):
    restore(product, name)
    product.sql("CREATE VIEW mine AS SELECT Url, Title, Content, TitlePath FROM page")
    mine = product.sql("SELECT * FROM mine")
    assert_gives_all(product, name)
    assert product.sql("SELECT * FROM mine") == mine

    site = serve(make.slow_site())
    make.set_up(product, site)
    assert [row["Depth"] for row in product.harvest(make.SLOW).rows] == [1, 2, 3, 4, 5]
    assert make.SLOW + "1" not in site.paths()

    product.run("theme", "accept", "list")
    assert {row["price"] for row in product.export("--theme=list")} == {None}

    messages = []
    site.routes = make.shop(make.LATER_PRICES)
    site.routes["/hook"] = lambda request: messages.append(json.loads(request.body)) or Reply()
    product.sql("UPDATE notice SET retry_at = 0")
    waiting = [row["title"] for row in product.sql("SELECT title FROM notice ORDER BY id")]
    product.run("schedule", "--once", status=None)
    assert [message["title"] for message in messages][:2] == waiting
    # The old versions and validators count: nothing is new, and no page is sent again.
    assert product.run("changes", "--site", make.HOME).rows == []
    assert [row["Version"] for row in product.sql("SELECT * FROM record WHERE Theme = 'item'")] == [
        1
    ] * 9
    items = [each for each in site.requests if "/item/" in each.path]
    assert {each.headers["If-None-Match"] for each in items} == {'"1"'}
    product.run("prune", "--keep", 1)
    assert {row["paper"] for row in product.export("--theme=item")} == {"AP8="}


@pytest.mark.both_stores
def test_a_large_body_is_cut_into_parts(product):
    restore(product, "format-1-unfinished")
    data = random.Random(1).randbytes(PART_BYTES + 1)
    product.sql("UPDATE body SET data = ? WHERE digest IN (SELECT pdf FROM visit)", data)
    with open_store(product.store) as db:
        assert db.scalar("SELECT count(*) FROM body_part") == 2
        assert read_body(db, db.scalar("SELECT max(pdf) FROM visit")) == data
    assert product.sql("SELECT Pdfa FROM page WHERE Pdfa IS NOT NULL") == [{"Pdfa": data}]


@pytest.mark.both_stores
def test_a_kill_during_the_migration_loses_nothing(product):
    restore(product, name := "format-1-unfinished")
    # Enough work for the kills to land in.
    product.sql("""INSERT INTO trail WITH RECURSIVE n (i) AS (
        SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000) SELECT i, 'u' || i, '' FROM n""")
    before, chance, undone = product.sql("SELECT * FROM page"), random.Random(1), 0
    for longest in (0, 0.02, 0.1, 0.3, 0.6):
        process = product.start("status")
        assert "Upgrading" in process.stderr.readline()
        time.sleep(chance.uniform(longest / 2, longest))
        process.kill()
        process.communicate()
        if format_of(product) > 1:
            break
        assert product.sql("SELECT * FROM page") == before
        undone += 1
    assert undone
    assert_gives_all(product, name, only="Page")


@pytest.mark.sqlite_only
def test_a_full_disk_leaves_the_store_as_it_was(product, monkeypatch):
    restore(product, name := "format-1-unfinished")
    size, usage = product.store.stat().st_size, shutil.disk_usage(product.folder)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=size))
        with pytest.raises(StoreError, match=r"Upgrading it takes \d+ MB.* left as it is"):
            open_store(product.store)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, size // 2))

    assert "The store" in product.run("status", status=1, preexec_fn=limit_files).stderr
    assert format_of(product) == 1
    assert_gives_all(product, name, only="Page")
