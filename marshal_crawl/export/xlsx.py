"""Write rows as an Excel workbook, with typed cells and nothing lost to Excel's limits."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from tempfile import TemporaryDirectory
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from marshal_crawl.errors import OutputError
from marshal_crawl.export.formats import as_text, read_moment
from marshal_crawl.model.tables import Column, Row, Type

logger = logging.getLogger(__name__)
MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
# In UTF-16 units, as Excel counts.
_LONGEST_CELL = 32_767
_MOST_DIGITS = 15
# Excel's calendar starts in 1900, and gives that year a leap day.
_FIRST_DAY = date(1900, 3, 1)
_LONG_VALUES = "Long values"
_GOES_ON = f"\u2026 [whole in the sheet {_LONG_VALUES}]"
_WIDTHS = {Type.TEXT: 30, Type.TIME: 26, Type.DATE: 26}


class Xlsx:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        if len(columns) > _MOST_COLUMNS:
            raise OutputError(f"Excel holds {_MOST_COLUMNS:,} columns. Choose fewer, or use .csv.")
        # The folder goes with this object, also when the file is never finished.
        self._scratch = TemporaryDirectory(prefix="marshal-xlsx-", ignore_cleanup_errors=True)
        options = {"constant_memory": True, "tmpdir": self._scratch.name, "use_zip64": True}
        self._book = Workbook(stream, options)
        self._columns = columns
        self._rows = _Sheets(self._book, "Rows", columns)
        self._long_values: _Sheets | None = None
        self._long_count = 0
        self._date_formats: dict[str, Any] = {}

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            sheet, line = self._rows.next_line()
            for place, column in enumerate(self._columns):
                if (value := row.get(column.name)) is not None:
                    self._write_cell(sheet, line, place, value)

    def finish(self) -> None:
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            self._scratch.cleanup()
        if self._long_count:
            logger.warning(
                "Too long for an Excel cell (%s characters), and so cut there and given whole in "
                'the sheet "%s": %s of the values.',
                *(f"{_LONGEST_CELL:,}", _LONG_VALUES, f"{self._long_count:,}"),
            )
        if self._rows.count > 1:
            message = "An Excel sheet holds %s rows, so the rows take %d sheets."
            logger.warning(message, f"{MOST_ROWS:,}", self._rows.count)

    def _write_cell(self, sheet: Any, line: int, place: int, value: Any) -> None:
        column = self._columns[place]
        if isinstance(value, bool):
            sheet.write_boolean(line, place, value)
        elif _is_exact_number(value):
            sheet.write_number(line, place, value)
        elif column.type in (Type.TIME, Type.DATE) and (moment := _in_calendar(value)):
            shown = moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment
            sheet.write_datetime(line, place, shown, self._format_for(moment))
        elif _fits(text := as_text(value)):
            sheet.write_string(line, place, text)
        else:
            start = next(_parts(text, _LONGEST_CELL - len(_GOES_ON)))
            sheet.write_string(line, place, start + _GOES_ON)
            self._write_long_value(sheet.name, line + 1, column.name, text)

    def _format_for(self, moment: date) -> Any:
        """Return a date's format. A cell has no zone, so the format shows the offset."""
        pattern = "yyyy-mm-dd"
        if isinstance(moment, datetime):
            offset = moment.isoformat(timespec="seconds")[19:]
            pattern += f' hh:mm:ss "{offset}"' if offset else " hh:mm:ss"
        if pattern not in self._date_formats:
            self._date_formats[pattern] = self._book.add_format({"num_format": pattern})
        return self._date_formats[pattern]

    def _write_long_value(self, sheet_name: str, row: int, column: str, text: str) -> None:
        if self._long_values is None:
            heading = [Column(name) for name in ("Sheet", "Row", "Column", "Part", "Text")]
            self._long_values = _Sheets(self._book, _LONG_VALUES, heading)
        self._long_count += 1
        for number, part in enumerate(_parts(text, _LONGEST_CELL), 1):
            sheet, line = self._long_values.next_line()
            for place, value in enumerate((sheet_name, row, column, number, part)):
                write = sheet.write_string if isinstance(value, str) else sheet.write_number
                write(line, place, value)


class _Sheets:
    """A table that goes on in a new sheet, under the same heading, when one is full."""

    def __init__(self, book: Any, name: str, columns: Sequence[Column]) -> None:
        self._book, self._name, self._columns = book, name, columns
        self._bold = book.add_format({"bold": True})
        self.count = 0
        self._add_sheet()

    def next_line(self) -> tuple[Any, int]:
        if self._line + 1 == MOST_ROWS:
            self._add_sheet()
        self._line += 1
        return self._sheet, self._line

    def _add_sheet(self) -> None:
        self.count += 1
        self._sheet = self._book.add_worksheet(self._name + f" {self.count}" * (self.count > 1))
        self._line: int = 0
        self._sheet.freeze_panes(1, 0)
        for place, column in enumerate(self._columns):
            self._sheet.set_column(place, place, _WIDTHS.get(column.type, 14))
            self._sheet.write_string(0, place, column.name, self._bold)


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, int):
        return bool(abs(value) < 10**_MOST_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _in_calendar(value: Any) -> date | None:
    with suppress(TypeError, ValueError):
        if (moment := read_moment(value)).toordinal() >= _FIRST_DAY.toordinal():
            return moment
    return None


def _fits(text: str) -> bool:
    return len(text) <= _LONGEST_CELL // 2 or len(text.encode("utf-16-le")) <= 2 * _LONGEST_CELL


def _parts(text: str, units: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        part = text[start : start + units].encode("utf-16-le")[: 2 * units]
        yield (whole_characters := part.decode("utf-16-le", "ignore"))
        start += len(whole_characters)
