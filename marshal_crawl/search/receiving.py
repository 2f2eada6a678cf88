"""Storing an uploaded zip: all of it, or nothing if any of it is wrong."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import MB
from marshal_crawl.search.result_files import read_result_file
from marshal_crawl.search.zips import result_files
from marshal_crawl.store.database import Database
from marshal_crawl.store.uploads import Uploaded, add_receipt, open_theme, store_uploaded

IN_MEMORY_BYTES = 16 * MB
_RECORDS_AT_ONCE, _CHARACTERS_AT_ONCE = 5000, 8 * MB


def receive(
    db: Database, theme: str, archive: IO[bytes], after: str, private: bool
) -> dict[str, int | str]:
    """Gives the counts and a receipt, which stands for this upload and for those of `after`."""
    counts, names, batches = Counter(stored=0, unchanged=0, outdated=0), set[str](), 0
    # Set aside until all is read, so that neither memory nor a transaction grows with the zip.
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as checked:
        for batch in _batches(archive, theme, names):
            pickle.dump(batch, checked)
            batches += 1
        open_theme(db, theme, private, names)
        checked.seek(0)
        for _ in range(batches):
            counts.update(store_uploaded(db, theme, pickle.load(checked)))
    receipt = after if after and not batches else _receipt(archive, f"{theme}/{after}")
    add_receipt(db, receipt)
    return {**counts, "receipt": receipt}


def _batches(archive: IO[bytes], theme: str, names: set[str]) -> Iterator[list[Uploaded]]:
    batch: list[Uploaded] = []
    size = 0
    with result_files(archive) as files:
        for name, stream in files:
            try:
                for record in read_result_file(stream, theme, names):
                    batch.append(record)
                    size += len(record.fields)
                    if len(batch) == _RECORDS_AT_ONCE or size > _CHARACTERS_AT_ONCE:
                        yield batch
                        batch, size = [], 0
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from None
    if batch:
        yield batch


def _receipt(archive: IO[bytes], earlier: str) -> str:
    digest = hashlib.sha256(earlier.encode())
    archive.seek(0)
    while chunk := archive.read(MB):
        digest.update(chunk)
    return digest.hexdigest()[:32]
