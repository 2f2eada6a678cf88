"""Tune the process's garbage collector and allocator."""

import gc
from typing import Any

_TRIM_SECONDS = 5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 8 * 2**20


def tune_garbage_collector() -> None:
    """Make collections rare. Call it before the large imports, and again after them.

    What start-up makes lives for good, and scanning it is a tenth of start-up and of a crawl.
    """
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def tune_allocator() -> None:
    """Keep a few freed megabytes at hand.

    glibc would give each page's tree back to the system, and fault it in again for the next.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        glibc.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 2)


async def keep_trimming() -> None:
    """Give freed memory back, until cancelled.

    glibc keeps what a thread has freed for that thread's arena, so each stays at its peak.
    """
    import asyncio

    glibc = _glibc()
    while glibc:
        await asyncio.sleep(_TRIM_SECONDS)
        glibc.malloc_trim(0)


def _glibc() -> Any:
    import ctypes
    import platform

    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
