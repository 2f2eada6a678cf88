"""Define what can go wrong with one page in the browser."""


class RenderFailed(Exception):
    """This page could not be shown or read. Other pages are not affected."""


class BrowserLost(RenderFailed):
    """The tab, Chromium or its driver died. Another attempt gets a new one."""


class Navigated(RenderFailed):
    """The document was replaced while it was being read."""
