"""Make readable file names that are legal on Windows and cannot name another folder."""

import mimetypes
import re
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import cache, lru_cache
from urllib.parse import unquote

from frostwork import encoding

from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.signatures import file_kind
from marshal_crawl.model.urls import WEB_SCHEMES, without_query

_ILLEGAL = re.compile(r'[\s<>:"/\\|?*\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,5}$")
_STEM_BYTES = 120
_VAGUE_TYPES = ("", "application/octet-stream", "text/plain", "binary/octet-stream")
# Servers give these types to whatever that program opens.
_OFFICE_TYPES = ("application/msword", "application/vnd.ms-excel", "application/vnd.ms-powerpoint")
_OFFICE_EXTENSIONS = (".csv", ".rtf", ".docx", ".xlsx", ".xlsm", ".pptx")
_SERVER_SIDE = (".php", ".asp", ".aspx", ".jsp", ".cgi", ".ashx", ".cfm", ".do")
_MORE_TYPES = {
    "text/javascript": ".js",
    "application/javascript": ".js",
    "application/x-javascript": ".js",
    "application/xhtml+xml": ".xhtml",
    "application/xml": ".xml",
    "application/rss+xml": ".rss",
    "application/atom+xml": ".atom",
    "application/gzip": ".gz",
    "image/webp": ".webp",
    "image/x-icon": ".ico",
    "font/woff": ".woff",
    "font/woff2": ".woff2",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
}


def suggested_name(answer: FetchResult, title: str | None = None) -> str:
    """Suggest a name: the server's own for the file, else the page's title, else the URL's."""
    attachment = _attachment_name(answer)
    if title and not attachment:
        return safe_name(title, _extension_for(answer.media_type, "") or ".html")
    stem, extension = split_extension(attachment or last_segment(answer.url))
    # A download script that names no type sends text/html.
    is_mislabelled = attachment and answer.media_type == "text/html"
    if not is_mislabelled or extension.lower() in ("", *_SERVER_SIDE):
        extension = _extension_for(_type_of(answer, extension), extension)
    return safe_name(stem.removesuffix(extension), extension)


def _type_of(answer: FetchResult, extension: str) -> str:
    """Find a file's type. Where neither the header nor the name tells, the first bytes may."""
    is_unnamed = extension.lower() in ("", *_SERVER_SIDE)
    if is_unnamed and answer.media_type in _VAGUE_TYPES and answer.body is not None:
        kind = file_kind(next(answer.body.chunks(), b""))
        return (kind and kind.media_type) or answer.media_type
    return answer.media_type


def safe_name(stem: str, extension: str) -> str:
    stem = _ILLEGAL.sub(" ", stem[: 4 * _STEM_BYTES]).strip(" .")
    stem = stem.encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(" .") or "file"
    return ("_" if _DEVICE.match(stem) else "") + stem + extension


def split_extension(name: str) -> tuple[str, str]:
    match = _EXTENSION.search(name)
    return (name[: match.start()], match[0]) if match else (name, "")


def _attachment_name(answer: FetchResult) -> str | None:
    disposition = answer.header("content-disposition")
    if disposition is None:
        return None
    raw, message = disposition.encode("latin-1"), Message()
    message["content-type"] = encoding.decode(raw, encoding.detect_encoding(raw, url=answer.url))
    try:
        # `filename*` comes last, and so displaces the ASCII stand-in beside it.
        given = {key.lower(): value for key, value in message.get_params([])}.get("filename", "")
        name = collapse_rfc2231_value(given)
        # .NET encodes a name beyond ASCII as mail does.
        if name.startswith("=?"):
            name = str(make_header(decode_header(name)))
    except (MessageError, LookupError, TypeError, ValueError):
        return None
    return re.split(r"[/\\]", unquote(name) if isinstance(given, str) else name)[-1]


def last_segment(url: str) -> str:
    """Return the name that a URL's path ends in."""
    if not url.startswith(WEB_SCHEMES):
        return "inline"
    path = without_query(url)
    return (
        unquote(path.rstrip("/").rpartition("/")[2]) if path.rstrip("/").count("/") > 2 else "index"
    )


@lru_cache(maxsize=256)
def _extension_for(media_type: str, present: str) -> str:
    if present.lower() in _SERVER_SIDE:
        present = ""
    if present and media_type in _VAGUE_TYPES:
        return present
    if media_type in _OFFICE_TYPES and present.lower() in _OFFICE_EXTENSIONS:
        return present
    if _types().types_map[True].get(present.lower()) == media_type:
        return present
    return _MORE_TYPES.get(media_type) or _types().guess_extension(media_type) or present


@cache
def _types() -> mimetypes.MimeTypes:
    # A table of its own is not changed by what this machine's registry says.
    return mimetypes.MimeTypes()
