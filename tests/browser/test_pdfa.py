import os
import subprocess
from io import BytesIO

import pikepdf
import pytest
from PIL import Image

from marshal_crawl.browser.errors import RenderFailed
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


def test_nothing_is_cut_off_the_paper(serve, product):
    def table(columns):
        return f"<table><tr><td>START{'<td>something' * columns}<td>END</table>"

    endless = '<p style="width: 50000px">START END'
    scrolling = '<div style="overflow: auto; height: 100vh">'
    pages = {
        "/layout": page('<div style="width: 1240px">START<p align=right>END</div>'),
        "/table": page(table(40)),
        "/right-to-left": page(table(40), style="html {direction: rtl}"),
        "/parked": page(
            "<html dir=rtl>START END<a>x", style="a {position: absolute; left: -9999px}"
        ),
        "/vertical": page(f"START{'<p>a' * 99} END", style="* {writing-mode: vertical-rl}"),
        "/rebuilt": page("START END<script>onresize = () => document.body.remove()</script>"),
        "/boxed": page(f'<div style="overflow-x: auto">{table(30)}</div>'),
        "/code": page(f'<pre style="overflow: auto">START {"word " * 3000}END</pre>'),
        "/app": page(f"{scrolling}START{block(3000)}END", style="body {overflow: hidden}"),
        "/slides": page(endless, style="body {overflow-x: hidden}"),
        "/endless": page(endless),
    }
    measuring = page("<script>document.title = innerWidth + ' ' + matchMedia('print').matches")
    site = serve(pages | {"/": html("", *pages, "/later"), "*": measuring + "</script>"})
    site.routes["/later"] = html("", *(f"/then{n}" for n in range(8)))
    columns = ("--columns", "Url,Title,Pdfa,Error")
    rows = product.harvest(site.url(";javascript=true"), *columns, status=3).by_path()
    for path in pages:
        text = poppler(rows[path], "pdftotext", "-", "-")
        assert (b"START" in text, b"END" in text) == (True, True), path
    assert [path for path, row in rows.items() if row["Error"]] == ["/endless"]
    assert "50,000 pixels wide" in rows["/endless"]["Error"]
    assert {rows[f"/then{n}"]["Title"] for n in range(8)} == {"1280 false"}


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


@pytest.mark.parametrize(
    ("odd", "is_valid"), [({}, True), ({"/A": {"/S": pikepdf.Name.Launch}}, False)]
)
def test_all_links_are_kept_and_an_odd_one_among_them_is_checked(odd, is_valid):
    pdf, file = pikepdf.new(), BytesIO()
    links = [
        {
            "/Type": pikepdf.Name.Annot,
            "/Subtype": pikepdf.Name.Link,
            "/F": 4,
            "/Rect": [0, n, 9, 99],
        }
        | {"/A": {"/S": pikepdf.Name.URI, "/URI": f"https://example.org/({n})"}}
        for n in range(9)
    ]
    links[5] |= odd
    pdf.add_blank_page().Annots = [pdf.make_indirect(pikepdf.Dictionary(each)) for each in links]
    pdf.save(file)
    if not is_valid:
        with pytest.raises(RenderFailed, match="valid PDF/A"):
            make_archival(file.getvalue(), "https://example.org/")
        return
    with pikepdf.open(BytesIO(make_archival(file.getvalue(), "https://example.org/").data)) as made:
        assert [link.A.URI for link in made.pages[0].Annots] == [e["/A"]["/URI"] for e in links]
