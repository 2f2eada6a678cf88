"""Hold one POST as the user asked for it, and check it before anything is sent."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.file_post.destinations import Destination, find_destination, read_setting
from marshal_crawl.file_post.errors import PostErrorCode, coded

PASSWORD_VARIABLE = "MARSHAL_POST_PASSWORD"


@dataclass(frozen=True, repr=False, kw_only=True)
class PostRequest:
    """A value of None leaves the choice to the destination. `-` is standard input or output."""

    destination: str
    destinations: Path
    file: str
    output: str
    path: str = ""
    content_type: str = "text/plain"
    xhtml: bool = False
    username: str | None = None
    password: str | None = None
    subdomain_cookies: bool = True
    timeout: float | str | None = None
    proxy: str | None = None
    any_status: bool = False
    resend: bool = False

    def target(self) -> Destination:
        """Return the destination with this request's path and settings laid over it."""
        found = find_destination(self.destination, self.destinations)
        with coded(PostErrorCode.BAD_OPTION):
            read_setting("content type", self.content_type)
            if not self.file or not self.output or self.output.endswith(("/", os.sep)):
                raise BadInput("Name both files: the one to send, and the one for the answer.")
            given = {
                name: read_setting(name, value)
                for name in ("username", "password", "timeout", "proxy")
                if (value := getattr(self, name)) is not None
            }
            target = replace(found, url=found.url_for(self.path), **given)
            if target.password and not target.username and self.username is None:
                raise BadInput("A password needs a username as well.")
        # A destination's password is that of its own user.
        is_another_user = found.username not in ("", target.username) and self.password is None
        if target.password is None or is_another_user:
            return replace(target, password=os.environ.get(PASSWORD_VARIABLE, target.password))
        return target
