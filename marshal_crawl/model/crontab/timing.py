"""When a thread's rounds run."""

from dataclasses import dataclass

from marshal_crawl.model import values
from marshal_crawl.model.crontab.cron import Cron
from marshal_crawl.model.crontab.parameters import Parameters

seconds = values.number(0, values.LARGEST)
# With period 0, a round that fails at once would otherwise spin.
_LEAST_PAUSE_AFTER_FAILURE = 1.0


@dataclass(frozen=True)
class Timing:
    auto: bool = True
    start: float = 0
    period: float | None = None
    cron: Cron | None = None

    @property
    def repeats(self) -> bool:
        return self.period is not None or self.cron is not None

    def pause_left(self, since_ms: int, now_ms: int, waited: float, failed: bool) -> float:
        """Seconds to the next round of a thread that repeats, and has rested since `since_ms`.

        `waited` is from a clock that cannot be set, but stands still while the machine sleeps.
        The pause is over when either clock says so.
        """
        if self.cron:
            return (self.cron.after(since_ms) - now_ms) / 1000
        period = max(self.period or 0, _LEAST_PAUSE_AFTER_FAILURE if failed else 0)
        return period - max(waited, (now_ms - since_ms) / 1000)

    def __str__(self) -> str:
        if self.cron:
            text = f"at {self.cron.text}"
        else:
            text = "once" if self.period is None else f"pause {self.period:,.10g} s"
        return text if self.auto else f"on request, {text}"


def read_timing(parameters: Parameters) -> Timing:
    timing = Timing(
        parameters.get("auto", values.boolean, True),
        parameters.get("start", seconds, 0),
        parameters.get("period", seconds),
        parameters.get("cron", Cron),
    )
    if timing.cron and timing.period is not None:
        parameters.error("Give period or cron, not both: each says when the next round comes.")
    return timing
