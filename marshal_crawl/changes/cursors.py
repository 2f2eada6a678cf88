"""Cursors that a reader of a log of changes has kept."""

from marshal_crawl.errors import BadInput


def require_in_log(after: int, end: int) -> None:
    """Else the reader would miss every change until the log has grown that far."""
    if after > end:
        raise BadInput(
            f"The cursor {after} is past the end of the log, which is {end}: it is from another "
            "log, or the store was replaced. To read every change, go on after 0."
        )
