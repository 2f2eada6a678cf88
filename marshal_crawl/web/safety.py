"""Check every request before its handler, and add the headers that every response carries."""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler

from marshal_crawl.model.failed_sign_ins import WINDOW_SECONDS, FailedSignIns
from marshal_crawl.model.limits import limit_exceeded
from marshal_crawl.web.context import CALLER, Caller, access_for, context
from marshal_crawl.web.policy import ADMINISTRATOR_ADVICE, Access, host_name, is_local

logger = logging.getLogger(__name__)
SIGN_INS = web.AppKey("sign_ins", FailedSignIns)
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="marshal-crawl", charset="UTF-8"'}
# No script runs at all, so harvested markup that slipped into a page could do nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    policy = context(request).policy
    host = host_name(request.headers.get("Host", ""))
    if not policy.knows_host(host):
        raise web.HTTPForbidden(text="This server does not go by that name. See --allow-host.")
    if request.method not in ("GET", "HEAD") and _is_cross_site(request):
        raise web.HTTPForbidden(text="A page of another site cannot act on this server.")
    # A reverse proxy connects from loopback on behalf of anyone.
    is_from_afar = not is_local(host or "") or any(h in request.headers for h in _PROXY_HEADERS)
    is_administrator = _signs_in(request)
    may_read = is_administrator or policy.is_open(Access.READ, is_from_afar)
    request[CALLER] = Caller(is_administrator, may_read)
    if not is_administrator and not policy.is_open(access_for(request), is_from_afar):
        raise sign_in_first(request)
    return await handler(request)


def sign_in_first(request: web.Request) -> web.HTTPException:
    """Return the exception that makes a browser ask for the password."""
    text = "This needs the administrator's account and password."
    if context(request).policy.credentials is None:
        text = f"This needs the administrator, and the server has none: {ADMINISTRATOR_ADVICE}."
    return web.HTTPUnauthorized(text=text, headers=_CHALLENGE)


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "marshal-crawl"


def _is_cross_site(request: web.Request) -> bool:
    """Go by where the browser says a request comes from, since it adds the password by itself."""
    site = request.headers.get("Sec-Fetch-Site")
    if site not in (None, "same-origin", "none"):
        return True
    source = request.headers.get("Origin") or request.headers.get("Referer")
    if source is None:
        return False
    authority = source.partition("://")[2].partition("/")[0].lower()
    # Behind a proxy that rewrites Host, only the browser knows that the origin is the same.
    is_by_proxy = site == "same-origin" and host_name(authority) in context(request).policy.names
    return authority != request.host.lower() and not is_by_proxy


def _signs_in(request: web.Request) -> bool:
    """Check the credentials, even where none are needed, so that each guess counts."""
    if (authorization := request.headers.get("Authorization")) is None:
        return False
    failures, address = request.app[SIGN_INS], request.remote or "0.0.0.0"
    if failures.is_barred(address):
        text = limit_exceeded("failed_sign_ins", "Too many failed sign-ins in a minute") + "."
        raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": str(WINDOW_SECONDS)})
    if not context(request).policy.accepts(authorization):
        failures.add(address)
        logger.warning("A sign-in from %s failed.", address)
        raise sign_in_first(request)
    return True
