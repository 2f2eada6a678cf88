"""Convert Chromium's PDF to PDF/A-2b."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

import pikepdf
import pikepdf.pdfa
from pikepdf import Array, ContentStreamInstruction, Dictionary, Name, Object, Operator, String

from marshal_crawl.browser.errors import RenderFailed

# Chromium writes the text of a composite font as hex strings, four digits to a glyph.
_MAY_SHOW_GLYPH_0 = re.compile(rb"<(?:[0-9A-Fa-f]{4})*?0000")
_PLACE_OR_TARGET = re.compile(
    rb"/(?:Rect \[|XYZ)(?: -?\d{1,9}(?:\.\d+)?)+ \]|/Dest /\S+|/StructParent \d+"
    rb"|/(?:URI|Contents) \((?:[^\\()]|\\.)*+\)"
)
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


def drop_missing_glyphs(pdf: pikepdf.Pdf) -> bool:
    """Leave a gap in place of each. Return whether there were any."""
    dropped = False
    for page in pdf.pages:
        page.contents_coalesce()
        if "/Contents" in page.obj:
            dropped |= _drop_from(page.obj.Contents, page.obj.get("/Resources"))
    for each in pdf.objects:
        if isinstance(each, pikepdf.Stream) and "/Resources" in each:
            dropped |= _drop_from(each, each.Resources)
    return dropped


def _drop_from(stream: Object, resources: Object | None) -> bool:
    if resources is None or not _MAY_SHOW_GLYPH_0.search(stream.read_bytes()):
        return False
    fonts = resources.get("/Font", Dictionary())
    instructions = pikepdf.parse_content_stream(stream)
    font: Object | None = None
    dropped = False
    for index, instruction in enumerate(instructions):
        operator = str(instruction.operator)
        if operator == "Tf":
            font = fonts.get(str(instruction.operands[0]))
        elif operator == "Tj" and font is not None and font.Subtype == Name.Type0:
            text = bytes(instruction.operands[0])
            glyphs = [text[start : start + 2] for start in range(0, len(text), 2)]
            if b"\0\0" in glyphs:
                gap = -_width_of_glyph_0(font.DescendantFonts[0])
                parts = Array([gap if glyph == b"\0\0" else String(glyph) for glyph in glyphs])
                instructions[index] = ContentStreamInstruction([parts], Operator("TJ"))
                dropped = True
    if dropped:
        stream.write(pikepdf.unparse_content_stream(instructions))
    return dropped


def _width_of_glyph_0(font: Object) -> float:
    widths = font.get("/W", Array())
    if len(widths) and widths[0] == 0:
        return float(widths[1][0] if isinstance(widths[1], Array) else widths[2])
    return float(font.get("/DW", 1000))


class Archived(NamedTuple):
    data: bytes
    shortfall: str | None


def make_archival(printed: bytes, url: str) -> Archived:
    """Return a valid file, or raise RenderFailed."""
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
        with _one_link_of_each_form(pdf):
            report = pikepdf.pdfa.check(pdf, _FLAVOUR)
        for finding in report.findings:
            if finding.kind == "violation" or not _DRAWN_VALIDLY.search(finding.message):
                raise RenderFailed(f"It cannot be made valid PDF/A: {finding.message[:200]}")
        file = BytesIO()
        pdf.save(file, **report.save_kwargs)
    return Archived(file.getvalue(), _NO_FONT if lost_characters else None)


@contextmanager
def _one_link_of_each_form(pdf: pikepdf.Pdf) -> Iterator[None]:
    """Hide the links and anchors that differ from another only in their place and their target.

    Checking each would be most of a PDF's cost, and `_shorten_links` has seen to their lengths.
    """
    forms: set[bytes] = set()

    def is_new(each: Object) -> bool:
        form = _PLACE_OR_TARGET.sub(b"", each.unparse(resolved=True))
        is_known = form in forms
        forms.add(form)
        return not is_known

    hidden: list[tuple[Object, str, Object]] = [
        (page.obj, "/Annots", page.obj.Annots) for page in pdf.pages if "/Annots" in page.obj
    ]
    for page, key, links in hidden:
        page[key] = Array([link for link in links.as_list() if is_new(link)])
    if (places := pdf.Root.get("/Dests")) is not None:
        hidden.append((pdf.Root, "/Dests", places))
        pdf.Root.Dests = Dictionary({name: at for name, at in places.items() if is_new(at)})
    try:
        yield
    finally:
        for owner, key, whole in hidden:
            owner[key] = whole


def _shorten_links(pdf: pikepdf.Pdf) -> None:
    """Keep to PDF/A's limits on names and strings. A long anchor's link goes straight there."""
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
