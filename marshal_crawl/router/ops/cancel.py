"""Stopping an earlier request of the same connection."""

import asyncio
from itertools import takewhile

from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.request import bad_request

KEYS = ("target",)


async def answer(call: Call) -> Done:
    if not call.request.has("target"):
        raise bad_request("cancel needs a target: the id of the request to stop.")
    target, calls = call.request.identifier("target"), call.calls
    earlier = takewhile(lambda other: other is not call, calls.tasks)
    stopping = {other: calls.tasks[other] for other in earlier if other.id == target}
    for other in stopping:
        calls.stop(other, {"complete": False, "stopped": "cancel"})
    if stopping:
        await asyncio.wait(stopping.values())
    return {"cancelled": bool(stopping)}
