"""A store that others lock, copy, delete or make read-only."""

import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.request import urlopen

import pytest

from tests.store.test_released import restore
from tests.support.commands import wait_until
from tests.support.router import Router
from tests.support.site import html

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def site(serve, product):
    site = serve({"/": html("Home", "/a"), "/a": html("A", body="a zeppelin")})
    product.harvest(site.url())
    return site


@contextmanager
def mounted(*arguments):
    if subprocess.run(["mount", *arguments], capture_output=True).returncode:
        pytest.skip("only root can mount a volume")
    try:
        yield
    finally:
        subprocess.run(["umount", arguments[-1]], check=True)


def assert_readable(product, site, store):
    there = ("--store", store)
    assert [row["Title"] for row in product.export("Page", *there)] == ["Home", "A"]
    assert site.url() in product.run("status", *there).stdout
    assert site.url("/a") in product.run("search", "zeppelin", *there).stdout
    assert str(store) in product.harvest(site.url(), *there, status=1).stderr


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_store_on_a_read_only_volume_is_read(product, site, tmp_path_factory, is_indexed):
    if is_indexed:
        product.run("search", "zeppelin")
    volume = tmp_path_factory.mktemp("volume")
    with mounted("--bind", "-o", "ro", product.folder, volume):
        assert_readable(product, site, volume / "marshal.db")


def test_an_older_store_on_a_read_only_volume_is_read(product, tmp_path_factory):
    restore(product, "format-1-unfinished")
    volume, temporary = tmp_path_factory.mktemp("volume"), tmp_path_factory.mktemp("temporary")
    product.environment |= {"MARSHAL_STORE": str(volume / "marshal.db"), "TMPDIR": str(temporary)}
    with mounted("--bind", "-o", "ro", product.folder, volume):
        assert len(product.export("--theme=list")) == 8
        assert "read-only" in product.run("prune", "--keep", 1, status=1).stderr
    assert not list(temporary.iterdir())


def test_a_store_on_a_disk_with_no_free_byte_is_read(product, site, tmp_path_factory):
    volume = tmp_path_factory.mktemp("volume")
    with mounted("-t", "tmpfs", "-o", "size=4m", "tmpfs", volume):
        product.run("copy", "marshal.db", volume / "marshal.db")
        with pytest.raises(OSError, match="No space"):
            (volume / "filler").write_bytes(bytes(5_000_000))
        assert_readable(product, site, volume / "marshal.db")


def test_copy_backs_up_what_is_committed_while_another_writes(product, site):
    with closing(sqlite3.connect(product.store, isolation_level=None)) as other:
        other.execute("UPDATE run SET message = 'only in the log'")
        other.executescript("BEGIN IMMEDIATE; UPDATE run SET message = 'not committed'")
        product.run("copy", "marshal.db", "backups/b.db")
    backup = product.folder / "backups/b.db"
    assert os.listdir(backup.parent) == ["b.db"]  # noqa: PTH208
    assert backup.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(backup)) as copy:
        assert copy.execute("SELECT message FROM run").fetchall() == [("only in the log",)]
    assert product.export("Page", "--store", backup) == product.export("Page")
    assert "exists" in product.run("copy", "marshal.db", backup, status=2).stderr


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_service_stops_when_its_store_is_taken_away(product, site, is_replaced):
    product.run("copy", "marshal.db", "backup.db")
    router = Router(product)
    site.routes["/a"] = html("Newer")
    assert router.ask(table="Page", connection=site.url()).column("Title") == ["Home", "Newer"]
    if is_replaced:
        (product.folder / "backup.db").replace(product.store)
    else:
        product.store.unlink()
    assert router.process.wait(30) == 1
    assert "was deleted, moved or replaced" in router.log()
    router.close()
    if is_replaced:
        assert [row["Title"] for row in product.export("Page")] == ["Home", "A"]
        assert product.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    else:
        assert not product.store.exists()


def test_only_writers_wait_for_the_write_lock(product, site):
    """Each answer here comes while the lock is held, which is for as long as the test lasts."""
    crontab = f"""<crontab><thread name="t"><parameter><auto>true</auto><period>1</period>
        </parameter><step name="harvest"><connection>{site.url()};workers=2</connection></step>
        </thread></crontab>"""
    (product.folder / "crontab.xml").write_text(crontab)
    router = Router(product, "--crontab", "crontab.xml", "--web", "--web-port", 0)
    pages = wait_until(lambda: re.search(r"http://127.0.0.1:\d+/(?=\s|$)", router.log()))[0]
    asked = len(site.requests)
    wait_until(lambda: len(site.requests) > asked)
    with closing(sqlite3.connect(product.store, timeout=60, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writer = router.connect()
        for n, table in enumerate(("Page", "Page-Image")):
            writer.send(id=n, table=table, connection=site.url(), where={"Url": site.url("/a")})
        writer.send(id=2, table="Page", connection=site.url())
        for _ in range(10):
            time.sleep(0.2)
            stored = router.ask(table="Page", connection=site.url(), source="store")
            assert stored.column("Title") == ["Home", "A"]
            with urlopen(pages + "harvests", timeout=30) as page:
                assert page.status == 200
        assert router.status()["running"] == 3
        router.process.terminate()
        assert router.process.wait(30) == 0
    router.close()
