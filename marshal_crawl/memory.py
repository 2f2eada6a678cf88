"""Tune the process's garbage collector and allocator."""

import gc

_TRIM_SECONDS = 5


def tune_garbage_collector() -> None:
    """Make collections rare. Call it before the large imports, and again after them.

    What start-up makes lives for good, and scanning it is a tenth of start-up and of a crawl.
    """
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


async def keep_trimming() -> None:
    """Give freed memory back, until cancelled.

    glibc keeps what a thread has freed for that thread's arena, so each stays at its peak.
    """
    import asyncio
    import platform

    if platform.libc_ver()[0] != "glibc":
        return
    import ctypes

    trim = ctypes.CDLL(None).malloc_trim
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        trim(0)
