"""Reading what a harvest captured."""

import subprocess
from base64 import b64decode
from io import BytesIO

from PIL import Image

from tests.support.site import Reply

RED, GREEN, BLUE = (255, 0, 0), (0, 128, 0), (0, 0, 255)
COLUMNS = "Url,Title,Image,Error"


def square(colour, kind="PNG"):
    file = BytesIO()
    Image.new("RGB", (100, 100), colour).save(file, kind)
    return Reply(file.getvalue(), type=f"image/{kind.lower()}")


def page(body, title="", style=""):
    head = f"<title>{title}</title><style>body {{margin: 0}} img {{display: block}} {style}</style>"
    return f"<!doctype html>{head}{body}"


def block(height, colour="none"):
    return f'<div style="height: {height}px; background: {colour}"></div>'


def image_of(row):
    return Image.open(BytesIO(b64decode(row["Image"])))


def colours(image):
    return {colour for _, colour in image.convert("RGB").getcolors(1 << 24)}


def poppler(row, tool, *arguments):
    return subprocess.run(
        [tool, *arguments], input=b64decode(row["Pdfa"]), capture_output=True, check=True
    ).stdout
