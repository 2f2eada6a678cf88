"""Bodies that are kept in parts."""

import csv
import json
import random
from base64 import b64decode
from xml.etree import ElementTree

import pytest
from warcio.archiveiterator import ArchiveIterator

from marshal_crawl.export.tables import export_table, select
from marshal_crawl.extract.text import Text, text_of_large
from marshal_crawl.model.body import Body
from marshal_crawl.store.bodies import PART_BYTES
from marshal_crawl.store.db.connect import open_store
from tests.support.site import Reply, html

BINARY = b"\0" + random.Random(1).randbytes(PART_BYTES + 1000)
LINE = f'=Grüße, "a" <b> & \\ {"€" * 300}\r\n'
TEXT = LINE * (PART_BYTES // len(LINE.encode("cp1252")) + 10)


def read_csv(path):
    csv.field_size_limit(10**8)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["Content"] for row in csv.DictReader(file)]


@pytest.mark.both_stores
def test_they_are_whole_in_the_views_and_in_every_export(serve, product):
    def files(binary):
        return {
            "/": html("Home", "/a.bin", "/b.txt"),
            "/a.bin": Reply(binary, type="application/octet-stream"),
            "/b.txt": Reply(TEXT.encode("cp1252"), type="text/plain; charset=windows-1252"),
        }

    site = serve(files(BINARY + b"old"))
    product.run("harvest", site.url())
    site.routes = files(BINARY)
    _, binary, text = product.harvest(site.url(), "--columns", "Content").rows
    assert (b64decode(binary["Content"]), text["Content"]) == (BINARY, TEXT)
    _, binary, text = (row["Content"] for row in product.sql("SELECT Content FROM page"))
    assert (b64decode(binary) if product.on_postgres else binary, text) == (BINARY, TEXT)
    # The old version is a delta, and the text is not stored again.
    sizes = product.sql("SELECT sum(length(data)) AS n FROM body")[0]["n"]
    assert sizes < PART_BYTES / 100
    assert len(product.sql("SELECT DISTINCT body_id FROM body_part")) == 3

    def export(name, run=None):
        with open_store(product.store) as db:
            export_table(db, select("Page", None, run, "Content"), f"{product.folder}/{name}")
        return product.folder / name

    assert (export("old/", run=1) / "a.bin").read_bytes() == BINARY + b"old"
    with export("a.warc").open("rb") as file:
        records = ArchiveIterator(file, check_digests="raise")
        assert BINARY in [record.content_stream().read() for record in records]
    if not product.on_postgres:
        contents = [row["Content"] for row in json.loads(export("a.json").read_bytes())]
        assert (b64decode(contents[1]), contents[2]) == (BINARY, TEXT)
        assert [
            each.text for each in ElementTree.parse(export("a.xml")).iter("Content")
        ] == contents
        assert read_csv(export("a.csv"))[1:] == [contents[1], "'" + TEXT]


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
def test_a_large_text_is_decoded_as_a_small_one(charset):
    data = ("plain\n" * 200_000 + "日本語のテキスト\0です。\n" * 60_000).encode(charset)
    label = charset if charset == "shift_jis" else None
    assert text_of_large(Body(data), label, "").read() == Text(data, label, "").utf8
