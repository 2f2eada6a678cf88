"""wget2 mirrors a site, and lxml then fills Page, Page-AHref and Page-Meta from the files.

Usage: python -m benchmarks.baselines.wget_tables URL DATABASE CONNECTIONS PROCESSES
"""

import hashlib
import sqlite3
import subprocess
import sys
from functools import lru_cache, partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from lxml import etree

TABLES = {
    "page": "Url Title MD5 ContentLength Content",
    "page_ahref": "Url Position Href AbsoluteUrl Title Content Raw",
    "page_meta": "Url Position Name Content Charset HttpEquiv Property Scheme Raw",
}
META = ("name", "content", "charset", "http-equiv", "property", "scheme")
Rows = list[tuple[Any, ...]]

source_of = partial(etree.tostring, method="html", encoding="unicode", with_tail=False)
resolved = lru_cache(maxsize=None)(urljoin)


def rows_of(site: str, path: Path) -> tuple[Rows, Rows, Rows]:
    url = site + path.relative_to("mirror").as_posix().removesuffix("index.html")
    data = path.read_bytes()
    tree = etree.HTML(data)
    page = (url, tree.findtext(".//title"), hashlib.md5(data).hexdigest(), len(data), data.decode())
    anchors = []
    for position, a in enumerate((a for a in tree.iter("a") if "href" in a.attrib), 1):
        href = a.get("href", "")
        absolute = resolved(site if href.startswith("/") else url, href)
        text = "".join(a.itertext())
        anchors.append((url, position, href, absolute, a.get("title"), text, source_of(a)))
    metas = [
        (url, position, *map(meta.get, META), source_of(meta))
        for position, meta in enumerate(tree.iter("meta"), 1)
    ]
    return [page], anchors, metas


def main(url: str, database: str, connections: str, processes: str) -> None:
    mirror = ["-r", "-l", "0", "-nH", "-P", "mirror", "--max-threads", connections]
    subprocess.run(["wget2", "-q", "--no-config", *mirror, url], check=True)
    db = sqlite3.connect(database)
    for name, columns in TABLES.items():
        db.execute(f"CREATE TABLE {name} ({', '.join(columns.split())})")
    inserts = [
        f"INSERT INTO {name} VALUES ({','.join('?' * len(columns.split()))})"
        for name, columns in TABLES.items()
    ]
    files, read = Path("mirror").rglob("*.html"), partial(rows_of, url)
    with db, Pool(int(processes)) as pool:
        for tables in (
            pool.imap_unordered(read, files, 100) if processes != "1" else map(read, files)
        ):
            for insert, rows in zip(inserts, tables, strict=True):
                db.executemany(insert, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
