"""Splits a CSV file, a text file or a sheet into rows of cells, each with the dates that it starts with."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from itertools import islice
from typing import Any, NamedTuple
from zipfile import ZipFile

from airflow_business_calendar.calendars.files.dates import Entry, Parse, may_be_date
from airflow_business_calendar.calendars.files.full_closures import comparable, quoted

MAX_COLUMNS = 500
MAX_UNPACKED_BYTES = 20_000_000
MAX_CELLS = 1_000_000

_EDGE = r"(?:date[ _-]?)?(?:{})(?:[ _-]?(?:date|day|datum))?"
_START = _EDGE.format("starts?|from|begin|first|von|début|desde|開始日?")
_END = _EDGE.format("ends?|to|until|till|through|thru|last|bis|ende|fin|hasta|終了日?")
_DATE = rf"(?:[^\W\d]+[ _-]){{0,2}}date|dates|day|datum|tag|fecha|data|jour|日付|年月日|日期|날짜|{_START}"
DATE_HEADER, START_HEADER, END_HEADER = (
    re.compile(rf"(?:{words})(?: ?\(.*\))?", re.IGNORECASE) for words in (_DATE, _START, _END)
)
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


def date_columns(rows: list[Row]) -> list[int]:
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
    dated = [name for name, rows in sheets.items() if any(any(r.entries) or r.matching(DATE_HEADER) for r in rows)]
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
    if header is None or any(DATE_HEADER.fullmatch(header.cell(i)) for i in date_columns(rows[rows.index(header) :])):
        return rows
    parts = [header.matching(pattern)[0] for pattern in _PART_HEADERS]

    def joined(row: Row) -> Row:
        whole = "Date" if row.cells == header.cells else "-".join(filter(None, map(row.cell, parts)))
        others = (cell for index, cell in enumerate(row.cells) if index not in parts)
        new = _row(row.line, [whole, *others], parse)
        return row._replace(cells=new.cells, entries=new.entries)

    table = list(map(joined, rows[rows.index(header) :]))
    return rows if date_columns(table) and not any(row.entry(0) for row in table) else table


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
