"""Serve a board that grows and a small site that changes, with random faults and bad spells."""

import random
import re
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ITEMS_A_SECOND, PER_PAGE, NEWS_PAGES = 2, 20, 12
TIMEOUT_SECONDS = 2
# Each one's share of the requests.
FAULTS = {"drop": 0.03, "truncate": 0.03, "5xx": 0.04, "stall": 0.005}
# In a bad spell, the items have another design, and all news pages but the first are refused.
SPELL_SECONDS, SECONDS_BETWEEN_SPELLS = 15, 45


def record_of(number: int) -> dict[str, str]:
    return {"title": f"item{number}x", "text": f"Work {number} is open. " * 20 + "End."}


class FaultySite(ThreadingHTTPServer):
    def __init__(self, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers: Counter[str] = Counter()
        self._random = random.Random(seed)
        self._opened = time.monotonic()
        self._settled: float | None = None
        self._first_spell: float | None = None

    @property
    def items(self) -> int:
        return PER_PAGE + int(ITEMS_A_SECOND * ((self._settled or time.monotonic()) - self._opened))

    @property
    def is_in_bad_spell(self) -> bool:
        if self._settled or not self._first_spell:
            return False
        period = SPELL_SECONDS + SECONDS_BETWEEN_SPELLS
        return (time.monotonic() - self._first_spell) % period < SPELL_SECONDS

    def begin_spells(self) -> None:
        self._first_spell = self._first_spell or time.monotonic()

    def settle(self) -> None:
        """From now on it neither grows nor fails."""
        self._settled = time.monotonic()

    def next_answer(self, path: str) -> str:
        shares = {"good": 1 - sum(FAULTS.values())} | ({} if self._settled else FAULTS)
        [answer] = self._random.choices(list(shares), list(shares.values()))
        if answer == "good" and self.is_in_bad_spell and re.match("/item/|/news/[^0]", path):
            answer = "redesigned" if path.startswith("/item/") else "refused"
        self.answers[answer] += 1
        return answer

    def page(self, path: str) -> str | None:
        match = re.fullmatch(r"/(list|item|news)/(\d+)", path)
        if not match:
            return None
        number = int(match[2])
        if match[1] == "item":
            return "<h1>{title}</h1><p>{text}</p>".format(**record_of(number))
        if match[1] == "news":
            links = "".join(f'<a href="/news/{n}">{n}</a> ' for n in range(NEWS_PAGES))
            return f"<title>News {number}</title><p>Edition {self.items // 100}</p>{links}"
        left = range(self.items, 0, -1)[number * PER_PAGE :]
        links = "".join(f'<li><a href="/item/{n}">{n}</a></li>' for n in left[:PER_PAGE])
        older = f'<a class="next" href="/list/{number + 1}">Older</a>'
        return links + (older if len(left) > PER_PAGE else "")

    def handle_error(self, *arguments: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*arguments)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultySite

    def do_GET(self) -> None:
        answer, page = self.server.next_answer(self.path), self.server.page(self.path)
        self.close_connection = answer in ("drop", "truncate", "stall")
        if answer == "drop":
            return
        status = 404 if page is None else 200
        if answer == "5xx":
            status = (500, 502, 503, 504)[self.server.answers[answer] % 4]
        elif answer == "refused":
            status = 403
        elif answer == "redesigned" and page:
            page = page.replace("h1>", "h2>")
        body = (page if status == 200 else "<h1>Sorry</h1><p>Not now.</p>").encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.close_connection else body)
        if answer == "stall":
            time.sleep(2 * TIMEOUT_SECONDS)

    def log_message(self, format: str, *args: object) -> None:
        pass
