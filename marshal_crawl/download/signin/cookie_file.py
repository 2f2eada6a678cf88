"""Reading cookies.txt, as browsers' add-ons, curl and wget write it. No message quotes a value."""

import re
from http.cookiejar import Cookie
from pathlib import Path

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
    """Those for the site. A browser's export has every site's, which no other host must get."""
    cookies = [_cookie(line) for line in _lines(path)]
    ours = [cookie for cookie in cookies if _is_for(cookie, site)]
    host = origin_of(site.start_url).host
    if not ours:
        raise BadInput(f"{path} has no cookie for {host}. Export it while you are on that site.")
    if any(_CONTROL.search(f"{cookie.name}{cookie.value}") for cookie in ours):
        raise BadInput(f"A cookie for {host} in {path} has a tab or another control character.")
    if all(cookie.is_expired() for cookie in ours):
        raise BadInput(f"The cookies for {host} in {path} have expired. Sign in and export again.")
    return [cookie for cookie in ours if not cookie.is_expired()]


def _lines(path: str) -> list[re.Match[str]]:
    try:
        text = Path(path).expanduser().read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        # What was given may be the cookies themselves.
        name = "The cookies file" if "=" in path else path
        advice = "Give a cookies.txt file, or use header=Cookie: NAME=VALUE."
        raise BadInput(f"{name} cannot be read: {error.strerror}. {advice}") from None
    if text.lstrip().startswith(("[", "{")):
        raise BadInput(f"{path} is JSON. Export the cookies in the Netscape format (cookies.txt).")
    lines = []
    for number, raw in enumerate(text.encode(errors="surrogateescape").splitlines(), 1):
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
    return Cookie(
        version=0,
        name=name or value,
        value=value if name else None,
        port=None,
        port_specified=False,
        # http.cookiejar's spellings.
        domain=f".{host}" if is_wide else host if "." in host else f"{host}.local",
        domain_specified=is_wide,
        domain_initial_dot=is_wide,
        path=line["path"],
        path_specified=True,
        secure=line["secure"].upper() == "TRUE",
        expires=expires if expires > 0 else None,
        discard=False,
        comment=None,
        comment_url=None,
        rest={},
    )


def _is_for(cookie: Cookie, site: Site) -> bool:
    domain = cookie.domain.lstrip(".")
    start = origin_of(site.start_url).host
    for name in (start, *(re.sub(r":\d+$", "", each) for each in site.domains)):
        host = name.removeprefix("*.").removeprefix("www.")
        if domain in (host, f"www.{host}", f"{host}.local"):
            return True
        if cookie.domain_specified and host.endswith(cookie.domain):
            return True
        if name.startswith("*.") and domain.endswith(name[1:]):
            return True
    return False
