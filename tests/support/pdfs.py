"""Small PDFs, made on the spot."""

from io import BytesIO

import pikepdf

from tests.support.site import Reply


def pdf(*pages, title=None, made="2020", password=None, type="application/pdf"):
    """Return an answer with a PDF. Each page is its text, or else its drawing commands as bytes."""
    document = pikepdf.new()
    font = {"/Type": pikepdf.Name.Font, "/Subtype": pikepdf.Name.Type1}
    font |= {"/BaseFont": pikepdf.Name.Helvetica, "/Encoding": pikepdf.Name.WinAnsiEncoding}
    for content in pages:
        if isinstance(content, str):
            lines = b"".join(b"(%b) '" % line for line in content.encode("cp1252").split(b"\n"))
            content = b"BT /F 12 Tf 14 TL 72 720 Td %b ET" % lines
        page = document.add_blank_page()
        page.Resources = pikepdf.Dictionary({"/Font": {"/F": font}})
        page.Contents = document.make_stream(content)
    document.docinfo["/CreationDate"] = f"D:{made}"
    if title:
        document.docinfo["/Title"] = title
    encryption = password and pikepdf.Encryption(user=password, owner=password)
    document.save(saved := BytesIO(), encryption=encryption, deterministic_id=not password)
    return Reply(saved.getvalue(), type=type)


SCANNED = pdf(b"0 0 100 100 re f")
ENCRYPTED = pdf("Hidden", password="secret")
DAMAGED = Reply(pdf("Lost").body[:150], type="application/pdf")
