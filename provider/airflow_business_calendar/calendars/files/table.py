"""The closures in a table: a CSV file, a text file or a sheet. It is split into rows, and those are then read."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from itertools import dropwhile, islice, takewhile
from typing import Any, NamedTuple
from zipfile import ZipFile

from airflow_business_calendar.calendars.files import dates
from airflow_business_calendar.calendars.files.dates import Entry, Parse, may_be_date, mentions_day
from airflow_business_calendar.calendars.files.full_closures import (
    Record,
    Selection,
    Where,
    comparable,
    may_be_open,
    quoted,
)

MAX_COLUMNS = 500
MAX_UNPACKED_BYTES = 20_000_000
MAX_CELLS = 1_000_000

_EDGE = r"(?:date[ _-]?)?(?:{})(?:[ _-]?(?:date|day|datum))?"
_START = _EDGE.format("starts?|from|begin|first|von|début|desde|開始日?")
_END = _EDGE.format("ends?|to|until|till|through|thru|last|bis|ende|fin|hasta|終了日?")
_DATE = rf"(?:[^\W\d]+[ _-]){{0,2}}date|dates|day|datum|tag|fecha|data|jour|日付|年月日|日期|날짜|{_START}"
_DATE_HEADER, _START_HEADER, _END_HEADER = (
    re.compile(rf"(?:{words})(?: ?\(.*\))?", re.IGNORECASE) for words in (_DATE, _START, _END)
)
_LENGTH_HEADER = re.compile(r"(?:n\w+\W*(?:of.)?)?(?:days|duration|length|tage|dauer|日数)(?: ?\(.*\))?", re.IGNORECASE)
_PART_HEADERS = [
    re.compile(words, re.IGNORECASE) for words in ("y+|year|jahr|年", "m+|month|monat|月", "d+|day|tag|日")
]

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
# "#N/A", "#REF!" and "########" are what Excel leaves in place of a date.
_COMMENT = re.compile(r"#+(?!N/A|[A-Z/0]+[!?])[^#]")
_DECORATION = re.compile(r"""^(?:[-*•] |=(?=")|')|'$|[\u200b-\u200f\u202a-\u202e\u2060\ufeff]""")
# A mark, or a label in any language, such as "Fonte:". With a number, as in "Shutdown: week 31", it may be a closure.
_NOTE = re.compile(r"(?i)\s*(?:[*†‡※©¹²³注]|[(\[]\w[)\]]|\D{1,30}[:：](?!.*\b\d\d?\b)|(?:sources?|notes?|total)\b)")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_HIDDEN_ROW = re.compile(rb"""[<:]row(?=[^<>]*\shidden=["'][1t])[^<>]*\sr=["'](\d+)""")


class _Refusal(ValueError):
    """One of our own errors about a workbook, as opposed to whatever openpyxl raises for a damaged file."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    entries: list[Entry | None]  # For each cell, the dates that it starts with.
    opens_like_a_note: bool = False
    visibility: Mapping[Any, str] = {}  # For a workbook's row, one more column that says whether it is hidden.

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def entry(self, index: int) -> Entry | None:
        return self.entries[index] if index < len(self.entries) else None

    def is_bare_date(self, index: int) -> bool:
        return (entry := self.entry(index)) is not None and not entry.remark

    def positions_of(self, heading: str) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if comparable(cell) == comparable(heading)]

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if pattern.fullmatch(cell)]

    def name(self, index: int) -> str | int:
        """What the user would call a column of this header: its text if that is unique, else its position."""
        return self.cell(index) if self.cell(index) and self.cells.count(self.cell(index)) == 1 else index


class _Table(NamedTuple):
    header: Row  # Line 0, with no cells, if there is none.
    start: int
    end: int | None
    is_chosen: bool  # By the user, who thereby says that dates in other columns close nothing.


def _date_columns(rows: list[Row]) -> list[int]:
    """The columns with a bare date in them, or failing that, those with a date and a remark."""
    found = {(index, not entry.remark) for row in rows for index, entry in enumerate(row.entries) if entry}
    return sorted({index for index, is_bare in found if is_bare} or {index for index, _ in found})


def read_text(text: str, parse: Parse) -> list[Row]:
    """The rows that are neither empty nor comments, split by the separator that fits best."""
    # Comments are emptied before the rows are split, so that a quotation mark in one opens nothing.
    lines = enumerate(io.StringIO(text, newline=None), 1)
    text = "".join("\n" if _is_comment(line.lstrip(), number, parse) else line for number, line in lines)
    separator = max(_SEPARATORS, key=lambda each: _fit(list(islice(_split(text, each, parse), _SAMPLE_ROWS))))
    rows = list(_split(text, separator, parse))
    for row in rows:
        later_lines = (cell.partition("\n")[2] for cell in row.cells)
        if any(parse(part.strip()) for rest in later_lines for part in re.split(f"[\n{_SEPARATORS}]", rest)):
            raise ValueError(f"line {row.line} opens a quotation that runs over later dates. Close it.")
    return _assemble(rows, parse)


def read_workbook(data: bytes, sheet: str | int | None, parse: Parse) -> list[Row]:
    """The rows of ``sheet``, or of the one visible sheet that holds dates or is headed for them."""
    try:
        import openpyxl
    except ImportError:
        raise ValueError(
            "this is a workbook. Install 'airflow-provider-business-calendar[excel]' to read it, "
            "or save the sheet as 'CSV UTF-8'."
        ) from None
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist() if not part.filename.startswith("xl/media/"))
        if size > MAX_UNPACKED_BYTES:
            raise _Refusal(f"the workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Keep only its closures.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About styles and extensions that openpyxl would not keep.
            values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
            titles = _candidates(values.worksheets, sheet)
            sheets = {title: _sheet_rows(values[title], formulas[title], parse) for title in titles}
    except _Refusal:
        raise
    except Exception as error:
        raise ValueError(
            f"this cannot be read as an .xlsx workbook ({str(error)[:200]}). "
            "Save the sheet as an Excel workbook without a password, or as 'CSV UTF-8'."
        ) from None
    # A list that is still empty must not lose to a sheet that says when the workbook was last updated.
    dated = [name for name, rows in sheets.items() if any(any(r.entries) or r.matching(_DATE_HEADER) for r in rows)]
    candidates = dated or [title for title, rows in sheets.items() if rows]
    if len(candidates) > 1:
        raise ValueError(
            f"the closures may be in any of the sheets {quoted(candidates)}. "
            "Name one with sheet=. If several hold closures, read the file once for each."
        )
    if not candidates:
        raise ValueError("the sheet is empty. A list without closures needs its header.")
    return _assemble(sheets[candidates[0]], parse)


def _row(line: int, written: list[str], parse: Parse) -> Row:
    cells = list(map(_clean, written))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, list(map(parse, cells)), bool(_NOTE.match(next(filter(None, written), ""))))


def _clean(cell: str) -> str:
    """A cell without bullets, quotation marks and invisible characters."""
    cell = _DECORATION.sub("", unicodedata.normalize("NFKC", cell).strip())
    return re.sub(r"[^\S\n]+", " ", re.sub(r'(?s)^"(.*)"$', r"\1", cell)).strip()


def _assemble(rows: list[Row], parse: Parse) -> list[Row]:
    """The rows as one table. If its dates are in columns for year, month and day, they become its first column."""
    if widest := next((row for row in rows if len(row.cells) > MAX_COLUMNS), None):
        raise ValueError(f"line {widest.line} has over {MAX_COLUMNS} columns. Write one closure a row.")
    header = next((row for row in rows[:_SAMPLE_ROWS] if all(map(row.matching, _PART_HEADERS))), None)
    if header is None or any(_DATE_HEADER.fullmatch(header.cell(i)) for i in _date_columns(rows[rows.index(header) :])):
        return rows
    parts = [header.matching(pattern)[0] for pattern in _PART_HEADERS]

    def joined(row: Row) -> Row:
        whole = "Date" if row.cells == header.cells else "-".join(filter(None, map(row.cell, parts)))
        others = (cell for index, cell in enumerate(row.cells) if index not in parts)
        new = _row(row.line, [whole, *others], parse)
        return row._replace(cells=new.cells, entries=new.entries)

    table = list(map(joined, rows[rows.index(header) :]))
    return rows if _date_columns(table) and not any(row.entry(0) for row in table) else table


def _split(text: str, separator: str, parse: Parse) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if (row := _row(line, cells, parse)).width:
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read ({error}). Look for a quotation mark left open.") from None


def _is_comment(line: str, number: int, parse: Parse) -> bool:
    rest = line.lstrip("#")
    if not _COMMENT.match(line) or rest[0] in _SEPARATORS or re.fullmatch(r"##+\s*", line):
        return False
    # "#1,2026-04-03" is as likely closure number 1 as the row "1,2026-04-03" taken out.
    if not rest[0].isspace() and may_be_date(rest) and not parse(_clean(rest)):
        raise ValueError(
            f"line {number} is {line.strip()[:80]!r}, which may be a comment or a closure. "
            "Put a space after the '#' to pass over it, or remove the '#' to read it."
        )
    return True


def _fit(rows: list[Row]) -> tuple[int, int, int]:
    """How well a separator has split some rows: by cells that are only a date, then rows with one, then cells."""
    bare_dates = sum(not entry.remark for row in rows for entry in row.entries if entry)
    dated_rows = sum(any(row.entries) for row in rows)
    return bare_dates, dated_rows, 0 if dated_rows else sum(row.width for row in rows)


def _candidates(sheets: list[Any], wanted: str | int | None) -> list[str]:
    if wanted is None:
        return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    titles = [sheet.title for sheet in sheets]
    # The name comes first, since YAML gives a sheet called 2026 as a number.
    if named := [title for title in titles if comparable(title) == comparable(wanted)]:
        return named
    if type(wanted) is int and wanted in range(len(titles)):
        return [titles[wanted]]
    raise _Refusal(f"there is no sheet {wanted!r}, only {quoted(titles)}. Correct sheet=.")


def _sheet_rows(values: Any, formulas: Any, parse: Parse) -> list[Row]:
    """A row's line is its number in Excel."""
    grid = dict(_filled_rows(values, formulas, parse))
    with values._get_source() as source:  # A read-only sheet has no public list of its merged cells or hidden rows.
        xml = source.read()
    _fill_merged_cells(grid, _MERGE.findall(xml), parse)
    hidden = set(map(int, _HIDDEN_ROW.findall(xml)))
    rows = (
        _row(line, cells, parse)._replace(visibility={"(visibility)": "hidden" if line in hidden else "visible"})
        for line, cells in grid.items()
    )
    return [row for row in rows if row.width and not next(filter(None, row.cells)).startswith("# ")]


def _filled_rows(values: Any, formulas: Any, parse: Parse) -> Iterator[tuple[int, list[str]]]:
    # Some programs record a wrong size for a sheet, which would cut it short.
    values.reset_dimensions()
    formulas.reset_dimensions()
    count = 0
    for number, (cells, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), start=1):
        count += len(cells)
        if count > MAX_CELLS or number > 2**20:
            raise _Refusal(f"the sheet {values.title!r} has over {MAX_CELLS:,} cells. Keep only the closures in it.")
        for cell, source in zip(cells, written, strict=True):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise _Refusal(
                    f"the formula in {source.coordinate} of the sheet {values.title!r} has never been calculated. "
                    "Open the workbook in a spreadsheet program, and save it."
                )
        if any(cell.value is not None for cell in cells):
            yield number, [_text(cell, parse) for cell in cells]


