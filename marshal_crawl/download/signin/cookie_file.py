"""Read cookies.txt, as browsers' add-ons, curl and wget write it. No message quotes a value."""

import re
from codecs import BOM_UTF8
from pathlib import Path

from marshal_crawl.download.cookies import Cookie
from marshal_crawl.errors import BadInput
from marshal_crawl.model.site import Site
from marshal_crawl.model.urls import origin_of

# Copying through an editor or a chat turns the tabs into spaces.
_LINE = re.compile(
    r"(?:#HttpOnly_)?(?P<domain>[^\s#]+?)(?::\d+)?\s+(?P<subdomains>TRUE|FALSE)"
    r"\s+(?P<path>/[^\t]*?)\s+(?P<secure>TRUE|FALSE)"
    r"(?:\s+(?P<expires>-?\d{1,20})(?:\.\d*)?(?: *\t| +)|\t\t)(?P<pair>.+)",
    re.IGNORECASE | re.ASCII,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_FIELDS = "domain, TRUE or FALSE, path, TRUE or FALSE, expiry in seconds, name and value"


def read_cookies(path: str, site: Site) -> list[Cookie]:
    """Return those for the site. A browser's export has every site's, which no other must get."""
    cookies = [_cookie(line) for line in _lines(path)]
    ours = [cookie for cookie in cookies if _is_for(cookie, site)]
    host = origin_of(site.start_url).host
    if not ours:
        raise BadInput(f"{path} has no cookie for {host}. Export it while you are on that site.")
    if any(_CONTROL.search(f"{cookie.name}{cookie.value}") for cookie in ours):
        raise BadInput(f"A cookie for {host} in {path} has a tab or another control character.")
    if all(cookie.is_expired for cookie in ours):
        raise BadInput(f"The cookies for {host} in {path} have expired. Sign in and export again.")
    return [cookie for cookie in ours if not cookie.is_expired]


def _lines(path: str) -> list[re.Match[str]]:
    try:
        data = Path(path).expanduser().read_bytes().removeprefix(BOM_UTF8)
    except OSError as error:
        # What was given may be the cookies themselves.
        name = "The cookies file" if "=" in path else path
        advice = "Give a cookies.txt file, or use header=Cookie: NAME=VALUE."
        raise BadInput(f"{name} cannot be read: {error.strerror}. {advice}") from None
    if data.lstrip().startswith((b"[", b"{")):
        raise BadInput(f"{path} is JSON. Export the cookies in the Netscape format (cookies.txt).")
    lines = []
    for number, raw in enumerate(data.splitlines(), 1):
        # Cookies are bytes, and are sent as they are.
        line = raw.strip().decode("latin-1")
        if match := _LINE.fullmatch(line):
            lines.append(match)
        elif line and (not line.startswith("#") or line.startswith("#HttpOnly_")):
            raise BadInput(
                f"{path}, line {number}: A cookie is {_FIELDS}, in UTF-8 with tabs between."
            )
    return lines


def _cookie(line: re.Match[str]) -> Cookie:
    host = line["domain"].lower().lstrip(".")
    is_wide = "." in host and (line["subdomains"].upper() == "TRUE" or line["domain"][0] == ".")
    name, _, value = line["pair"].partition("\t" if "\t" in line.string else " ")
    name, value = name.strip(" "), value.strip(" ")
    expires = int(line["expires"] or 0)
    secure = line["secure"].upper() == "TRUE"
    return Cookie(name, value, host, line["path"], is_wide, secure, max(expires, 0) or None)


def _is_for(cookie: Cookie, site: Site) -> bool:
    start = origin_of(site.start_url).host
    for name in (start, *(re.sub(r":\d+$", "", each) for each in site.domains)):
        host = name.removeprefix("*.").removeprefix("www.")
        if cookie.fits_host(host) or cookie.fits_host(f"www.{host}"):
            return True
        if name.startswith("*.") and cookie.domain.endswith(name[1:]):
            return True
    return False
