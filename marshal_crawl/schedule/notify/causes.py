"""Why a message was not sent. Apprise's log quotes secrets, so none of its words are passed on."""

import re
from collections.abc import Iterable
from http.client import responses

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
