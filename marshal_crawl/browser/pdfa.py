"""The page as PDF/A-2b."""

import asyncio
from base64 import b64decode
from io import BytesIO
from typing import NamedTuple

import pikepdf
import pikepdf.pdfa

from marshal_crawl.browser.failures import RenderFailed
from marshal_crawl.browser.glyphs import drop_missing_glyphs
from marshal_crawl.browser.tab import Tab
from marshal_crawl.model.captures import PAPERS

_INCH = 25.4
_FLAVOUR = "2b"
_NO_FONT = (
    "The PDF leaves out characters that no installed font has"
    " (most are in fonts-noto-core, fonts-noto-cjk and fonts-noto-color-emoji)"
)


class Archived(NamedTuple):
    data: bytes
    shortfall: str | None


async def print_page(tab: Tab, paper: str) -> bytes:
    width, height = PAPERS[paper]
    printed = await tab.tools.send(
        "Page.printToPDF",
        paperWidth=width / _INCH,
        paperHeight=height / _INCH,
        printBackground=True,
        generateTaggedPDF=False,
    )
    return b64decode(printed["data"])


async def make_archival(printed: bytes, url: str) -> Archived:
    """A valid file, or RenderFailed."""
    try:
        return await asyncio.to_thread(_convert, printed, url)
    except pikepdf.PikepdfError as error:
        raise RenderFailed(f"The browser's PDF cannot be read: {error}") from error


def _convert(printed: bytes, url: str) -> Archived:
    with pikepdf.open(BytesIO(printed)) as pdf:
        if "/ViewerPreferences" in pdf.Root:
            del pdf.Root.ViewerPreferences
        lost_characters = drop_missing_glyphs(pdf)
        pdf.docinfo.Subject = url
        pikepdf.pdfa.prepare(pdf, _FLAVOUR)
        report = pikepdf.pdfa.check(pdf, _FLAVOUR)
        if report.violations:
            raise RenderFailed(f"It would not be valid PDF/A: {report.violations[0].message}")
        file = BytesIO()
        pdf.save(file, **report.save_kwargs)
    return Archived(file.getvalue(), _NO_FONT if lost_characters else None)
