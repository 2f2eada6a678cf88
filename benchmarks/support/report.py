"""Prints results as Markdown tables, ready for the docs."""

from collections.abc import Iterable, Sequence

_verdicts: list[tuple[str, str, float, str]] = []


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def at_least(work: str, ratio: float, target: float) -> str:
    return _verdict(work, ratio, f"at least {target:g}", met=ratio >= target)


def at_most(work: str, ratio: float, target: float) -> str:
    return _verdict(work, ratio, f"at most {target:g}", met=ratio <= target)


def print_targets() -> None:
    """All that `at_least` and `at_most` were told, in one table."""
    if _verdicts:
        print("\n## Targets\n")
        print_table(["Work", "Target", "Measured", "Verdict"], _verdicts)


def _verdict(work: str, ratio: float, target: str, met: bool) -> str:
    verdict = "met" if met else "MISSED"
    _verdicts.append((work, target, float(ratio), verdict))
    return f"{ratio:.2f} (target {target}: {verdict})"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
