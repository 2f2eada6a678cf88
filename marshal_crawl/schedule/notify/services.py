"""Apprise, kept from telling anybody a URL."""

import logging
from typing import TYPE_CHECKING

from marshal_crawl.errors import MarshalError, needing_extra
from marshal_crawl.model.crontab.notify import Notify
from marshal_crawl.model.crontab.problems import Problem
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


def send(url: str, notice: Notice) -> bool:
    """It blocks. As plain text, the message is escaped for a service that shows markup."""
    return bool(_service(url).notify(notice.body, notice.title, notice.tone, body_format="text"))


def _service(url: str) -> "Apprise":
    for name in _TALKATIVE:
        logger = logging.getLogger(name)
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())
    with needing_extra("notify"):
        from apprise import Apprise
    service = Apprise()
    service.add(url)
    return service
