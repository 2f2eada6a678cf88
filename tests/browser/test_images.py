import re
from io import BytesIO

import pytest
from PIL import Image

from marshal_crawl.browser.screenshot import convert
from marshal_crawl.model.options import IMAGE_FORMATS
from tests.browser.looking import (
    BLUE,
    COLUMNS,
    GREEN,
    RED,
    block,
    colours,
    image_of,
    page,
    poppler,
    square,
)
from tests.support.site import Reply, html, redirect

OBSERVED = """<img data-src=/red.png width=100 height=100><script>
new IntersectionObserver(([seen]) => {
  if (seen.isIntersecting) seen.target.src = seen.target.dataset.src
}).observe(document.images[0])</script>"""
ON_SCROLL = """<img width=100 height=100><script>addEventListener("scroll", () => {
  const [image] = document.images;
  if (image.getBoundingClientRect().top < innerHeight) image.src = "/red.png"
})</script>"""


def test_the_last_of_ten_screens_shows_its_lazy_image(serve, product):
    lazy = {
        "/native": "<img src=/red.png loading=lazy width=100 height=100>",
        "/observed": OBSERVED,
        "/on-scroll": ON_SCROLL,
        "/skipped": '<div style="content-visibility: auto; contain-intrinsic-size: 1px">'
        "<img src=/red.png></div>",
    }
    site = serve({path: page(block(8000) + last) for path, last in lazy.items()})
    site.routes |= {"/": html("", *lazy), "/red.png": square(RED)}
    rows = product.harvest(site.url(), "--columns", "Url,Image,Pdfa").by_path()
    for path in lazy:
        image = image_of(rows[path])
        assert (image.size, image.getpixel((50, 8050))) == ((1280, 8100), RED), path
        assert re.search(rb"image +100 +100", poppler(rows[path], "pdfimages", "-list", "-")), path
    assert sorted(site.paths()) == sorted(site.routes)


def test_width_delay_hide_and_traverse(serve, product):
    late = "<script>setTimeout(() => document.body.style.background = 'blue', 600)</script>"
    banner = '<div class=consent style="position: fixed; inset: 0; background: red"></div>'
    scroller = f"<main>{block(3000)}{block(50, 'green')}</main>"
    app = "html, body, main {height: 100%; overflow: hidden} main {overflow: auto}"
    site = serve(
        {
            "/": page(
                '<a href=/app></a><a href=/hero></a><p style="width: 900px">' + late + banner
            ),
            "/app": page(scroller, style=app),
            "/hero": page(
                '<div style="height: 100vh; background: green"></div>' + block(900, "blue")
            ),
        }
    )
    options = ";siteWidth=400;captureDelay=900;hide=.consent;imageSizeMode=traverse"
    rows = product.harvest(site.url() + options, "--columns", COLUMNS).by_path()
    assert (image_of(rows["/"]).size, colours(image_of(rows["/"]))) == ((400, 800), {BLUE})
    app, hero = image_of(rows["/app"]), image_of(rows["/hero"])
    assert (app.size, app.getpixel((9, 3040))) == ((400, 3050), GREEN)
    assert (hero.height, hero.getpixel((9, 799)), hero.getpixel((9, 800))) == (1700, GREEN, BLUE)


def test_tall_and_short_pages_have_the_same_fonts_and_a_mouse(serve, product):
    text = '<div style="height: 800px"><code>a_b</code><p style="font-family: cursive">Text</div>'
    mouse = "@media (hover: hover) and (pointer: fine) {html {background: blue}}"
    site = serve(
        {
            "/": page(text + "<a href=/short></a>" + block(2000), style=mouse),
            "/short": page(text, style=mouse),
        }
    )
    tall, short = map(image_of, product.harvest(site.url(), "--columns", COLUMNS).rows)
    assert (tall.height, short.height, tall.getpixel((9, 2700))) == (2800, 800, BLUE)
    assert tall.crop((0, 0, 1280, 800)).tobytes() == short.tobytes()


def test_a_page_that_draws_nothing_does_not_show_its_tabs_last_page(serve, product):
    site = serve(
        {
            "/": page("<a href=/stalled></a>" + block(2000, "red")),
            "/stalled": page("<link rel=stylesheet href=/slow.css>"),
            "/slow.css": Reply(delay=100),
        }
    )
    rows = product.harvest(site.url(";timeout=5"), "--columns", COLUMNS, status=3).by_path()
    assert RED not in colours(image_of(rows["/stalled"]))


