"""Making Chromium's PDF a PDF/A-2b."""

import re
from io import BytesIO
from typing import NamedTuple

import pikepdf
import pikepdf.pdfa

from marshal_crawl.browser.failures import RenderFailed
from marshal_crawl.browser.glyphs import drop_missing_glyphs

_FLAVOUR = "2b"
# pikepdf does not judge these, and veraPDF passes them as Chromium draws them. Anything else
# that pikepdf cannot vouch for is refused.
_DRAWN_VALIDLY = re.compile(
    r"pattern|shading|soft mask|Type 3 fonts|unrecognized key", re.IGNORECASE
)
_LONGEST_NAME, _LONGEST_STRING = 127, 32_767
_NO_FONT = (
    "The PDF leaves out characters that no installed font has"
    " (most are in fonts-noto-core, fonts-noto-cjk and fonts-noto-color-emoji)"
)


class Archived(NamedTuple):
    data: bytes
    shortfall: str | None


def make_archival(printed: bytes, url: str) -> Archived:
    """A valid file, or RenderFailed."""
    try:
        return _convert(printed, url)
    except pikepdf.PikepdfError as error:
        raise RenderFailed(f"The browser's PDF cannot be read: {error}") from error


def _convert(printed: bytes, url: str) -> Archived:
    with pikepdf.open(BytesIO(printed)) as pdf:
        if "/ViewerPreferences" in pdf.Root:
            del pdf.Root.ViewerPreferences
        lost_characters = drop_missing_glyphs(pdf)
        _shorten_links(pdf)
        pdf.docinfo.Title = str(pdf.docinfo.get("/Title", url))[: _LONGEST_STRING // 4 - 1]
        pdf.docinfo.Subject = url
        pikepdf.pdfa.prepare(pdf, _FLAVOUR)
        report = pikepdf.pdfa.check(pdf, _FLAVOUR)
        for finding in report.findings:
            if finding.kind == "violation" or not _DRAWN_VALIDLY.search(finding.message):
                raise RenderFailed(f"It cannot be made valid PDF/A: {finding.message[:200]}")
        file = BytesIO()
        pdf.save(file, **report.save_kwargs)
    return Archived(file.getvalue(), _NO_FONT if lost_characters else None)


def _shorten_links(pdf: pikepdf.Pdf) -> None:
    """PDF/A limits names and strings. A long anchor's link goes straight to its place instead."""
    places = pdf.Root.get("/Dests", pikepdf.Dictionary())
    long = {name: place for name, place in places.items() if len(name.encode()) > _LONGEST_NAME}
    for page in pdf.pages:
        for link in page.obj.get("/Annots", pikepdf.Array()).as_list():
            if (name := str(link.get("/Dest"))) in long:
                link.Dest = long[name]
            elif "/A" in link and len(str(link.A.get("/URI"))) > _LONGEST_STRING:
                del link.A
    for name in long:
        del places[name]
