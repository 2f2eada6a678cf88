"""Where Chromium is."""

import os
import shutil
import sys
from pathlib import Path

from marshal_crawl.errors import MarshalError

VARIABLE = "MARSHAL_CHROMIUM"
# The headless shell comes first: it starts sooner and draws faster.
_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "msedge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_INSTALL = {
    "win32": "winget install Google.Chrome",
    "darwin": "brew install --cask google-chrome",
}.get(
    sys.platform,
    "sudo apt-get install chromium-headless-shell chromium-sandbox"
    " fonts-liberation fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji",
)


def find_chromium() -> Path:
    if chosen := os.environ.get(VARIABLE):
        if found := shutil.which(Path(chosen).expanduser()):
            return Path(found)
        raise MarshalError(f"{VARIABLE} names {chosen}, which is not a program that can be run.")
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return Path(found)
    raise MarshalError(
        f"This needs Chromium, which is not on PATH. Name it in {VARIABLE}, or run: {_INSTALL}"
    )
