"""Stop an earlier request of the same connection."""

import asyncio
from itertools import takewhile

from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.request import bad_request

KEYS = ("target",)


async def answer(call: Call) -> Done:
    if not call.request.has("target"):
        raise bad_request("cancel needs a target: the id of the request to stop.")
    target = call.request.identifier("target")
    earlier = takewhile(lambda other: other is not call, call.siblings)
    stopping = {other: call.siblings[other] for other in earlier if other.id == target}
    for other in stopping:
        other.stop({"complete": False, "stopped": "cancel"})
    if stopping:
        await asyncio.wait(stopping.values())
    return {"cancelled": bool(stopping)}
