"""Tell a file's kind by its first bytes."""

from typing import NamedTuple


class FileKind(NamedTuple):
    # Empty for a container, which may be any Office file.
    media_type: str
    extension: str


_KINDS = {
    b"%PDF-": FileKind("application/pdf", ".pdf"),
    b"\x89PNG": FileKind("image/png", ".png"),
    b"\xff\xd8\xff": FileKind("image/jpeg", ".jpg"),
    b"GIF8": FileKind("image/gif", ".gif"),
    b"II*\0": FileKind("image/tiff", ".tif"),
    b"MM\0*": FileKind("image/tiff", ".tif"),
    b"PK\x03\x04": FileKind("", ""),
    b"\xd0\xcf\x11\xe0": FileKind("", ""),
}
_SIGNATURES = tuple(_KINDS)


def file_kind(start: bytes) -> FileKind | None:
    """Return the kind of a binary file that starts with these bytes."""
    if start.startswith(_SIGNATURES):
        return next(kind for signature, kind in _KINDS.items() if start.startswith(signature))
    # Text may start with these two letters, but has no zeros behind them.
    is_bitmap = start.startswith(b"BM") and start[6:10] == bytes(4)
    return FileKind("image/bmp", ".bmp") if is_bitmap else None


def extension_of(data: bytes) -> str:
    kind = file_kind(data)
    return kind.extension if kind else ""
