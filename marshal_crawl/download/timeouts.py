"""Decide when a transfer has been silent, slow or under way for too long."""

from marshal_crawl.download.exchange import Exchange
from marshal_crawl.model.fetch_result import FetchResult, Problem, failure
from marshal_crawl.model.limits import limit_exceeded, limits

# A trickle is never silent, so it needs an end of its own.
TRICKLE_BYTES_A_SECOND, TRICKLE_TIMEOUTS = 100, 10
TICK_SECONDS = 0.1


class Overdue(Exception):
    def __init__(self, answer: FetchResult) -> None:
        self.answer = answer


class TransferWatch:
    """Count a transfer's time in ticks, so that our own busy spells are not its silence."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._seconds = self._moved_at = self._stretch_began = 0.0
        self._bytes = self._bytes_before_stretch = 0

    def tick(self, total_bytes: int, seconds: float = TICK_SECONDS) -> None:
        """Take note of the time and the bytes, and raise `Overdue` if the transfer is to end."""
        url, timeout = self._exchange.url, self._exchange.timeout
        self._seconds += seconds
        if total_bytes != self._bytes:
            self._bytes, self._moved_at = total_bytes, self._seconds
        # The first tick may come at once, so it does not count.
        if self._seconds - max(self._moved_at, TICK_SECONDS) >= timeout:
            raise Overdue(self._exchange.timed_out())
        if self._seconds > max(limits().response_seconds, timeout + 1):
            message = limit_exceeded("response_seconds", "The response takes too many seconds")
            raise Overdue(failure(url, Problem.LIMIT, message))
        stretch = self._seconds - self._stretch_began
        if stretch >= timeout * TRICKLE_TIMEOUTS:
            if 0 < total_bytes < self._bytes_before_stretch + stretch * TRICKLE_BYTES_A_SECOND:
                message = f"The response is slower than {TRICKLE_BYTES_A_SECOND} bytes a second"
                raise Overdue(failure(url, Problem.LIMIT, message))
            self._stretch_began, self._bytes_before_stretch = self._seconds, total_bytes
