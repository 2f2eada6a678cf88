"""A store that any release wrote opens whole. The samples in released/ never change."""

import gzip
import json
from pathlib import Path

import pytest

from marshal_crawl.store.db.connect import open_store

pytestmark = pytest.mark.sqlite_only

SAMPLES = Path(__file__).with_name("released")
VERSIONS = (1,)


def sample(version, suffix):
    return gzip.decompress((SAMPLES / f"format-{version}.{suffix}.gz").read_bytes())


def shape(path):
    sql = """SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c
        ORDER BY 1, 2"""
    with open_store(path) as db:
        return db.query(sql)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_gives_all_that_it_gave(product, version):
    product.store.write_bytes(sample(version, "db"))
    for command, expected in json.loads(sample(version, "json")):
        rows = product.run(*command, env={"TZ": "UTC"}).rows
        # A later release may add columns.
        kept = [{name: row[name] for name in old} for old, row in zip(expected, rows, strict=True)]
        assert kept == expected, command


@pytest.mark.parametrize("version", VERSIONS)
def test_it_is_migrated_to_the_shape_of_a_new_store(tmp_path, version):
    (tmp_path / "old.db").write_bytes(sample(version, "db"))
    assert shape(tmp_path / "old.db") == shape(tmp_path / "new.db")
