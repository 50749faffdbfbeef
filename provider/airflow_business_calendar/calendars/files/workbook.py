"""The rows of a sheet in an Excel workbook, as text."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from airflow_business_calendar.calendars.files.entries import Parse
from airflow_business_calendar.calendars.files.layout import Row, date_columns, find_header
from airflow_business_calendar.calendars.files.where import comparable, quoted

MAX_UNPACKED_BYTES = 20_000_000
MAX_CELLS = 1_000_000

_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class _Refusal(ValueError):
    """A fault that is ours to name, as opposed to whatever openpyxl raises for a damaged file."""


def read_rows(data: bytes, sheet: str | int | None, parse: Parse) -> list[Row]:
    """The rows of ``sheet``, or of the one visible sheet that holds dates or is headed for them."""
    try:
        import openpyxl
    except ImportError:
        raise ValueError(
            "this is a workbook. Install 'airflow-provider-business-calendar[excel]' to read it, "
            "or save the sheet as 'CSV UTF-8'."
        ) from None
    try:
        _check_size(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About styles and extensions that openpyxl would not keep.
            values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
            titles = _candidates(values.worksheets, sheet)
            sheets = {title: _rows(values[title], formulas[title], parse) for title in titles}
    except _Refusal:
        raise
    except Exception as error:
        raise ValueError(
            f"this cannot be read as an .xlsx workbook ({str(error)[:200]}). "
            "Save the sheet as an Excel workbook without a password, or as 'CSV UTF-8'."
        ) from None
    # A list that is still empty must not lose to a sheet that says when the workbook was last updated.
    dated = [title for title, rows in sheets.items() if date_columns(rows, parse) or find_header(rows, [], parse, None)]
    candidates = dated or [title for title, rows in sheets.items() if rows]
    if len(candidates) > 1:
        raise ValueError(
            f"the closures may be in any of the sheets {quoted(candidates)}. "
            "Name one with sheet=. If several hold closures, read the file once for each."
        )
    if not candidates:
        raise ValueError("the sheet is empty. A list without closures needs its header.")
    return sheets[candidates[0]]


def _check_size(data: bytes) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist() if not part.filename.startswith("xl/media/"))
    if unpacked > MAX_UNPACKED_BYTES:
        raise _Refusal(f"the workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Keep only the closures in it.")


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


def _rows(values: Any, formulas: Any, parse: Parse) -> list[Row]:
    """A row's line is its number in Excel."""
    grid = dict(_filled_rows(values, formulas, parse))
    _fill_merged_cells(grid, values, parse)
    rows = (Row.of(number, cells) for number, cells in grid.items())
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


def _fill_merged_cells(grid: dict[int, list[str]], sheet: Any, parse: Parse) -> None:
    """A merged cell holds for each of its rows and columns, or ``where=`` would lose all but the first."""
    from openpyxl.utils.cell import coordinate_to_tuple

    with sheet._get_source() as source:  # A read-only sheet has no public list of its merged cells.
        merges = _MERGE.findall(source.read())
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
            raise _Refusal(f"the sheet {sheet.title!r} has over {MAX_CELLS:,} merged cells. Unmerge them.")
        for cells in filter(None, map(grid.get, range(top, bottom + 1))):
            cells += [""] * (left - 1 - len(cells))
            cells[left - 1 : left - 1 + width] = [text] * width
