"""Opening an uploaded zip, which may be anything. Nothing in it is ever written under its name."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from marshal_crawl.errors import BadInput
from marshal_crawl.export.result_xml import FILES_FOLDER
from marshal_crawl.model.limits import limits, past

_ENCRYPTED = 1


class TooLarge(BadInput):
    def __init__(self, what: str) -> None:
        super().__init__(past("upload_bytes", what) + ".")


@contextmanager
def result_files(file: IO[bytes]) -> Iterator[Iterator[tuple[str, IO[bytes]]]]:
    """Each result file with its name. Attachments and other files are passed over."""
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
