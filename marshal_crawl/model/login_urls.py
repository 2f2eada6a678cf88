"""Read and recognise the URLs of sign-in pages."""

import re
from urllib.parse import parse_qsl

from marshal_crawl.errors import BadInput
from marshal_crawl.model.site import site_name
from marshal_crawl.model.urls import WEB_SCHEMES, origin_text, parse_typed, without_query

_RETURN_PARAMETER = re.compile("next|return|redir|continue|dest|goto|back", re.IGNORECASE)
_SIGN_IN_PATH = re.compile(r"[/-](?:log|sign)[_-]?(?:in|on)(?:\.\w+)?$|/authorize$", re.IGNORECASE)


def login_url(start_url: str, text: str) -> str:
    """Read the option `login`: a URL, or a path on the site."""
    is_path = text.startswith("/") and not text.startswith("//")
    try:
        url = parse_typed(origin_text(start_url) + text if is_path else text).url
    except BadInput as error:
        raise BadInput(f"The option login must be the sign-in page's URL. {error}") from None
    is_on_site = f".{site_name(url)}".endswith(f".{site_name(start_url)}")
    address = text.partition("?")[0]
    # As a host, login.pl would be sent the password.
    if not (is_on_site or "//" in address):
        shown = address.rpartition("@")[2]
        raise BadInput(
            f"The option login reads two ways. Write /{shown} for a path on the site, "
            f"or https://{shown} for another host."
        )
    return url


def address_of(url: str) -> str:
    """Name a page the same, whichever page it is to lead back to."""
    pairs = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    kept = [
        (name, value)
        for name, value in pairs
        if not _RETURN_PARAMETER.search(name) and not value.startswith(("/", *WEB_SCHEMES))
    ]
    return f"{site_name(url)}{path_of(url)}?{sorted(kept)}"


def is_named_like_sign_in(url: str) -> bool:
    return _SIGN_IN_PATH.search(path_of(url)) is not None


def is_sent_to_sign_in(asked: str, reached: str) -> bool:
    return asked != reached and is_named_like_sign_in(reached) and not is_named_like_sign_in(asked)


def path_of(url: str) -> str:
    """Return the path without a session's id, which Java servers put after a semicolon."""
    if not url.startswith(WEB_SCHEMES):
        return url
    return without_query(url)[len(origin_text(url)) :].partition(";")[0].rstrip("/")
