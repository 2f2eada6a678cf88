"""Answer with a table's columns."""

from marshal_crawl.router.call import Call, Done

KEYS = ("table", "connection")


async def answer(call: Call) -> Done:
    await call.send(
        {"name": each.name, "type": each.type, "nullable": each.nullable, "key": each.key}
        for each in call.request.table().columns
    )
    return {}
