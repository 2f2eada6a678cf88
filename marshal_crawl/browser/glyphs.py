"""PDF/A forbids the glyph that stands for a character which no font has: glyph 0."""

import re

import pikepdf
from pikepdf import Array, ContentStreamInstruction, Dictionary, Name, Object, Operator, String

# Chromium writes the text of a composite font as hex strings, four digits to a glyph.
_MAY_SHOW_GLYPH_0 = re.compile(rb"<(?:[0-9A-Fa-f]{4})*?0000")


def drop_missing_glyphs(pdf: pikepdf.Pdf) -> bool:
    """Leave a gap in place of each. Returns whether there were any."""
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
