"""Find the ops. Each is a module of its name here, with `KEYS` and `answer`, as `Op` describes."""

import pkgutil
from collections.abc import Collection
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from marshal_crawl.model.names import unknown
from marshal_crawl.router.call import Call, Done
from marshal_crawl.router.protocol import Code, RouterError

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


class Op(Protocol):
    # The request's keys, besides those that every op takes.
    KEYS: Collection[str]

    async def answer(self, call: Call) -> Done: ...


@cache
def op_named(name: str) -> Op:
    if name not in NAMES:
        raise RouterError(Code.UNKNOWN_OP, str(unknown("op", name, NAMES)))
    return cast(Op, import_module(f"{__name__}.{name}"))
