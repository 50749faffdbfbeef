"""Finds the dates in a CSV or text file: the separator, the column, and where the titles end."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, partial
from itertools import islice, takewhile
from typing import NamedTuple, TypeAlias

from airflow_business_calendar.calendars.files.entries import Entry, days_in, parse_entry
from airflow_business_calendar.calendars.files.spelling import check_format, split_date
from airflow_business_calendar.calendars.files.traces import may_be_date, mentions_day, resembles_date

Parse: TypeAlias = Callable[[str], Entry | None]

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_SPACES = re.compile(r"[^\S\n]+")
_DECORATION = re.compile(r"""^(?:[-*•] |=(?=")|')|'$|[\u200b-\u200f\u202a-\u202e\u2060\ufeff]""")
# "#N/A", "#REF!" and "########" are what Excel leaves in place of a date.
_COMMENT = re.compile(r"#+(?!N/A|[A-Z/0]+[!?])[^#]")
_DATE_HEADER = re.compile(
    r"(?:(?:[^\W\d]+[ _-]){0,2}date|day|datum|tag|fecha|data|jour|日付|年月日|日期|날짜)(?: ?\(.*\))?", re.IGNORECASE
)
_END_HEADER = re.compile(
    r"(?:date[ _-]?)?(?:ends?|to|until|till|through|thru|last|bis|ende|fin|hasta)(?:[ _-]?(?:date|day|datum))?"
    r"|days|duration|tage|dauer|終了日?|日数",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def read_rows(text: str, column: str | int | None, date_format: str | None) -> set[date]:
    """The days in the date column. Every row below the titles and the header must have one."""
    if date_format is not None:
        check_format(date_format)
    parse = cache(partial(parse_entry, date_format=date_format))
    text = _without_comments(text)
    separator = max(_SEPARATORS, key=partial(_fit, text, parse))
    rows = list(_rows(text, separator))
    _check_quotes(rows, parse)
    if isinstance(column, str):
        index, header = _named_column(rows, column, parse)
    else:
        index = _column(rows, column, parse)
        header = _header(rows, index, parse)
    entries = {}
    for row in _body(rows, index, header, parse):
        if (entry := parse(row.cell(index))) is None:
            raise ValueError(
                f"line {row.line} has no date where one belongs: {', '.join(filter(None, row.cells))[:80]!r}. "
                "Correct it, start the line with '# ' to pass over it, or give date_format=."
            )
        if column is None:
            _check_other_cells(row, index, entry, header)
        entries[row.line] = entry
    if not entries:
        raise _no_dates()
    return days_in(entries)


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cleaned := [_clean(cell) for cell in cells]):
                yield Row(line, cleaned)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read ({error}). Look for a quotation mark left open.") from None


def _without_comments(text: str) -> str:
    """Comments are emptied before the rows are split, so that a quotation mark in one opens nothing."""
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return "".join("\n" if _is_comment(line.lstrip(), number) else line for number, line in lines)


def _is_comment(line: str, number: int) -> bool:
    rest = line.lstrip("#")
    if not _COMMENT.match(line) or rest[0] in _SEPARATORS or re.fullmatch(r"##+\s*", line):
        return False
    # "#1,2026-04-03" is as likely closure number 1 as the row "1,2026-04-03" taken out.
    if not rest[0].isspace() and may_be_date(rest) and not split_date(_clean(rest), None):
        raise ValueError(
            f"line {number} is {line.strip()[:80]!r}, which may be a comment or a closure. "
            "Put a space after the '#' to pass over it, or remove the '#' to read it."
        )
    return True


def _clean(cell: str) -> str:
    cell = _DECORATION.sub("", unicodedata.normalize("NFKC", cell).strip())
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1]
    return _SPACES.sub(" ", cell).strip()


def _fit(text: str, parse: Parse, separator: str) -> tuple[int, int]:
    """How well a separator splits the first rows: how many cells are only a date, then how many rows have one."""
    entries = [list(filter(None, map(parse, row.cells))) for row in islice(_rows(text, separator), _SAMPLE_ROWS)]
    return sum(not entry.remark for row in entries for entry in row), sum(map(bool, entries))


def _check_quotes(rows: list[Row], parse: Parse) -> None:
    for row in rows:
        for cell in row.cells:
            later_cells = re.split(f"[\n{_SEPARATORS}]", cell.partition("\n")[2]) if "\n" in cell else ()
            if any(parse(part.strip()) for part in later_cells):
                raise ValueError(
                    f"line {row.line} opens a quotation that runs over later dates. Close it, and write one date a row."
                )


