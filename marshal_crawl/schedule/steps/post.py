"""Define the step `post`."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from marshal_crawl.file_post.destinations import (
    FILE_NAME,
    Destination,
    find_destination,
    read_setting,
)
from marshal_crawl.file_post.request import PostRequest
from marshal_crawl.file_post.send import send_until
from marshal_crawl.model import option_values
from marshal_crawl.schedule.crontab.parameters import Parameters
from marshal_crawl.schedule.round import Round
from marshal_crawl.schedule.step import Report, Step


def _file(text: str) -> str:
    if text == "-":
        raise ValueError("a file")
    return option_values.line(text)


def _method(text: str) -> str:
    if text.upper() != "POST":
        raise ValueError("POST")
    return text


class Post(Step):
    repeatable = False

    def __init__(self, parameters: Parameters) -> None:
        def setting(name: str, default: str | None = None) -> Any:
            read = partial(read_setting, name)
            return parameters.get(name, read, default, secret=name == "password")

        # These change nothing, but `check` prints them.
        parameters.get("name", option_values.line)
        parameters.get("comment", str)
        parameters.get("method", _method)
        self._order = PostRequest(
            destination=parameters.required("destination", option_values.line, "url"),
            file=parameters.required("file", _file),
            output=parameters.required("output", _file, "to"),
            destinations=Path(parameters.get("destinations", _file, FILE_NAME)),
            path=setting("path", ""),
            content_type=setting("contentType", PostRequest.content_type),
            username=setting("username"),
            password=setting("password"),
            timeout=setting("timeout"),
            proxy=setting("proxy"),
            xhtml=parameters.get("xhtml", option_values.boolean, False),
            subdomain_cookies=parameters.get("subdomainCookies", option_values.boolean, True)
            & (not parameters.get("noSubdomainCookies", option_values.boolean, False)),
            any_status=parameters.get("anyStatus", option_values.boolean, False),
            resend=parameters.get("resend", option_values.boolean, False),
        )

    def find_destination(self, folder: Path) -> Destination:
        file = folder / self._order.destinations.expanduser()
        return find_destination(self._order.destination, file)

    async def run(self, round: Round) -> Report:
        order = replace(
            self._order,
            file=round.path(self._order.file),
            output=round.path(self._order.output),
            destinations=Path(round.path(str(self._order.destinations))),
        )
        # The transfer ends by itself when it stalls.
        round.watchdog.ask(lambda: 0)
        stop = Event()
        sending = asyncio.create_task(asyncio.to_thread(send_until, order, stop))
        try:
            posted = await asyncio.shield(sending)
        finally:
            # A thread cannot be cancelled, and must not outlive its round.
            stop.set()
            await asyncio.gather(sending, return_exceptions=True)
        return Report(posted.summary(order.output))
