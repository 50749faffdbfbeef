"""From the rows of a text file or a sheet to closures: the columns, the rows that count, and what must be asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date
from itertools import compress
from typing import NamedTuple

from airflow_business_calendar.calendars.files import headings
from airflow_business_calendar.calendars.files.entries import Entry, Parse, days_in, is_bare_date
from airflow_business_calendar.calendars.files.layout import Row, body_of, date_columns, find_header
from airflow_business_calendar.calendars.files.where import Where, comparable, quoted, row_test

MAX_COLUMNS = 500

# February and March: a table with every day of two months is more likely a calendar than a list of closures.
_DAY_BY_DAY = 59
_ONE_DATE_A_ROW = "Write one date a row, or a range in one cell: '2026-12-24 to 2026-12-31'."


class _Columns(NamedTuple):
    header: Row | None
    start: int
    end: int | None
    is_chosen: bool  # By the user, who thereby says that dates in other columns close nothing.

    def heading(self, index: int) -> str:
        return self.header.cell(index) if self.header else ""

    def name(self, index: int) -> str | int:
        """What the user would call the column: its header if that is unique, else its position."""
        heading = self.heading(index)
        return heading if self.header and heading and self.header.cells.count(heading) == 1 else index

    def others(self, row: Row) -> Iterator[tuple[str, str]]:
        """The header and text of each cell of ``row`` that is filled and not one of its dates."""
        indexes = (index for index, cell in enumerate(row.cells) if cell and index not in (self.start, self.end))
        return ((self.heading(index), row.cells[index]) for index in indexes)


def read_table(
    rows: list[Row], parse: Parse, column: str | int | None, end_column: str | int | None, where: Where | None
) -> dict[date, str | None]:
    """The closed days and their reasons. Every row between the header and any footnotes must have a date."""
    if widest := next((row for row in rows if len(row.cells) > MAX_COLUMNS), None):
        raise ValueError(f"line {widest.line} has over {MAX_COLUMNS} columns. Write one closure a row.")
    columns = _choose_columns(rows, parse, column, end_column)
    body = body_of(rows, columns.start, columns.header, parse)
    if where:
        names = [columns.name(index) for index in range(max(len(row.cells) for row in rows))]
        records = [{name: row.cell(index) for index, name in enumerate(names)} for row in body]
        body = list(compress(body, map(row_test(where, records), records)))
    dated = [(row, entry) for row in body if (entry := _entry(row, columns, parse))]
    days = days_in({row.line: entry for row, entry in dated})
    if not callable(where):  # A dict may only choose a site, and leave the open days in.
        _ask_about_flags([row for row, _ in dated], columns, where or {})
        _ask_about_every_day({first for first, last in days.values() if first == last})
    closures: dict[date, str | None] = {}
    for row, entry in reversed(dated):  # So that a day's first row gives its reason.
        first, last = days[row.line]
        reason = entry.remark.strip(" -–—:,;#*") or headings.reason_among(list(columns.others(row)))
        closures |= dict.fromkeys(map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)), reason)
    return closures


def _choose_columns(rows: list[Row], parse: Parse, column: str | int | None, end_column: str | int | None) -> _Columns:
    dated = date_columns(rows, parse)
    header = find_header(rows, dated, parse, column)
    if header is None and not dated:
        raise ValueError(
            "the file has no dates. Start a cell or a line with each, as in '2026-04-03' or '3 Apr 2026', "
            "or give the date_format= and encoding= that they are written in. "
            "If a spreadsheet saved them as numbers such as 46115, format the cells as dates. "
            "A list without closures needs a header such as 'Date'."
        )
    cells = header.cells if header else []
    found = _Columns(header, dated[0] if dated else headings.date_heading(cells), None, is_chosen=column is not None)
    headed_start, headed_end = headings.range_headings(cells)
    if column is not None:
        start = _index_of(column, "column", found, dated)
        found = found._replace(start=start, end=headed_end if start == headed_start else None)
    elif headed_start is not None and (not dated or headed_start in dated or headed_end in dated):
        found = found._replace(start=headed_start, end=headed_end)
    if end_column is not None:
        end = _index_of(end_column, "end_column", found, dated)
        starts = [] if found.is_chosen else [index for index in dated if index != end]
        if len(starts) > 1:
            raise ValueError(f"the first days may be in {quoted(map(found.name, starts))}. Name one with column=.")
        return found._replace(start=starts[0] if starts else found.start, end=end)
    if len(dated) > 1 and not found.is_chosen and found.end is None:
        raise _which_column(found, dated)
    return found


def _index_of(column: object, argument: str, columns: _Columns, dated: list[int]) -> int:
    """Its error offers no column to copy: the one that was meant may be a list that is still empty."""
    cells = columns.header.cells if columns.header else []
    if isinstance(column, str):
        indexes = columns.header.positions_of(column) if columns.header else []
        if len(indexes) > 1:
            raise ValueError(f"the header has {column!r} more than once. Give {argument}= as one of {indexes}.")
        if indexes:
            return indexes[0]
        problem = f"no header above the dates is {column!r}"
    else:
        may_be_empty = not dated or (argument == "end_column" and column in range(len(cells)))
        if type(column) is int and (column in dated or may_be_empty):
            return column
        problem = f"column {column!r} holds no dates"
    choices = f"the header has {quoted(cells)}" if cells else f"the dates are in {quoted(dated)}"
    raise ValueError(f"{problem}. Correct {argument}=; {choices}.")


def _which_column(columns: _Columns, dated: list[int]) -> ValueError:
    """It offers arguments to copy only where a header vouches for them: a wrong choice would be a silent misread."""
    names = list(map(columns.name, dated))
    if len(dated) == 2 and headings.is_end(columns.heading(dated[1])):
        return ValueError(
            "2 columns hold dates. If they are each closure's first and last day, "
            f"give column={names[0]!r}, end_column={names[1]!r}."
        )
    return ValueError(
        f"{len(dated)} columns hold dates: {quoted(names)}. If two are each closure's first and last day, name them "
        "with column= and end_column=. If only one holds closed days, name it with column=. If several do, read the "
        "file once for each."
    )


def _entry(row: Row, columns: _Columns, parse: Parse) -> Entry | None:
    """What a row closes, or None if its cell is empty because another column's list is longer."""
    cell = row.cell(columns.start)
    end_cell = "" if columns.end is None else row.cell(columns.end)
    if not cell and not end_cell and columns.is_chosen and any(map(parse, row.cells)):
        return None
    if (entry := parse(cell)) is None:
        raise ValueError(
            f"line {row.line} has no date where one belongs: {', '.join(filter(None, row.cells))[:80]!r}. "
            "Correct it, or give date_format=. If it is a number such as 46115, format the cell as a date. "
            "If the line is no closure, start it with '# '."
        )
    if end_cell and columns.end is not None:
        for index in (columns.start, columns.end):
            if not is_bare_date(row.cell(index), parse) or len(entry.dates) > 1:
                raise ValueError(
                    f"line {row.line} has {row.cell(index)[:60]!r} under {columns.name(index)!r}, and each end of a "
                    "range must be one date alone. Correct it."
                )
        entry = Entry((*entry.dates, *(parse(end_cell) or entry).dates[-1:]), "")
    _check_other_cells(row, columns, entry)
    return entry


