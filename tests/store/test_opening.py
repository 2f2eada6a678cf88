import sqlite3
import stat
import sys
from contextlib import closing

import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.store.db.connect import open_store

pytestmark = pytest.mark.sqlite_only


def change(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def foreign_database(path):
    change(path, "CREATE TABLE theirs (x)")


def text_file(path):
    path.write_text("Notes that somebody wants to keep.\n" * 20)


def newer_store(path):
    open_store(path).close()
    change(path, "PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("make", "message"),
    [(foreign_database, "not a marshal"), (text_file, "not a marshal"), (newer_store, "newer")],
)
def test_a_file_that_is_not_ours_to_change_is_refused_untouched(tmp_path, make, message):
    path = tmp_path / "x.db"
    make(path)
    before = path.read_bytes()
    with pytest.raises(BadInput, match=message):
        open_store(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="no mode bits")
def test_a_store_is_its_owners_alone(tmp_path):
    with open_store(tmp_path / "x.db") as db, db.transaction():
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}
