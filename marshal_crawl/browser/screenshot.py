"""Draw the whole page as an image."""

import asyncio
from base64 import b64decode
from io import BytesIO

from marshal_crawl.browser.errors import RenderFailed
from marshal_crawl.browser.tab import Tab
from marshal_crawl.model.limits import limit_exceeded, limits
from marshal_crawl.model.options import Options

_JPEG = ("JPEG", 65_500, {"quality": 90, "subsampling": 0})
_TIFF = ("TIFF", None, {"compression": "tiff_adobe_deflate"})
# Pillow's name for each format, the longest side that the format can hold, and how to save it.
_FORMATS: dict[str, tuple[str, int | None, dict[str, int] | dict[str, str]]] = {
    "bmp": ("BMP", None, {}),
    "gif": ("GIF", 65_535, {}),
    "jpg": _JPEG,
    "jpeg": _JPEG,
    "tif": _TIFF,
    "tiff": _TIFF,
}


async def take_screenshot(tab: Tab, options: Options, left: float, height: int) -> bytes:
    width = options.site_width
    if width * height > limits().screenshot_pixels:
        raise RenderFailed(
            limit_exceeded("screenshot_pixels", f"The page is {width:,} by {height:,} pixels")
        )
    # Always PNG: for a tall page, Chromium's own JPEG is empty.
    shot = await tab.tools.send(
        "Page.captureScreenshot",
        format="png",
        optimizeForSpeed=True,
        clip={"x": left, "y": 0, "width": width, "height": height, "scale": 1},
    )
    png = b64decode(shot["data"])
    if not png:
        raise RenderFailed("The browser could not draw the page")
    return await asyncio.to_thread(convert, png, options.image)


def convert(png: bytes, extension: str) -> bytes:
    """Return the image in this format, scaled down if it is too tall for that."""
    if extension == "png":
        return png
    from PIL import Image, PngImagePlugin

    name, longest, settings = _FORMATS[extension]
    # Image.open would apply its own limit on pixels, which is lower than ours.
    image: Image.Image = PngImagePlugin.PngImageFile(BytesIO(png))
    if image.mode != "RGB":
        image = image.convert("RGB")
    if longest and image.height > longest:
        width = max(1, image.width * longest // image.height)
        image = image.resize((width, longest), Image.Resampling.LANCZOS)
    file = BytesIO()
    image.save(file, name, **settings)
    return file.getvalue()
