"""Put answers in the form that Chromium takes, and cache them for a run."""

import asyncio
from base64 import b64encode
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from marshal_crawl.extract.text import Text
from marshal_crawl.model.fetch_result import FetchResult, Header
from marshal_crawl.model.limits import KB, MB

# The body is whole and decompressed by now.
_SPENT = frozenset({"content-encoding", "content-length", "transfer-encoding"})
# The session has the page's cookies already, and may have newer ones.
_SPENT_BY_A_PAGE = _SPENT | {"set-cookie", "content-disposition", "content-type"}
_CACHE_BYTES = 32 * MB


def reply_of(answer: FetchResult) -> dict[str, Any]:
    return _reply(answer, [each for each in answer.headers if each[0].lower() not in _SPENT])


def page_reply_of(answer: FetchResult) -> dict[str, Any]:
    """Return an HTML page that was fetched before, to be shown whatever its headers advise."""
    assert answer.body is not None
    headers = [each for each in answer.headers if each[0].lower() not in _SPENT_BY_A_PAGE]
    if answer.media_type == "application/xhtml+xml":
        headers.append(("Content-Type", answer.header("content-type") or ""))
    else:
        # The picture then shows the text that Content holds.
        encoding = Text(answer.body.read(), answer.charset, answer.url).encoding
        headers.append(("Content-Type", f"text/html; charset={encoding}"))
    if (answer.header("content-disposition") or "").lower().startswith("attachment"):
        # Sites serve uploads this way so that their scripts never run as the site's.
        headers.append(("Content-Security-Policy", "sandbox"))
    # Chromium shows nothing for some statuses, and no script can tell the difference.
    return _reply(answer, headers) | {"responseCode": 200, "responsePhrase": "OK"}


def _reply(answer: FetchResult, headers: list[Header]) -> dict[str, Any]:
    block = "\0".join(f"{name}: {value}" for name, value in headers)
    return {
        "responseCode": answer.status,
        "responsePhrase": "-" if not (answer.reason or "").isascii() else answer.reason or "-",
        "binaryResponseHeaders": b64encode(block.encode("latin-1")).decode(),
        "body": b64encode(answer.body.read() if answer.body else b"").decode(),
    }


class PartCache:
    """Fetch style sheets, scripts, images and fonts once for all the pages of a run."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, FetchResult] = OrderedDict()
        self._fetching: dict[Hashable, asyncio.Task[FetchResult]] = {}
        self._bytes = 0

    async def get(
        self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, FetchResult]]
    ) -> FetchResult:
        if key in self._answers:
            self._answers.move_to_end(key)
            return self._answers[key]
        if key not in self._fetching:
            self._fetching[key] = asyncio.create_task(self._fetch(key, fetch))
        return await asyncio.shield(self._fetching[key])

    def close(self) -> None:
        for task in self._fetching.values():
            task.cancel()

    async def _fetch(
        self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, FetchResult]]
    ) -> FetchResult:
        try:
            answer = await fetch()
        finally:
            del self._fetching[key]
        is_personal = "no-store" in (answer.header("cache-control") or "") or answer.header(
            "set-cookie"
        )
        if answer.is_good and not is_personal and _weight(answer) < _CACHE_BYTES // 4:
            self._answers[key] = answer
            self._bytes += _weight(answer)
            while self._bytes > _CACHE_BYTES:
                self._bytes -= _weight(self._answers.popitem(last=False)[1])
        return answer


def _weight(answer: FetchResult) -> int:
    return 4 * KB + (answer.body.size if answer.body else 0)
