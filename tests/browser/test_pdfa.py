import os
import subprocess
from io import BytesIO

import pikepdf
import pytest
from PIL import Image

from marshal_crawl.browser.failures import RenderFailed
from marshal_crawl.browser.pdfa import make_archival
from tests.browser.looking import GREEN, block, colours, page, poppler, square
from tests.support.site import html

PAGES = {
    "/words": page("<p>日本語のテキスト <b>中文文本</b> Ünïcode 🎉", "日本の題 <&>"),
    "/drawn": page(
        block(200, "green")
        + '<p style="opacity: .5; box-shadow: 0 0 9px red; mix-blend-mode: multiply">Faint</p>'
        '<p style="mask-image: linear-gradient(#000, #0000); backdrop-filter: blur(2px)">Masked</p>'
        '<p style="background: linear-gradient(red, blue) text; color: #0000">Clipped</p>'
        '<svg><linearGradient id=g><stop stop-color=red stop-opacity=".2"/>'
        "<stop offset=1 /></linearGradient>"
        '<circle r=50 fill="url(#g)"/><text y=70>Vector</text></svg>'
        "<img src=/i.png><img src=/i.jpg>"
        '<input value=Typed><a href="javascript:go()">Go</a><a href="mailto:a@b.test">Mail</a>',
        "Drawn",
    ),
    "/no-font": page('<p>Before \U0010fffd after<p style="opacity: .5">Also \U0010fffd<b>.</b>'),
    "/empty": "",
    "/long": page(
        f"<a href=#{'n' * 200}>Name</a><a href=//a.test/{'y' * 40_000}>Far</a><p id={'n' * 200}>.",
        "t" * 40_000,
    ),
}


@pytest.fixture
def rows(serve, product):
    site = serve(PAGES | {"/": html("Start", *PAGES), "/i.png": square((9, 9, 9))})
    site.routes["/i.jpg"] = square((9, 9, 9), "JPEG")
    connection = site.url(";paper=letter")
    return product.harvest(connection, "--columns", "Url,Pdfa,Error", status=3).by_path()


def test_a_pdf_has_the_title_the_text_and_the_backgrounds(rows):
    facts = poppler(rows["/words"], "pdfinfo", "-").decode()
    assert "日本の題 <&>" in facts
    assert "(letter)" in facts
    text = poppler(rows["/words"], "pdftotext", "-", "-").decode()
    assert all(word in text for word in ("日本語のテキスト", "中文文本", "Ünïcode", "🎉"))
    drawn = poppler(rows["/drawn"], "pdftoppm", "-r", "20", "-png", "-")
    assert GREEN in colours(Image.open(BytesIO(drawn)))
    assert [path for path, row in rows.items() if row["Error"]] == ["/no-font"]
    assert "no installed font" in rows["/no-font"]["Error"]
    assert b"Before" in poppler(rows["/no-font"], "pdftotext", "-", "-")


def test_verapdf_passes_them_all(verapdf, rows, product):
    product.run("export", "Page", "--columns", "Pdfa", "-o", "pdfs/")
    files = list(product.folder.glob("pdfs/*.pdf"))
    command = [verapdf / "bin/verapdf", "-f", "2b", "--format", "text", "-v", *files]
    java = os.environ | {"JAVA_HOME": str(verapdf / "lib/jvm")}
    verdicts = subprocess.run(command, env=java, capture_output=True, text=True).stdout
    assert verdicts.count("PASS ") == len(rows), verdicts


def test_an_invalid_file_is_not_passed_off():
    pdf, file = pikepdf.new(), BytesIO()
    sheet = pdf.add_blank_page()
    font = {"/Type": pikepdf.Name.Font, "/Subtype": pikepdf.Name.Type1}
    sheet.Resources = {"/Font": {"/F": font | {"/BaseFont": pikepdf.Name.Helvetica}}}
    sheet.Contents = pdf.make_stream(b"BT /F 9 Tf (Not embedded) Tj ET")
    pdf.save(file)
    with pytest.raises(RenderFailed, match="valid PDF/A"):
        make_archival(file.getvalue(), "https://example.org/")