def _check_other_cells(row: Row, columns: _Columns, entry: Entry) -> None:
    """Refuse a row whose other cells may hold more of the closure. Only a mere mention of a day yields to column=."""
    for heading, cell in columns.others(row):
        names_a_day = (not columns.is_chosen or headings.is_end(heading)) and entry.lacks_day_in(cell)
        if entry.lacks_length_in(f"{cell} days" if headings.is_length(heading) else cell):
            way_out = ""
        elif headings.is_end(heading) and columns.end is None and (names_a_day or not columns.is_chosen):
            way_out = " If that column is not the closure's end, give it another header."
        elif names_a_day and not columns.is_chosen:
            way_out = " If the other cells close nothing, name the date column with column=."
        else:
            continue
        under = f" under {heading!r}" if heading else ""
        raise ValueError(
            f"line {row.line} has {cell[:60]!r}{under} beside its date, which may mean more closed days. "
            f"{_ONE_DATE_A_ROW}{way_out}"
        )


def _ask_about_flags(rows: list[Row], columns: _Columns, where: Mapping[object, object]) -> None:
    """It never proposes a value: which one means "closed" is for the user to say."""
    settled = set(map(comparable, where))
    for index, heading in enumerate(columns.header.cells if columns.header else []):
        values = {comparable(row.cell(index)) for row in rows}
        if len(values) > 1 and headings.is_flag(heading, values) and comparable(columns.name(index)) not in settled:
            raise ValueError(
                f"the column {heading!r} holds {quoted(row.cell(index) for row in rows)}, so some rows may be no "
                f"closure. Give where={{{columns.name(index)!r}: ...}} with the value, or a list of the values, that "
                "mean closed."
            )


def _ask_about_every_day(listed: set[date]) -> None:
    days = sorted(listed)
    for first, last in zip(days, days[_DAY_BY_DAY - 1 :], strict=False):
        if (last - first).days < _DAY_BY_DAY:
            raise ValueError(
                f"the table lists every day for two months or more from {first}, so it may list the open days too. "
                "Give where= the column and value that mark a closure. "
                "If all these days are closed, write them as a range, or choose the rows with a function as where=."
            )