def _check_other_cells(row: Row, index: int, entry: Entry, header: Row | None) -> None:
    """Refuse a row whose other cells may hold more of the closure, such as its last day."""
    for other, cell in enumerate(row.cells):
        heading = header.cell(other) if header else ""
        if cell and other != index and (_END_HEADER.fullmatch(heading) or entry.lacks_day_in(cell)):
            under = f" under {heading!r}" if heading else ""
            raise ValueError(
                f"line {row.line} has {cell[:60]!r}{under} beside its date, which may mean more closed days. Write one "
                "date a row, or a range in one cell: '2026-12-24 to 2026-12-31'. If the other cells close nothing, "
                f"give column={(header and header.cell(index)) or index!r}."
            )


def _is_bare_date(cell: str, parse: Parse) -> bool:
    entry = parse(cell)
    return entry is not None and not entry.remark


def _named_column(rows: list[Row], name: str, parse: Parse) -> tuple[int, Row | None]:
    wanted = _clean(name).casefold()
    for row in rows:
        indexes = [index for index, cell in enumerate(row.cells) if cell.casefold() == wanted]
        if len(indexes) > 1:
            raise ValueError(f"line {row.line} has {name!r} more than once. Give column= as one of {indexes}.")
        if indexes and not any(_is_bare_date(above.cell(indexes[0]), parse) for above in rows[: rows.index(row)]):
            return indexes[0], row
        if indexes:
            break
    choices = _choices(rows, _date_columns(rows, parse), parse)
    raise ValueError(f"no header above the dates is {name!r}. Give {choices}.")


def _column(rows: list[Row], position: int | None, parse: Parse) -> int:
    indexes = _date_columns(rows, parse)
    if position is None and len(indexes) == 1:
        return indexes[0]
    if position is not None and not isinstance(position, bool) and position in indexes:
        return position
    if position is not None:
        raise ValueError(f"column {position!r} holds no dates. Give {_choices(rows, indexes, parse)}.")
    raise ValueError(
        f"{len(indexes)} columns hold dates. Give {_choices(rows, indexes, parse)}. "
        "If they are a closure's first and last day, write them in one cell: '2026-12-24 to 2026-12-31'."
    )


def _date_columns(rows: list[Row], parse: Parse) -> list[int]:
    """The columns with a bare date in them, or failing that, those with a date and a remark."""
    found = {(index, not entry.remark) for row in rows for index, entry in enumerate(map(parse, row.cells)) if entry}
    if not found:
        raise _no_dates()
    return sorted({index for index, is_bare in found if is_bare} or {index for index, _ in found})


def _choices(rows: list[Row], indexes: list[int], parse: Parse) -> str:
    names = (header.cell(index) if (header := _header(rows, index, parse)) else index for index in indexes[:10])
    return " or ".join(f"column={name!r}" for name in names)


def _header(rows: list[Row], index: int, parse: Parse) -> Row | None:
    """The row above the dates that calls this column a date, or else the first that is as wide as they are."""
    first = next((n for n, row in enumerate(rows) if _is_bare_date(row.cell(index), parse)), None)
    if first is None:
        first = next(n for n, row in enumerate(rows) if parse(row.cell(index)))
    if named := next((row for row in rows[:first] if _DATE_HEADER.fullmatch(row.cell(index))), None):
        return named
    width = max(2, _width(rows[first]))
    above = takewhile(lambda row: not _is_meant_as_date(row.cell(index), parse), rows[:first])
    wide = (row for row in above if row.cell(index) and _width(row) >= width)
    undated = takewhile(lambda row: not may_be_date(row.cell(index)), wide)
    return next((row for row in undated if not any(map(mentions_day, row.cells))), None)


def _is_meant_as_date(cell: str, parse: Parse) -> bool:
    return parse(cell) is not None or resembles_date(cell)


def _width(row: Row) -> int:
    return sum(map(bool, row.cells))


def _body(rows: list[Row], index: int, header: Row | None, parse: Parse) -> list[Row]:
    """The rows below the header. Without one, those from the first that might be meant as a date."""
    if header:
        return [row for row in rows if row.line > header.line and row.cells != header.cells]
    for n, row in enumerate(rows):
        if _is_meant_as_date(row.cell(index), parse) or any(map(may_be_date, row.cells)) or not row.cell(0):
            return rows[n:]
    return []


def _no_dates() -> ValueError:
    return ValueError(
        "the file has no dates. Start a cell or a line with each, as in '2026-04-03' or '3 Apr 2026', "
        "or give the date_format= and encoding= that they are written in. "
        "If a spreadsheet saved them as numbers such as 46115, format the cells as dates."
    )
