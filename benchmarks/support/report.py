"""Prints results as Markdown tables, ready for the docs."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def at_least(ratio: float, target: float) -> str:
    return _verdict(ratio, f"at least {target:g}", met=ratio >= target)


def at_most(ratio: float, target: float) -> str:
    return _verdict(ratio, f"at most {target:g}", met=ratio <= target)


def _verdict(ratio: float, target: str, met: bool) -> str:
    return f"{ratio:.2f} (target {target}: {'met' if met else 'MISSED'})"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
