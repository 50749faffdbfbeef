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

    def positions_of(self, heading: str) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if comparable(cell) == comparable(heading)]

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
    if isinstance(column, str) and (naming := _row_naming(column, rows, parse)):
        return naming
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


def _row_naming(column: str, rows: list[Row], parse: Parse) -> Row | None:
    """The first row with ``column`` in it, unless there is a date above that cell."""
    for n, row in enumerate(rows):
        if positions := row.positions_of(column):
            return None if any(is_bare_date(above.cell(positions[0]), parse) for above in rows[:n]) else row
    return None


def body_of(rows: list[Row], index: int, header: Row | None, parse: Parse) -> list[Row]:
    """The rows below the header, or from the first that might be meant as a date, without the footnotes."""
    if header:
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    else:
        rows = list(dropwhile(lambda row: row.cell(0) and not any(map(may_be_date, row.cells)), rows))
    last_dated = max((n for n, row in enumerate(rows) if parse(row.cell(index))), default=-1)
    footnotes = list(dropwhile(lambda row: not row.opens_like_a_note, rows[last_dated + 1 :]))
    listed = [day for row in rows if (entry := parse(row.cell(index))) for day in entry.possible_days]

    def may_be_closure(row: Row) -> bool:
        has_name_and_date = index > 0 and row.width > 1 and may_be_date(row.cell(index))  # "Total shutdown,TBD"
        return has_name_and_date or any(mentions_day(cell, besides=listed) for cell in row.cells)

    # Such a footnote stays in the body, where it is refused for having no date.
    return rows[: len(rows) - len(footnotes)] + list(filter(may_be_closure, footnotes))
