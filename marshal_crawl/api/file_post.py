"""POST a file from Python: `marshal_crawl.post`."""

import os
from pathlib import Path

from marshal_crawl.file_post.destinations import FILE_NAME
from marshal_crawl.file_post.request import PostRequest
from marshal_crawl.file_post.send import Posted, send


def post(
    destination: str,
    file: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    path: str = "",
    content_type: str = "text/plain",
    xhtml: bool = False,
    username: str | None = None,
    password: str | None = None,
    subdomain_cookies: bool = True,
    timeout: float | None = None,
    proxy: str | None = None,
    any_status: bool = False,
    resend: bool = False,
    destinations: str | os.PathLike[str] = FILE_NAME,
) -> Posted:
    """POST `file` to a URL or a named destination, and save the answer as `output`.

    Raises PostError, whose `code` says why; an earlier `output` is then left as it was.
    """
    order = PostRequest(
        destination=destination or "",
        destinations=Path(destinations),
        file=os.fspath(file),
        output=os.fspath(output),
        path=path or "",
        content_type=content_type,
        xhtml=xhtml,
        username=username,
        password=password,
        subdomain_cookies=subdomain_cookies,
        timeout=timeout,
        proxy=proxy,
        any_status=any_status,
        resend=resend,
    )
    return send(order)
