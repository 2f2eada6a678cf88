"""Print the whole page. Left to itself, Chromium cuts off what is wider than the sheet."""

from base64 import b64decode
from typing import NamedTuple

from marshal_crawl.browser.tab import Tab
from marshal_crawl.model.options import PAPERS

_MM_TO_THE_INCH, _PIXELS_TO_THE_INCH = 25.4, 96
_MARGINS_MM = 20
_SMALLEST_SCALE = 0.1
# Print styles that leave less of the text are there to stop printing, or to print one coupon.
_LEAST_PRINTED = 0.05


class Printed(NamedTuple):
    data: bytes
    shortfall: str | None


async def print_page(tab: Tab, paper: str) -> Printed:
    width, height = PAPERS[paper]
    room = round((width - _MARGINS_MM) / _MM_TO_THE_INCH * _PIXELS_TO_THE_INCH)
    on_screen = await tab.call("charactersOnShow")
    async with tab.as_on_paper(room):
        if await tab.call("charactersOnShow") < on_screen * _LEAST_PRINTED:
            await tab.tools.send("Emulation.setEmulatedMedia", media="screen")
        await tab.measure_frames()
        needed = await tab.call("arrangeForPaper", tab.width)
        scale = room / needed if needed > room else 1
        printed = await tab.tools.send(
            "Page.printToPDF",
            paperWidth=width / _MM_TO_THE_INCH,
            paperHeight=height / _MM_TO_THE_INCH,
            scale=max(scale, _SMALLEST_SCALE),
            printBackground=True,
            generateTaggedPDF=False,
        )
    cut = f"The page is {needed:,} pixels wide, so the PDF may cut it off: choose a larger paper"
    return Printed(b64decode(printed["data"]), cut if scale < _SMALLEST_SCALE else None)
