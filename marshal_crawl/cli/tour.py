"""Run the demo: a real harvest of the bundled site, and a look at its tables."""

import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from marshal_crawl.cli.progress import harvest_with_progress
from marshal_crawl.cli.terminal import print_table
from marshal_crawl.demo.server import demo_site
from marshal_crawl.export.tables import select, stored_rows
from marshal_crawl.model.job import read_job
from marshal_crawl.model.tables import PAGE
from marshal_crawl.store.db.connect import open_store

_ROWS_SHOWN = 5
_STOPS = {
    "Page": "Url,StatusCode,Depth,TitlePath",
    "Page-AHref": "Position,Href,Content",
    "Page-Header": "Name,Value",
    "Page-Image": "Url,Alt,SuggestedName,ContentLength",
    "Page-Link": "Rel,Name,StatusCode,MD5",
    "Page-Meta": "Name,Content,Charset",
    "Page-Script": "Url,Src,ContentType",
    "skipped": "Url,Reason,ParentUrl",
}


def take_tour() -> None:
    with demo_site() as url, tempfile.TemporaryDirectory() as folder:
        store = str(Path(folder, "demo.db"))
        print(f"$ marshal-crawl harvest {url} --tables all", flush=True)
        job = read_job(PAGE, [("url", url), ("tables", "all"), ("proxy", "none")])
        harvest_with_progress(job, store, None)
        with open_store(store) as db:
            for table, columns in _STOPS.items():
                print(f"\n$ marshal-crawl export {table} --columns {columns} -o FILE")
                rows = islice(stored_rows(db, select(table, None, None, columns)), _ROWS_SHOWN)
                print_table(columns.split(","), (list(row.values()) for row in rows))
    print("\nNow try a site of your own: marshal-crawl harvest 'URL;maxDepth=2' -o pages.csv")


def serve_demo(port: int) -> None:
    with demo_site(port) as url, suppress(KeyboardInterrupt):
        print(f"The demo site is at {url} until Ctrl-C.", file=sys.stderr, flush=True)
        while True:
            time.sleep(3600)