def test_a_very_tall_jpg_is_whole_and_one_past_the_limit_is_refused(serve, product):
    site = serve(
        {
            "/": page("<a href=/endless></a>" + block(69_900) + block(100, "blue"), "Tall"),
            "/endless": page(block(30_000_000)),
        }
    )
    result = product.harvest(site.url(";siteWidth=200;image=JPG"), "--columns", COLUMNS, status=3)
    tall, endless = result.rows
    image = image_of(tall)
    assert (image.format, image.height, tall["Error"]) == ("JPEG", 65_500, None)
    assert image.getpixel((9, 65_490)) == pytest.approx(BLUE, abs=5)
    assert endless["Image"] is None
    assert "MARSHAL_LIMIT_SCREENSHOT_PIXELS" in endless["Error"]
    product.run("export", "Page", "--columns", "Image", "-o", "shots/")
    assert {file.name for file in product.folder.glob("shots/*")} == {"Tall.jpg", "manifest.csv"}


@pytest.mark.parametrize("extension", IMAGE_FORMATS)
def test_each_format(extension):
    image = Image.open(BytesIO(convert(square(GREEN).body, extension)))
    assert image.format == Image.registered_extensions()[f".{extension}"]
    assert image.convert("RGB").getpixel((99, 99)) == pytest.approx(GREEN, abs=3)


def test_what_is_a_page_and_what_is_not(serve, product):
    same = page("<img src=own.png>")
    script = "<script>document.body.style.background = 'red'</script>"
    routes = {
        "/a/": same,
        "/b/": same,
        "/moved": redirect("/b/"),
        "/upload": Reply(
            page(block(9, "blue") + script), headers={"Content-Disposition": "attachment"}
        ),
        "/gone": Reply(page(block(9, "blue")), 404),
        "/untyped": Reply(page(block(9, "blue")), type=None),
        "/leaves": page(block(9, "blue") + "<script>location = 'http://elsewhere.test/'</script>"),
        "/forwards": '<meta http-equiv=refresh content="0; /a/">',
        "/file.pdf": Reply(b"%PDF-1.4", type="application/pdf"),
        "/text": Reply("Text", type="text/plain"),
    }
    site = serve(
        routes | {"/": html("", *routes), "/a/own.png": square(RED), "/b/own.png": square(BLUE)}
    )
    rows = product.harvest(site.url(), "--columns", COLUMNS).by_path()
    seen = {
        path: rows[path]["Image"] and colours(image_of(rows[path])) & {RED, BLUE} for path in routes
    }
    assert seen == dict.fromkeys(routes, {BLUE}) | {  # noqa: RUF024
        "/a/": {RED},
        "/forwards": {RED},
        "/file.pdf": None,
        "/text": None,
    }


def test_an_unchanged_page_is_drawn_with_its_new_style_sheet(serve, product):
    def answer(request):
        if request.headers["If-None-Match"]:
            return Reply(status=304, headers={"ETag": '"1"'})
        return Reply(page("<link rel=stylesheet href=/s.css>"), headers={"ETag": '"1"'})

    site = serve({"/": answer})
    for name, colour in ("red", RED), ("blue", BLUE):
        site.routes["/s.css"] = Reply(f"html {{background: {name}}}", type="text/css")
        (row,) = product.harvest(site.url(), "--columns", COLUMNS).rows
        assert colours(image_of(row)) == {colour}


def test_a_broken_selector_is_refused(serve, product):
    site = serve({"/": html()})
    result = product.harvest(site.url(";hide=div["), "--columns", COLUMNS, status=2)
    assert "hide must be a CSS or XPath selector" in result.stderr
    assert not site.requests


def test_a_right_to_left_page_is_shown_from_its_start(serve, product):
    parked = '<a style="position: absolute; left: -9999px">Skip</a>'
    site = serve({"/": page(f"<html dir=rtl>{parked}{block(2000, 'green')}")})
    [row] = product.harvest(site.url(), "--columns", COLUMNS).rows
    assert colours(image_of(row)) == {GREEN}
