"""Read a stored PDF's text when search or `changes` asks for it, so that no harvest pays."""

import logging
import re

from marshal_crawl.extract.pdf import HEADER_BYTES, UnreadablePdf, is_pdf, read_pdf
from marshal_crawl.store.bodies import open_body
from marshal_crawl.store.db.database import Database
from marshal_crawl.store.pages.baselines import Version

logger = logging.getLogger(__name__)
# Its dates and ids, in the file's dictionaries and in its XMP.
_STAMP = re.compile(
    rb"/(?:Creation|Mod)Date ?\([^)]{0,40}\)|/ID ?\[[\s<>0-9A-Fa-f]{0,200}\]"
    rb"|<xmp(?:MM)?:(?:\w{1,10}Date|DocumentID|InstanceID)>[^<]{0,80}<"
)


def stored_pdf_text(db: Database, version: Version) -> str | None:
    """Return the text of a binary version, if it is a PDF that has any."""
    body = open_body(db, version.body)
    if not is_pdf(body.head(HEADER_BYTES)):
        return None
    try:
        return read_pdf(body.read()).text
    except UnreadablePdf as problem:
        logger.warning("The PDF %s gives no text. %s.", version.url, problem)
        return None


def is_restamped_pdf(db: Database, old: Version, new: Version) -> bool:
    """Tell whether two bodies are one PDF that was made again, as some are for every request."""
    bodies = open_body(db, old.body), open_body(db, new.body)
    if bodies[0].size != bodies[1].size or not is_pdf(bodies[0].head(HEADER_BYTES)):
        return False
    before, after = (_STAMP.sub(b"", body.read()) for body in bodies)
    return before == after
