"""Define the limits that keep a hostile or broken peer from using up the machine."""

import os
from dataclasses import dataclass, fields
from functools import cache

from marshal_crawl.errors import BadInput
from marshal_crawl.model.names import unknown

PREFIX = "MARSHAL_LIMIT_"
KB = 1024
MB = 1024 * KB


@dataclass(frozen=True)
class Limits:
    url_bytes: int = 8 * KB
    header_bytes: int = 256 * KB
    redirects: int = 20
    response_seconds: int = 900
    memory_bytes: int = 256 * MB
    child_rows: int = 100_000
    child_bytes: int = 64 * MB
    query_variants: int = 100_000
    nested_copies: int = 1000
    rule_size: int = 10_000
    rule_seconds: int = 5
    pdf_seconds: int = 30
    wait_seconds: int = 600
    host_failures: int = 50
    screenshot_pixels: int = 200_000_000
    clue_pages: int = 10_000
    nested_elements: int = 20_000
    crontab_bytes: int = MB
    lease_seconds: int = 30
    answer_seconds: int = 3
    reconnect_seconds: int = 120
    stalled_round_seconds: int = 900
    stalled_client_seconds: int = 600
    request_bytes: int = MB
    router_connections: int = 512
    router_queries: int = 64
    reuse_seconds: int = 600
    remote_connections: int = 128
    remote_host_connections: int = 32
    remote_page_size: int = 65536
    remote_seconds: int = 600
    remote_milliseconds: int = 60_000
    remote_retries: int = 10
    sitemap_bytes: int = 50 * MB
    sitemap_nesting: int = 3
    style_sheets: int = 1000
    free_disk_bytes: int = 100 * MB
    upload_bytes: int = 1024 * MB
    search_bytes: int = 4 * KB
    failed_sign_ins: int = 10
    post_answer_bytes: int = 64 * 1024 * MB
    xhtml_bytes: int = 64 * MB


def variable(limit: str) -> str:
    """Return the environment variable that changes a limit."""
    return PREFIX + limit.upper()


@cache
def limits() -> Limits:
    known = {variable(field.name): field.name for field in fields(Limits)}
    changed = {}
    for name, value in os.environ.items():
        if not name.startswith(PREFIX):
            continue
        if name not in known:
            raise unknown("limit", name, known)
        if not value.strip().isdecimal() or int(value) < 1:
            raise BadInput(f"{name} must be a whole number above 0, not {value!r}.")
        changed[known[name]] = int(value)
    return Limits(**changed)


def limit_exceeded(limit: str, what: str) -> str:
    """Return the message for something that went past a limit."""
    return f"{what} (the limit is {getattr(limits(), limit):,}; {variable(limit)} raises it)"
