"""Pages that are built as real sites are, and whose end a plain capture loses."""

from io import BytesIO
from math import dist

from PIL import Image

from tests.browser.looking import BLUE, GREEN, RED, block, colours, image_of, page, poppler, square
from tests.support.site import html

END = '<div class=end style="height: 90px; background: green">END</div>'
LONG = f"START{block(3000)}{END}"
LOCK = "html, body {height: 100%; overflow: hidden}"
WINDOW = "position: fixed; inset: 0;"


def on_sight(action):
    return (
        f"<script>new IntersectionObserver((all) => all.forEach((seen) => {action}))"
        ".observe(document.querySelector('.end'))</script>"
    )


def in_shadow(content):
    return f"<x-part><template shadowrootmode=open>{content}</template></x-part>"


def harvest(serve, product, pages):
    others = {"/green.png": square(GREEN), "/inner": page(LONG), "/linked": page("")}
    site = serve(pages | others | {"/": html("", *pages)})
    connection = site.url(";siteWidth=400;hide=.consent;javascript=true")
    return product.harvest(connection, "--columns", "Url,Image,Pdfa,Error").by_path()


def sheets(row):
    """Which of red and green each sheet of the PDF has."""
    count = poppler(row, "pdftotext", "-", "-").count(b"\f")
    for number in map(str, range(1, count + 1)):
        drawn = poppler(row, "pdftoppm", "-r", "20", "-png", "-f", number, "-l", number, "-")
        # Chromium may print an image as a JPEG, which shifts its colours a little.
        found = colours(Image.open(BytesIO(drawn)))
        yield {colour for colour in (RED, GREEN) if any(dist(colour, each) < 9 for each in found)}


def test_the_end_of_a_page_is_in_both_captures(serve, product):
    consent = f'<div class=consent style="{WINDOW} background: red"></div>'
    lazy = f"{block(3000)}<img class=end height=90>"
    lazy += on_sight("seen.isIntersecting && (seen.target.src = '/green.png')")
    fading = LONG + block(2000) + on_sight("seen.target.style.opacity = +seen.isIntersecting")
    appear = "@keyframes appear {from {opacity: 0}} .end {animation: appear 1s 99s both}"
    pages = {
        "/full-height": page(LONG, style="html, body {height: 100%; overflow-x: hidden}"),
        "/locked": page(lazy + consent, style=LOCK),
        "/pinned": page(lazy + consent, style="body {position: fixed; width: 100%}"),
        "/smooth": page(f'<div style="{WINDOW} overflow: hidden">{LONG}</div>{block(3200)}'),
        "/fading": page(fading, style=".end {opacity: 0; transition: opacity 9s}"),
        "/webgl": page(
            "<canvas id=map></canvas><script>const gl = map.getContext('webgl');"
            "gl.clearColor(0, 128 / 255, 0, 1); gl.clear(gl.COLOR_BUFFER_BIT)</script>"
        ),
        "/animated": page(LONG, style=appear),
        "/timeline": page(LONG, style=appear + ".end {animation-timeline: view()}"),
        "/shadow": page(
            block(9000) + in_shadow("<a href=/linked></a><img loading=lazy src=/green.png>")
        ),
    }
    rows = harvest(serve, product, pages)
    for path in pages:
        assert GREEN in colours(image_of(rows[path])), path
        assert any(GREEN in sheet for sheet in sheets(rows[path])), path
    assert "/linked" in rows


def test_the_end_of_a_box_is_on_paper(serve, product):
    pane = f'<div style="height: 100vh; overflow: auto">{LONG}</div>'
    pages = {
        "/box": page(block(2000) + pane),
        "/shadow": page(in_shadow(pane)),
        "/frame": page("<iframe src=/inner></iframe>"),
        "/unprintable": page(LONG, style="@media print {body {display: none}}"),
        "/own-paper": page(
            '<p style="width: 1200px" align=right>END', style="@page {size: A6; margin: 3cm}"
        ),
    }
    rows = harvest(serve, product, pages)
    for path in pages:
        assert b"END" in poppler(rows[path], "pdftotext", "-", "-"), path


def test_panes_and_frames_that_hold_the_page_are_whole(serve, product):
    other = serve({"/": page(LONG)})
    full = "display: block; border: 0; width: 100%; height: 100vh"
    rows_in_sight = """<div style="height: 9000px"><ul></ul></div><script>(onscroll = () => {
        const first = Math.floor(scrollY / 100), list = document.querySelector("ul");
        list.style.translate = `0 ${first * 100}px`;
        list.innerHTML = [...Array(9).keys()].map((n) => `<li>${first + n}`).join("")
    })()</script>"""
    pages = {
        "/pane": page(f'<div style="{full}; overflow: auto">{LONG}</div>', style=LOCK),
        "/foreign": page(f'<iframe style="{full}" src="{other.url()}"></iframe>'),
        "/frameset": '<frameset rows="60,*"><frame src=/short><frameset cols="25%,*">'
        "<frame src=/short><frame src=/inner></frameset></frameset>",
    }
    others = {"/inner": page(LONG), "/short": page("Menu")}
    others["/recycled"] = page(rows_in_sight, style="li {height: 100px}")
    site = serve(pages | others | {"/": html("", *pages, "/recycled")})
    columns = ("--columns", "Url,Image,Pdfa,Error")
    rows = product.harvest(site.url(";siteWidth=400;maxdepth=2"), *columns, status=3).by_path()
    for path in pages:
        assert rows[path]["Error"] is None
        assert GREEN in colours(image_of(rows[path])), path
        assert b"END" in poppler(rows[path], "pdftotext", "-", "-"), path
    assert "only the rows in sight" in rows["/recycled"]["Error"]


def test_what_is_fixed_to_the_window_covers_no_text(serve, product):
    bar = '<div style="position: fixed; width: 100%; height: 90px; background: {}: 0"></div>'
    bars = bar.format("red; top") + block(3000) + bar.format("green; bottom")
    behind = f"{WINDOW} z-index: -1; background: blue"
    backdrops = {
        "/layer": page(f'<div style="{behind}"></div>{LONG}'),
        "/before": page(LONG, style=f"body::before {{content: ''; {behind}}}"),
        "/attached": page(LONG, style="body {background: linear-gradient(blue, blue) fixed}"),
    }
    scrolled = page(bars + "<script>scrollTo(0, 900)</script>")
    rows = harvest(serve, product, backdrops | {"/bars": scrolled})
    image = image_of(rows["/bars"])
    assert (image.getpixel((9, 9)), image.getpixel((9, 2990))) == (RED, GREEN)
    assert not {RED, GREEN} & colours(image.crop((0, 90, 400, 2910)))
    first, *middle, last = sheets(rows["/bars"])
    assert (first, any(middle), last) == ({RED}, False, {GREEN})
    for path in backdrops:
        assert image_of(rows[path]).getpixel((9, 2000)) == BLUE, path
