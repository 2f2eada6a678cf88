"""Answer with the names of the tables."""

from marshal_crawl.model.tables import TABLES
from marshal_crawl.router.call import Call, Done

# A client may send its connection string with every request.
KEYS = ("connection",)


async def answer(call: Call) -> Done:
    await call.send({"name": table.name} for table in TABLES)
    return {}
