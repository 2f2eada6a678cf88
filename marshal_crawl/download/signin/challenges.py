"""Read the ways of signing in that a 401 offers."""

import re

from marshal_crawl.model.fetch_result import Header

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')
_SCHEME = re.compile(r"(?:^|,)\s*([A-Za-z][\w-]{0,30})(?=\s*(?:,|$)|\s+[^\s=])", re.ASCII)


def unsupported_schemes(headers: list[Header]) -> str | None:
    """Return what to tell the user, if no password can help."""
    offers = [value for name, value in headers if name.lower() == "www-authenticate"]
    schemes = [each for offer in offers for each in _SCHEME.findall(_QUOTED.sub("_", offer))]
    if not schemes or "basic" in map(str.lower, schemes):
        return None
    named = " or ".join(list(dict.fromkeys(schemes))[:5])
    return f"The server asks for {named} authentication, and a password is only sent by Basic."
