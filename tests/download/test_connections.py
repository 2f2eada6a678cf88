"""What stays open between requests, in a process that runs for months."""

import asyncio

from marshal_crawl.download.curl import Transport
from marshal_crawl.download.exchange import Exchange
from tests.support.commands import wait_until


def test_posts_leave_no_connections_open(serve):
    site = serve({"/": "thanks"})

    async def post_and_wait():
        transport = Transport()
        for _ in range(3):
            answer = await transport.send(Exchange(site.url(), [], (), "", 30, 1000, body=b"x"))
            assert answer.status == 200
        wait_until(lambda: all(seen.socket.fileno() == -1 for seen in site.requests), 20)
        await transport.close()

    asyncio.run(post_and_wait())
    assert len(site.requests) == 3
