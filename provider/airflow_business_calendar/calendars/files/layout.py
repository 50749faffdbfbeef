"""Finds the table among a file's rows: its dates and its header, below any titles and above any footnotes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import dropwhile, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars.files import headings
from airflow_business_calendar.calendars.files.entries import Parse, is_bare_date
from airflow_business_calendar.calendars.files.traces import may_be_date, mentions_day
from airflow_business_calendar.calendars.files.where import comparable

_SPACES = re.compile(r"[^\S\n]+")
_DECORATION = re.compile(r"""^(?:[-*•] |=(?=")|')|'$|[\u200b-\u200f\u202a-\u202e\u2060\ufeff]""")
_NOTE = re.compile(r"\s*(?:[*†‡※©¹²³]|[(\[]\w[)\]]|(?:sources?|notes?|remarks?|total|quelle|出典|注)\b)", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    opens_like_a_note: bool

    @staticmethod
    def of(line: int, cells: Iterable[str]) -> Row:
        cells = list(cells)
        while cells and not cells[-1]:
            cells.pop()
        return Row(line, list(map(clean, cells)), bool(_NOTE.match(next(filter(None, cells), ""))))

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))


def clean(cell: str) -> str:
    """A cell without bullets, quotation marks and invisible characters."""
    cell = _DECORATION.sub("", unicodedata.normalize("NFKC", cell).strip())
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1]
    return _SPACES.sub(" ", cell).strip()


def date_columns(rows: list[Row], parse: Parse) -> list[int]:
    """The columns with a bare date in them, or failing that, those with a date and a remark."""
    found = {(index, not entry.remark) for row in rows for index, entry in enumerate(map(parse, row.cells)) if entry}
    return sorted({index for index, is_bare in found if is_bare} or {index for index, _ in found})


def find_header(rows: list[Row], dated: list[int], parse: Parse, column: str | int | None) -> Row | None:
    """The row above the dates that names ``column`` or calls a column a date, or else the first as wide as they are."""
    for row in rows if isinstance(column, str) else ():
        if indexes := [index for index, cell in enumerate(row.cells) if comparable(cell) == comparable(column)]:
            if not any(is_bare_date(above.cell(indexes[0]), parse) for above in rows[: rows.index(row)]):
                return row
            break
    if not dated:
        return next((row for row in rows if any(map(headings.is_date, row.cells))), None)
    index = column if isinstance(column, int) and column in dated else dated[0]
    with_dates = [n for n, row in enumerate(rows) if parse(row.cell(index))]
    first = next((n for n in with_dates if is_bare_date(rows[n].cell(index), parse)), with_dates[0])
    if named := next((row for row in rows[:first] if headings.is_date(row.cell(index))), None):
        return named
    wide = (row for row in rows[:first] if row.cell(index) and row.width >= max(2, rows[first].width))
    undated = takewhile(lambda row: not may_be_date(row.cell(index)), wide)
    return next((row for row in undated if not any(map(mentions_day, row.cells))), None)


def body_of(rows: list[Row], index: int, header: Row | None, parse: Parse) -> list[Row]:
    """The rows below the header, or from the first that might be meant as a date, down to the footnotes."""
    if header:
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    else:
        rows = list(dropwhile(lambda row: row.cell(0) and not any(map(may_be_date, row.cells)), rows))
    # The footnotes begin with a row that opens like one, and neither it nor a later row may name another day.
    listed = [day for row in rows if (entry := parse(row.cell(index))) for day in entry.possible_days]
    tail = list(takewhile(lambda row: not parse(row.cell(index)), reversed(rows)))[::-1]
    notes = list(dropwhile(lambda row: not row.opens_like_a_note, tail))
    named = [row for row in notes if any(mentions_day(cell, listed) for cell in row.cells)]
    undated = [row for row in notes if row.width > 1 and index and may_be_date(row.cell(index))]
    return rows[: len(rows) - len(notes)] + named + undated