def _text(cell: Any, parse: Parse) -> str:
    if cell.value is None:
        return ""
    is_date = isinstance(cell.value, datetime) and cell.value.time() == time.min
    text = str(cell.value.date() if is_date else cell.value)
    # A date that is struck through may have been called off, so it must not read as a date.
    return f"(struck through) {text}" if cell.font.strike and parse(text.strip()) else text


def _fill_merged_cells(grid: dict[int, list[str]], merges: list[bytes], parse: Parse) -> None:
    """A merged cell holds for each of its rows and columns, or ``where=`` would lose all but the first."""
    from openpyxl.utils.cell import coordinate_to_tuple

    count = 0
    for merge in merges:
        (top, left), (bottom, right) = map(coordinate_to_tuple, merge.decode().split(":"))
        first_row = grid.get(top, [])
        text = first_row[left - 1] if left <= len(first_row) else ""
        # A title or a date that is merged across is only centred, and stays one cell.
        is_beside_a_date = not parse(text) and any(map(parse, first_row))
        width = right - left + 1 if is_beside_a_date else 1
        count += (bottom - top + 1) * width
        if count > MAX_CELLS:
            raise _Refusal(f"a sheet has over {MAX_CELLS:,} merged cells. Unmerge them.")
        for cells in filter(None, map(grid.get, range(top, bottom + 1))):
            cells += [""] * (left - 1 - len(cells))
            cells[left - 1 : left - 1 + width] = [text] * width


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
    dated = _date_columns(rows)
    header = _find_header(rows, dated, column) or Row(0, [], [])
    if not header.cells and not dated:
        raise ValueError(
            "the file has no dates. Start a cell or a line with each, as in '2026-04-03' or '3 Apr 2026', or give the "
            "date_format= and encoding= that they are written in. If a spreadsheet saved them as numbers such as "
            "46115, format the cells as dates. A list without closures needs a header such as 'Date'."
        )
    firsts, lasts = header.matching(_START_HEADER), header.matching(_END_HEADER)
    is_range = len(firsts) == len(lasts) == 1 and (not dated or firsts[0] in dated or lasts[0] in dated)
    end = None if end_column is None else _index_of(end_column, "end_column", header, dated)
    if column is not None:
        starts = [_index_of(column, "column", header, dated)]
    elif is_range and end in (None, *lasts):
        starts = firsts
    else:
        starts = [index for index in dated if index != end] or header.matching(_DATE_HEADER)[:1] or [0]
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
        return next((row for row in rows if row.matching(_DATE_HEADER)), None)
    index = column if isinstance(column, int) and column in dated else dated[0]
    first = min((row for row in rows if row.entry(index)), key=lambda row: not row.is_bare_date(index))
    above = rows[: rows.index(first)]
    if named := next((row for row in above if _DATE_HEADER.fullmatch(row.cell(index))), None):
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
    elif _END_HEADER.fullmatch(heading) and table.end is None and (names_a_day or not table.is_chosen):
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
