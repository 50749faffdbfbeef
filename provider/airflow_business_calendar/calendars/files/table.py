"""Finds the table in a file's rows, and the closures in that table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars.files import dates
from airflow_business_calendar.calendars.files.dates import Entry, may_be_date, mentions_day
from airflow_business_calendar.calendars.files.full_closures import Record, Selection, Where, may_be_open, quoted
from airflow_business_calendar.calendars.files.rows import DATE_HEADER, END_HEADER, START_HEADER, Row, date_columns

_LENGTH_HEADER = re.compile(r"(?:n\w+\W*(?:of.)?)?(?:days|duration|length|tage|dauer|日数)(?: ?\(.*\))?", re.IGNORECASE)


class _Table(NamedTuple):
    header: Row  # Line 0, with no cells, if there is none.
    start: int
    end: int | None
    is_chosen: bool  # By the user, who thereby says that dates in other columns close nothing.


def read_table(
    rows: list[Row], column: str | int | None, end_column: str | int | None, where: Where | None
) -> Iterator[dates.Closure]:
    """The closures in a table. Every row between the header and any footnotes must have a date."""
    table = _find_table(rows, column, end_column)
    body = _body(rows, table)
    names = [table.header.name(index) for index in range(max(len(row.cells) for row in (table.header, *body)))]
    records = [{name: row.cell(n) for n, name in enumerate(names)} | dict(row.visibility) for row in body]
    selection = Selection(where, records)
    kept = [row for row, record in zip(body, records, strict=True) if selection.keeps(record)]
    entries = {row.line: entry for row in kept if (entry := _entry(row, table))}
    kept, days = [row for row in kept if row.line in entries], dates.days_in(entries)

    # What a row says apart from its days. Words after its date count as the date's column.
    lengths = [n for n in table.header.matching(_LENGTH_HEADER) if all(row.cell(n).isdigit() for row in kept)]
    others = [n for n in range(len(names)) if n not in (table.start, table.end, *lengths) and not _lists_days(kept, n)]
    texts: list[Record] = [
        {names[table.start]: entries[row.line].remark.lstrip(" -–—:,;#")}
        | {names[n]: row.cell(n) for n in others}
        | dict(row.visibility)
        for row in kept
    ]
    name_column = selection.refuse_unclear_rows(texts, [first for first, _ in days.values()])
    for (first, last), text in zip(days.values(), texts, strict=True):
        yield first, last, text.get(name_column) or text[names[table.start]]


def _find_table(rows: list[Row], column: str | int | None, end_column: str | int | None) -> _Table:
    """The header and the date columns. An error proposes a column only if its header fits, as users will copy it."""
    dated = date_columns(rows)
    header = _find_header(rows, dated, column) or Row(0, [], [])
    if not header.cells and not dated:
        raise ValueError(
            "the file has no dates. Start a cell or a line with each, as in '2026-04-03' or '3 Apr 2026', or give the "
            "date_format= and encoding= that they are written in. If a spreadsheet saved them as numbers such as "
            "46115, format the cells as dates. A list without closures needs a header such as 'Date'."
        )
    firsts, lasts = header.matching(START_HEADER), header.matching(END_HEADER)
    is_range = len(firsts) == len(lasts) == 1 and (not dated or firsts[0] in dated or lasts[0] in dated)
    end = None if end_column is None else _index_of(end_column, "end_column", header, dated)
    if column is not None:
        starts = [_index_of(column, "column", header, dated)]
    elif is_range and end in (None, *lasts):
        starts = firsts
    else:
        starts = [index for index in dated if index != end] or header.matching(DATE_HEADER)[:1] or [0]
    if len(starts) == 2 and starts[1] in lasts:
        first, last = map(header.name, starts)
        raise ValueError(f"if the two date columns are a range, give column={first!r}, end_column={last!r}.")
    if len(starts) > 1:
        raise ValueError(
            f"{len(starts)} columns hold dates: {quoted(map(header.name, starts))}. If two are each closure's first "
            "and last day, name them with column= and end_column=. If only one holds closed days, name it with "
            "column=. If several do, read the file once for each."
        )
    is_headed_range = end is None and is_range and starts == firsts
    return _Table(header, starts[0], lasts[0] if is_headed_range else end, is_chosen=column is not None)


def _find_header(rows: list[Row], dated: list[int], column: str | int | None) -> Row | None:
    """The row above the dates that names ``column`` or calls a column a date, or else the first as wide as they are."""
    if isinstance(column, str) and (naming := next((row for row in rows if row.positions_of(column)), None)):
        index = naming.positions_of(column)[0]
        if not any(row.is_bare_date(index) for row in rows if row.line < naming.line):
            return naming
    if not dated:
        return next((row for row in rows if row.matching(DATE_HEADER)), None)
    index = column if isinstance(column, int) and column in dated else dated[0]
    first = min((row for row in rows if row.entry(index)), key=lambda row: not row.is_bare_date(index))
    above = rows[: rows.index(first)]
    if named := next((row for row in above if DATE_HEADER.fullmatch(row.cell(index))), None):
        return named
    wide = (row for row in above if row.cell(index) and row.width >= max(2, first.width))
    undated = takewhile(lambda row: not may_be_date(row.cell(index)), wide)
    return next((row for row in undated if not any(map(mentions_day, row.cells))), None)


def _index_of(column: object, argument: str, header: Row, dated: list[int]) -> int:
    if isinstance(column, str):
        indexes, problem = header.positions_of(column), f"no header above the dates is {column!r}"
    else:
        may_be_empty = not dated or (argument == "end_column" and column in range(len(header.cells)))
        indexes = [column] if type(column) is int and (column in dated or may_be_empty) else []
        problem = f"column {column!r} holds no dates"
    if len(indexes) > 1:
        raise ValueError(f"the header has {column!r} more than once. Give {argument}= as one of {indexes}.")
    if not indexes:
        choices = f"the header has {quoted(header.cells)}" if header.cells else f"the dates are in {quoted(dated)}"
        raise ValueError(f"{problem}. Correct {argument}=; {choices}.")
    return indexes[0]


def _body(rows: list[Row], table: _Table) -> list[Row]:
    """The rows below the header, or from the first that might be meant as a date, without the footnotes."""
    header, index = table.header, table.start
    if header.cells:
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    else:
        rows = list(dropwhile(lambda row: row.cell(0) and not any(map(may_be_date, row.cells)), rows))
    last_dated = max((n for n, row in enumerate(rows) if row.entry(index)), default=-1)
    footnotes = list(dropwhile(lambda row: not row.opens_like_a_note, rows[last_dated + 1 :]))
    # A footnote that may add a closure or limit one stays in the body, where it is refused for having no date.
    signs = (mentions_day, dates.PLACEHOLDER.search, may_be_open)
    doubtful = [row for row in footnotes if any(sign(cell) for cell in row.cells for sign in signs)]
    return rows[: len(rows) - len(footnotes)] + doubtful


def _entry(row: Row, table: _Table) -> Entry | None:
    """What a row closes, or None if its cell is empty because another column's list is longer."""
    has_end = table.end is not None and row.cell(table.end)
    if not row.cell(table.start) and not has_end and table.is_chosen and any(row.entries):
        return None
    if (entry := row.entry(table.start)) is None:
        raise ValueError(
            f"line {row.line} has no date where one belongs: {', '.join(filter(None, row.cells))[:80]!r}. "
            "Correct it, or give date_format=. If it is a number such as 46115, format the cell as a date. "
            "If the line neither adds a closure nor limits one, start it with '# '."
        )
    if table.end is not None and has_end:
        for index in (table.start, table.end):
            if not row.is_bare_date(index) or len(entry.dates) > 1:
                raise ValueError(
                    f"line {row.line} has {row.cell(index)[:60]!r} under {table.header.name(index)!r}, and each end "
                    "of a range must be one date alone. Correct it."
                )
        entry = Entry((*entry.dates, (row.entry(table.end) or entry).dates[-1]), "")
    for index, cell in enumerate(row.cells):
        if cell and index not in (table.start, table.end):
            _refuse_dates_in_other_cell(row.line, cell, table.header.cell(index), table, entry)
    return entry


def _refuse_dates_in_other_cell(line: int, cell: str, heading: str, table: _Table, entry: Entry) -> None:
    """Refuse a cell that may hold the closure's length or end. Without ``column=``, refuse any other day in it."""
    names_a_day = mentions_day(cell, besides=entry.possible_days)
    if entry.lacks_length_in(f"{cell} days" if _LENGTH_HEADER.fullmatch(heading) else cell):
        way_out = ""
    elif END_HEADER.fullmatch(heading) and table.end is None and (names_a_day or not table.is_chosen):
        way_out = " If that column is not the closure's end, give it another header."
    elif names_a_day and not table.is_chosen:
        way_out = " If the other cells close nothing, name the date column with column=."
    else:
        return
    raise ValueError(
        f"line {line} has {cell[:60]!r}{f' under {heading!r}' if heading else ''} beside its date, which may mean "
        f"more closed days. Write one date a row, or a range in one cell: '2026-12-24 to 2026-12-31'.{way_out}"
    )


def _lists_days(rows: list[Row], index: int) -> bool:
    """Whether a column holds only dates, readable or not."""
    unread = (row.cell(index) for row in rows if row.cell(index) and not row.entry(index))
    return any(row.entry(index) for row in rows) and all(map(mentions_day, unread))
