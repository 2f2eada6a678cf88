"""The address on which a server of ours listens."""

import asyncio

from marshal_crawl.errors import BadInput


async def listening_address(host: str) -> str:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]") or "0.0.0.0", None)
    except (OSError, UnicodeError):
        raise BadInput(f"The host {host!r} does not resolve.") from None
    # IPv4 first, which is where most clients look for `localhost`.
    return min((str(entry[4][0]) for entry in found), key=lambda each: ":" in each)
