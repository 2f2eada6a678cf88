"""Send a message through Apprise, and name the cause of a failure without giving away a URL."""

import logging
import re
from collections.abc import Iterable
from http.client import responses
from typing import TYPE_CHECKING

from marshal_crawl.errors import MarshalError, needing_extra
from marshal_crawl.schedule.crontab.parameters import CrontabProblem
from marshal_crawl.schedule.crontab.threads import Notify
from marshal_crawl.store.schedule.notices import Notice

if TYPE_CHECKING:
    from apprise import Apprise

_HTTP_STATUS = re.compile(r"^Failed to .*\berror=([1-5]\d\d)\b")
_SMTP_CODE = re.compile(r"\(([45]\d\d), b['\"]")
_SMTP_SIGN_IN = ("530", "534", "535")
_SIGNS = {
    "CERTIFICATE_VERIFY_FAILED": "The server's certificate is not trusted",
    "STARTTLS|SSLError|\\[SSL": "No TLS connection could be made",
    "AUTH extension|authentication method": "The mail server offers no way to sign in",
    "NameResolutionError|not known|name resolution|getaddrinfo": "The host's name does not resolve",
    "ProxyError": "The proxy cannot be reached, or refuses",
    "Connection refused|actively refused": "Nothing listens at that port",
    "timed out": "The server did not answer in time",
    "unreachable|No route to host": "The host cannot be reached",
    "Connection (aborted|reset|unexpectedly closed)": "The server broke off the connection",
}
_UNKNOWN = "To learn why, run `apprise -vv -b test URL`"
# Their messages quote URLs and servers' answers, with the tokens in them.
_TALKATIVE = ("apprise", "urllib3")


def cause_in(log: Iterable[str]) -> str:
    lines = list(log)
    for line in lines:
        if found := _HTTP_STATUS.search(line):
            return f"The server answered {found[1]} {responses.get(int(found[1]), '')}".rstrip()
    # Other lines hold the message itself, which may say anything.
    errors = "\n".join(line for line in lines if "Exception" in line.partition(":")[0])
    if found := _SMTP_CODE.search(errors):
        what = "the sign-in" if found[1] in _SMTP_SIGN_IN else "the message"
        return f"The mail server refused {what} with {found[1]}"
    return next((cause for sign, cause in _SIGNS.items() if re.search(sign, errors)), _UNKNOWN)


def target_problems(notify: Notify) -> list[CrontabProblem]:
    """Nothing is sent."""
    try:
        return [
            CrontabProblem(notify.line, f"notify number {n} is not a URL that Apprise can send to.")
            for n, url in enumerate(notify.urls, 1)
            if not _service(url)
        ]
    except MarshalError as error:
        return [CrontabProblem(notify.line, f"notify: {error}")]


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
