"""Apprise, kept from telling anybody a URL."""

import logging
from typing import TYPE_CHECKING

from marshal_crawl.errors import MarshalError, needing_extra
from marshal_crawl.model.crontab.notify import Notify
from marshal_crawl.model.crontab.problems import Problem
from marshal_crawl.schedule.notify.causes import cause_in
from marshal_crawl.store.notices import Notice

if TYPE_CHECKING:
    from apprise import Apprise

# Their messages quote URLs and servers' answers, with the tokens in them.
_TALKATIVE = ("apprise", "urllib3")


def target_problems(notify: Notify) -> list[Problem]:
    """Nothing is sent."""
    try:
        return [
            Problem(notify.line, f"notify number {n} is not a URL that Apprise can send to.")
            for n, url in enumerate(notify.urls, 1)
            if not _service(url)
        ]
    except MarshalError as error:
        return [Problem(notify.line, f"notify: {error}")]


def send(url: str, notice: Notice) -> str | None:
    """It blocks, and returns the cause of a failure."""
    # As plain text, the message is escaped for a service that shows markup.
    with _service(url).notify(
        notice.body, notice.title, notice.tone, body_format="text", log_level=logging.DEBUG
    ) as result:
        return None if result else cause_in(entry.message for entry in result.logs())


def _service(url: str) -> "Apprise":
    for name in _TALKATIVE:
        logger = logging.getLogger(name)
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())
    # The cause of a failure is in its debug messages.
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    with needing_extra("notify"):
        from apprise import Apprise
    service = Apprise()
    service.add(url)
    return service
