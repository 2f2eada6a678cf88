"""Find Chromium, and run it once for the process: at first need, and again whenever it has died."""

import asyncio
import logging
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from playwright.async_api import Browser, CDPSession
from scrapy.settings import Settings
from scrapy_playwright.handler import Config
from scrapy_playwright.provider import PlaywrightBrowserProvider

from marshal_crawl.browser.driver import Driver, first_line
from marshal_crawl.browser.errors import BrowserLost
from marshal_crawl.errors import MarshalError
from marshal_crawl.model.limits import MB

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
_ARGUMENTS = [
    # Chromium itself can reach nothing, not even by address. The gateway answers its requests.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    # A frame in a process of its own would be out of the sight of its tab's gateway.
    "--disable-site-isolation-trials",
    # Emulating a graphics card is slower than drawing without one.
    "--disable-gpu",
    "--font-render-hinting=none",
    # The last three replace Playwright's switches of the same name, and so begin with its values.
    # Chrome would load the pop-ups of its address bar, which are web pages, for every window.
    "--disable-features=AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,"
    "SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning,"
    "AvoidCorsURLLoaderRestartOnRedirect,TcpPortRandomizationWin,OptimizationHints,"
    "NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch,msForceBrowserSignIn,"
    "msEdgeUpdateLaunchServicesPreferredVersion,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    # A tab keeps its main frame, and with it its compositor, from one page to the next.
    "--enable-features=CDPScreenshotNewSurface,SkipListAccountsWithoutGaiaCookies,"
    "RenderDocument:level/subframe",
    # What is below the window is painted too. captureBeyondViewport would switch that on for each
    # screenshot, which resets the default fonts and lays the page out again after it was measured.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,"
    "availablePointerTypes=4,mainFrameClipsContent=false",
]
_MOST_BUSY_TABS = 24
_IDLE_SECONDS = 120.0
_LAUNCH_SECONDS = 120.0
_LAUNCHES = 3
_SHARED_BYTES = 3500 * MB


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


@dataclass(eq=False)
class Instance:
    provider: PlaywrightBrowserProvider
    browser: Browser
    control: CDPSession
    new_context_turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Chromium:
    def __init__(self) -> None:
        self.driver = Driver()
        self.turns = asyncio.Semaphore(_MOST_BUSY_TABS)
        self._instance: Instance | None = None
        self._lock = asyncio.Lock()
        self._users = 0
        self._retiring: asyncio.Task[None] | None = None
        logging.getLogger("scrapy-playwright").setLevel(logging.WARNING)

    def join(self) -> None:
        self._users += 1
        if self._retiring:
            self._retiring.cancel()

    def leave(self) -> None:
        """Let Chromium retire once it has no user, since a service may run for months."""
        self._users -= 1
        if not self._users:
            self._retiring = asyncio.create_task(self._retire())

    async def running(self) -> Instance:
        # A caller that gives up must not leave a half-started browser behind.
        return await asyncio.shield(self._running())

    async def close(self) -> None:
        if self._retiring:
            self._retiring.cancel()
        await self._stop_in_turn()
        self.driver.close()

    async def _running(self) -> Instance:
        async with self._lock:
            if self._instance:
                try:
                    await self.driver.call(self._instance.control.send("Browser.getVersion"))
                except BrowserLost:
                    await self._stop()
            self._instance = self._instance or await self._launch()
            return self._instance

    async def _launch(self) -> Instance:
        config = _config()
        for _ in range(_LAUNCHES):
            provider = PlaywrightBrowserProvider(config)
            try:
                return await self.driver.call(_start(provider), _LAUNCH_SECONDS)
            except BrowserLost as lost:
                cause = lost.__cause__ or lost
                await self.driver.attempt(provider.close())
        raise MarshalError(_why_not_started(cause))

    async def _retire(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await asyncio.shield(self._stop_in_turn())

    async def _stop_in_turn(self) -> None:
        async with self._lock:
            await self._stop()

    async def _stop(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            await self.driver.attempt(instance.browser.close())
            await self.driver.attempt(instance.provider.close())


async def _start(provider: PlaywrightBrowserProvider) -> Instance:
    await provider.start()
    browser = await provider.launch_browser()
    return Instance(provider, browser, await browser.new_browser_cdp_session())


def _config() -> Config:
    options = {
        "executable_path": str(find_chromium()),
        "args": _ARGUMENTS,
        # Chromium refuses to run as root with its sandbox.
        "chromium_sandbox": sys.platform == "win32" or os.geteuid() != 0,
        "handle_sigint": False,
        # With this, every picture passes through a file on the disk.
        "ignore_default_args": ["--disable-dev-shm-usage"] * _has_shared_memory(),
    }
    return Config.from_settings(Settings({"PLAYWRIGHT_LAUNCH_OPTIONS": options}))


def _has_shared_memory() -> bool:
    """Tell whether /dev/shm holds the largest captures, which in a container it often does not."""
    return Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > _SHARED_BYTES


def _why_not_started(cause: BaseException) -> str:
    if "sandboxing failed" in str(cause) or "No usable sandbox" in str(cause):
        return (
            "Chromium cannot set up its sandbox here. Run: sudo apt-get install chromium-sandbox"
            " (in a container, also allow user namespaces)"
        )
    return f"Chromium ({find_chromium()}) did not start: {first_line(cause)}"
