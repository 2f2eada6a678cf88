"""The check of each request's token."""

import logging

from marshal_crawl.model.limits import past
from marshal_crawl.model.protocol import Code, RouterError
from marshal_crawl.router.request import Request
from marshal_crawl.router.resources import Resources

logger = logging.getLogger(__name__)


class Gate:
    """One connection's."""

    def __init__(self, resources: Resources, address: str) -> None:
        self._token = resources.token
        self._failures = resources.failed_sign_ins
        self._address = address
        # Clients behind a tunnel share an address, and one must not stop another's work.
        self._has_signed_in = False

    def check(self, request: Request) -> None:
        if not self._token:
            return
        if not self._has_signed_in and self._failures.is_barred(self._address):
            message = past("failed_sign_ins", "Too many wrong tokens in a minute")
            raise RouterError(Code.TOO_MANY_SIGN_INS, f"{message}.")
        self._has_signed_in = request.has_token(self._token)
        if not self._has_signed_in:
            if request.has("token"):
                self._failures.add(self._address)
                logger.warning("A request from %s had a wrong token.", self._address)
            raise RouterError(Code.UNAUTHORIZED, "The request needs the router's token.")
