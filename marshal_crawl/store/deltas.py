"""A body as its difference from another, by zstd."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SMALLEST_BASE = 8
_WINDOW_LOGS = range(17, 28)
# The window has to reach from the end of one body to the start of the other.
LARGEST_BASE = 2 ** _WINDOW_LOGS[-1] // 2


def pack(data: bytes, base: bytes | None) -> bytes:
    if base is None:
        return zstd.compress(data)
    window_log = (len(data) + len(base)).bit_length()
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {
        parameter.window_log: min(max(window_log, _WINDOW_LOGS[0]), _WINDOW_LOGS[-1]),
        parameter.enable_long_distance_matching: window_log > 20,
    }
    return zstd.compress(data, options=options, zstd_dict=_prefix(base))


def unpack(packed: bytes, base: bytes | None) -> bytes:
    return zstd.decompress(packed, None if base is None else _prefix(base))


def _prefix(base: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix
