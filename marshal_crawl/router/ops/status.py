"""Answer with how busy the router is."""

from marshal_crawl.router.call import Call, Done
from marshal_crawl.version import VERSION

KEYS = ()


async def answer(call: Call) -> Done:
    resources = call.resources
    status = {
        "version": VERSION,
        "connections": resources.connections,
        "running": resources.running,
        "waiting": len(resources.tasks) - resources.running - 1,
    }
    await call.send([status])
    return {}
