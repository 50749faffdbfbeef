"""The rows of a CSV or text file: its separator, comments and quotations."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from airflow_business_calendar.calendars.files.entries import Parse
from airflow_business_calendar.calendars.files.layout import Row, clean
from airflow_business_calendar.calendars.files.spelling import split_date
from airflow_business_calendar.calendars.files.traces import may_be_date

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
# "#N/A", "#REF!" and "########" are what Excel leaves in place of a date.
_COMMENT = re.compile(r"#+(?!N/A|[A-Z/0]+[!?])[^#]")


def read_rows(text: str, parse: Parse) -> list[Row]:
    """The rows that are neither empty nor comments, split by the separator that fits best."""
    text = _without_comments(text)
    separator = max(_SEPARATORS, key=partial(_fit, text, parse))
    rows = list(_rows(text, separator))
    _check_quotes(rows, parse)
    return rows


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if (row := Row.of(line, cells)).width:
                yield row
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
    if not rest[0].isspace() and may_be_date(rest) and not split_date(clean(rest), None):
        raise ValueError(
            f"line {number} is {line.strip()[:80]!r}, which may be a comment or a closure. "
            "Put a space after the '#' to pass over it, or remove the '#' to read it."
        )
    return True


def _fit(text: str, parse: Parse, separator: str) -> tuple[int, int, int]:
    """How well a separator splits the first rows: by cells that are only a date, then rows with one, then cells."""
    rows = list(islice(_rows(text, separator), _SAMPLE_ROWS))
    entries = [list(filter(None, map(parse, row.cells))) for row in rows]
    bare_dates = sum(not entry.remark for row in entries for entry in row)
    return bare_dates, sum(map(bool, entries)), 0 if any(entries) else sum(row.width for row in rows)


def _check_quotes(rows: list[Row], parse: Parse) -> None:
    for row in rows:
        for cell in row.cells:
            later_cells = re.split(f"[\n{_SEPARATORS}]", cell.partition("\n")[2]) if "\n" in cell else ()
            if any(parse(part.strip()) for part in later_cells):
                raise ValueError(
                    f"line {row.line} opens a quotation that runs over later dates. Close it, and write one date a row."
                )
