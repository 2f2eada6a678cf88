"""Store an uploaded zip of result files: all of it, or nothing if any of it is wrong."""

import hashlib
import pickle
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import orjson
from lxml import etree

from marshal_crawl.errors import BadInput
from marshal_crawl.export.result_xml import FILES_FOLDER
from marshal_crawl.model.limits import MB, limit_exceeded, limits
from marshal_crawl.model.urls import WEB_SCHEMES, without_userinfo
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.search.uploads import Uploaded, add_receipt, open_theme, store_uploaded

_ENCRYPTED = 1
_KEY_CHARACTERS, _VERSION_DIGITS = 500, 15
IN_MEMORY_BYTES = 16 * MB
_RECORDS_AT_ONCE, _CHARACTERS_AT_ONCE = 5000, 8 * MB


class TooLarge(BadInput):
    def __init__(self, what: str) -> None:
        super().__init__(limit_exceeded("upload_bytes", what) + ".")


@contextmanager
def result_files(file: IO[bytes]) -> Iterator[Iterator[tuple[str, IO[bytes]]]]:
    """Give each result file with its name. Attachments and other files are passed over."""
    try:
        with ZipFile(file) as archive:
            members = archive.infolist()
            # zipfile reads no more of a member than its stated size.
            if sum(member.file_size for member in members) > limits().upload_bytes:
                raise TooLarge("The zip expands to too many bytes")
            wanted = [member for member in members if _is_result_file(member)]
            if members and not wanted:
                raise BadInput("The zip holds no result file: none of its names ends in .xml.")
            yield _opened(archive, wanted)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise BadInput(f"The upload is not a sound zip: {str(error)[:200]}.") from None


def _opened(archive: ZipFile, members: list[ZipInfo]) -> Iterator[tuple[str, IO[bytes]]]:
    for member in members:
        with archive.open(member) as stream:
            yield member.filename[:200], stream


def _is_result_file(member: ZipInfo) -> bool:
    # Windows' rules know both kinds of slash, and drives.
    path, shown = PureWindowsPath(member.filename), repr(member.filename[:200])
    if path.anchor or ".." in path.parts or member.header_offset < 0:
        raise BadInput(f"The zip names a path outside itself: {shown}.")
    # zipfile puts no bound on what one piece of bzip2 or LZMA expands to.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.flag_bits & _ENCRYPTED:
        raise BadInput(f"{shown} must be stored or deflated, and not encrypted.")
    is_aside = path.parts[-2:-1] == (FILES_FOLDER,) or path.name.startswith("._")
    return member.filename.lower().endswith(".xml") and not is_aside


def read_result_file(stream: IO[bytes], theme: str, names: set[str]) -> Iterator[Uploaded]:
    """Yield one record at a time, however large the file.

    The fields' names are added to `names`.
    """
    parts = etree.iterparse(
        stream,
        tag=("extraction", "item"),
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,
    )
    head = None
    try:
        for _, element in parts:
            parent = element.getparent()
            # A field may be named `item` too.
            if parent is not None and parent.getparent() is not None and _is_item(element, parent):
                head = head or _read_head(element.getroottree(), theme)
                yield _read_item(element, *head, names)
                # The parser may still be working behind this element, so only earlier ones go.
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    _require_item(parent[0])
                    del parent[0]
    except etree.XMLSyntaxError as error:
        raise BadInput(f"It is not well-formed XML: {error.msg}.") from None
    if head is None:
        _read_head(parts.root.getroottree(), theme)
    _refuse_strays(parts.root)


def _refuse_strays(root: Any) -> None:
    """Refuse unknown elements. A record that was passed over would be confirmed and lost."""
    for part in root.iterchildren("*"):
        if part.tag == "records":
            for element in part:
                _require_item(element)
        elif (stray := next(part.iter("{*}item"), None)) is not None:
            raise BadInput(f"Line {stray.sourceline}: an item belongs in extraction/records.")


def _require_item(element: Any) -> None:
    if element.tag != "item":
        raise BadInput(f"Line {element.sourceline}: records holds item elements, and no others.")


def _is_item(element: Any, parent: Any) -> bool:
    is_in_records = parent.tag == "records" and parent.getparent().getparent() is None
    return bool(element.tag == "item" and is_in_records)


def _read_head(tree: Any, theme: str) -> tuple[int, str]:
    """Return when the page was fetched, and its URL."""
    root = tree.getroot()
    if tree.docinfo.doctype or root.tag != "extraction":
        raise BadInput(
            "A result file has the root element extraction, no namespace and no DOCTYPE."
        )
    head = {child.tag: (child.text or "").strip() for child in root}
    if head.get("theme") != theme:
        raise BadInput(f"Its theme is {head.get('theme', '')[:100]!r}, not {theme!r}.")
    url = head.get("realpath") or head.get("fullpath", "")
    # A hit's URL becomes a link, and `javascript:` must not.
    if not url.lower().startswith(WEB_SCHEMES):
        raise BadInput("It needs an http or https URL as realpath or fullpath, before its records.")
    fetched_at = 0
    with suppress(ValueError, OverflowError):
        fetched_at = int(datetime.fromisoformat(head.get("createdate", "")).timestamp() * 1000)
    return fetched_at, without_userinfo(url)


def _read_item(item: Any, fetched_at: int, url: str, names: set[str]) -> Uploaded:
    key, version = item.get("key", ""), item.get("version", "")
    if not 0 < len(key) <= _KEY_CHARACTERS:
        raise BadInput(f"Line {item.sourceline}: an item needs a key of 1 to 500 characters.")
    if not version.isdecimal() or len(version) > _VERSION_DIGITS:
        raise BadInput(f"Line {item.sourceline}: an item needs a whole number as its version.")
    fields: dict[str, Any] = {}
    for field in item:
        if not isinstance(name := field.tag, str) or name in fields:
            advice = "Put several values in value elements inside it."
            raise BadInput(f"Line {field.sourceline}: a field has one element. {advice}")
        fields[name] = _value(field)
    names.update(fields)
    gone = item.get("gone", "false").lower() not in ("false", "0")
    return Uploaded(key, int(version), fetched_at, int(gone), url, orjson.dumps(fields).decode())


def _value(element: Any) -> Any:
    if not len(element):
        # An attachment is known by its URL.
        return element.get("url") or element.text
    if all(child.tag == "value" for child in element):
        return [child.get("url") or "".join(child.itertext()) for child in element]
    return " ".join(element.itertext())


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
