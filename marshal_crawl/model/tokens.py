"""Query parameters that differ from one answer to the next, and say nothing to a reader."""

import re

# A short value under such a name may well be an id.
_TOKEN = re.compile(
    r"""(?: [^=]* (?:nonce|csrf|xsrf|token|sess(?:ion)?_?id|signature) | x-amz-[^=]*
        | _ | cb | nocache | cache_?bust(?:er)? | timestamp | expires ) = .{8}
    | sid = .{16}""",
    re.IGNORECASE | re.VERBOSE,
)


def without_tokens(url: str) -> str:
    path, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and not _TOKEN.match(pair)]
    return f"{path}?{'&'.join(kept)}" if kept else path
