"""Send a message through Apprise, and name the cause of a failure without giving away a URL."""

import logging
import re
from collections.abc import Callable, Iterable
from http.client import responses
from typing import TYPE_CHECKING, NamedTuple

from marshal_crawl.errors import MarshalError, needing_extra
from marshal_crawl.schedule.crontab.parameters import CrontabProblem
from marshal_crawl.schedule.crontab.threads import Notify
from marshal_crawl.store.schedule.notices import Notice

if TYPE_CHECKING:
    from apprise import Apprise

_HTTP_STATUS = re.compile(r"^Failed to .*\berror=([1-5]\d\d)\b")
_SMTP_CODE = re.compile(r"\(([45]\d\d), b['\"]")
_SMTP_SIGN_IN = ("530", "534", "535")
_BAD_MESSAGE = (400, 413, 414, 422, 552)
# Apprise does not know a plain webhook's limit, so a refused message is offered in these sizes.
_SMALLER = (1800, 400)
_ENTRY = re.compile(r"(?:new|changed|gone): ")
_MORE = re.compile(r"and ([\d,]+) more")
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


class Failure(NamedTuple):
    cause: str
    # Whether the server said no, and would again.
    is_refusal: bool = False
    # Whether that is about this message, and not about the address.
    blames_message: bool = False


def failure_in(log: Iterable[str]) -> Failure:
    lines = list(log)
    for line in lines:
        if found := _HTTP_STATUS.search(line):
            status = int(found[1])
            cause = f"The server answered {status} {responses.get(status, '')}".rstrip()
            is_refusal = status // 100 == 4 and status not in (408, 429)
            return Failure(cause, is_refusal, status in _BAD_MESSAGE)
    # Other lines hold the message itself, which may say anything.
    errors = "\n".join(line for line in lines if "Exception" in line.partition(":")[0])
    if found := _SMTP_CODE.search(errors):
        what = "the sign-in" if found[1] in _SMTP_SIGN_IN else "the message"
        cause = f"The mail server refused {what} with {found[1]}"
        return Failure(cause, found[1].startswith("5"), int(found[1]) in _BAD_MESSAGE)
    return Failure(next((c for sign, c in _SIGNS.items() if re.search(sign, errors)), _UNKNOWN))


def target_problems(notify: Notify) -> list[CrontabProblem]:
    """Return a problem for each URL that Apprise does not understand. Nothing is sent."""
    try:
        return [
            CrontabProblem(notify.line, f"notify number {n} is not a URL that Apprise can send to.")
            for n, url in enumerate(notify.urls, 1)
            if not _service(url)
        ]
    except MarshalError as error:
        return [CrontabProblem(notify.line, f"notify: {error}")]


def send(url: str, notice: Notice) -> Failure | None:
    """Send the message in a size that its service takes. This blocks."""
    service = _service(url)
    plugin = service[0]
    size = _utf8_length if getattr(plugin, "maxlen_in_bytes", False) else len
    # Many services count the title too, and some the escapes that Apprise adds.
    room = (plugin.body_maxlen or 2**31) * 9 // 10 - size(notice.title)
    failure = None
    for body in dict.fromkeys(
        shortened(notice.body, min(room, n), size) for n in (room, *_SMALLER)
    ):
        # As plain text, the message is escaped for a service that shows markup.
        with service.notify(
            body, notice.title, notice.tone, body_format="text", log_level=logging.DEBUG
        ) as result:
            failure = None if result else failure_in(entry.message for entry in result.logs())
        if not (failure and failure.blames_message):
            break
    return failure


def shortened(body: str, room: int, size: Callable[[str], int] = len) -> str:
    """Return a message that fits, with its last changes counted in place of listed."""
    paragraphs = [paragraph.split("\n") for paragraph in body.split("\n\n")]
    while size(body) > room:
        lines = max(paragraphs, key=lambda lines: sum(bool(_ENTRY.match(line)) for line in lines))
        more = int(lines.pop()[4:-5].replace(",", "")) if _MORE.fullmatch(lines[-1]) else 0
        if len(lines) == 1 or not _ENTRY.match(lines[-1]):
            while body and size(body + "\u2026") > room:
                body = body[: min(len(body) - 1, max(room, 0))]
            return body + "\u2026"
        lines[-1] = f"and {more + 1:,} more"
        body = "\n\n".join(map("\n".join, paragraphs))
    return body


def _utf8_length(text: str) -> int:
    return len(text.encode())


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
