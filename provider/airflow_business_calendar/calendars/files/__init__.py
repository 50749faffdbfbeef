"""A company's own closures, from the file that someone keeps them in."""

from __future__ import annotations

from datetime import date
from os import PathLike
from pathlib import Path

MAX_BYTES = 10_000_000

_ENCODING_HINT = (
    "Give the one it was saved in, such as encoding='cp1252' (Western Windows), encoding='cp932' (Japanese Windows) "
    "or encoding='utf-16' (Excel's Unicode text), or save it as UTF-8."
)


def read_dates(
    path: str | PathLike[str],
    *,
    column: str | int | None = None,
    encoding: str = "utf-8-sig",
    date_format: str | None = None,
) -> list[date]:
    """The dates in a CSV, text or iCalendar file, in order and once each, for ``exclude_dates``.

    :param path: The file, of up to 10 MB. Beside a DAG file, use ``Path(__file__).with_name("closures.csv")``.
    :param column: The header of the column to read, or its position from 0. Needed only if several hold dates.
    :param encoding: The file's encoding.
    :param date_format: A ``strptime`` format such as ``"%d/%m/%Y"``, for dates that could be read in two ways.
    :raises ValueError: Rather than skip a row or guess at a date.
    """
    from airflow_business_calendar.calendars.files import ical, rows

    try:
        text = _read_text(Path(path), encoding)
        if not text.strip():
            raise ValueError("the file is empty. Save or export it again.")
        if not text.lstrip()[:15].upper().startswith("BEGIN:VCALENDAR"):
            return sorted(rows.read_rows(text, column, date_format))
        if column is not None or date_format is not None:
            raise ValueError("an iCalendar file has no columns or date formats. Leave out column= and date_format=.")
        return sorted(ical.read_events(text))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in (".xls", ".xlsx", ".xlsm", ".ods", ".numbers"):
        raise ValueError("this is a workbook. Save the sheet as 'CSV UTF-8' and read that.")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is over {MAX_BYTES // 10**6} MB. Keep only the closures in it.")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. {_ENCODING_HINT}") from None
    except UnicodeError:
        raise ValueError(f"the file is not text in the encoding {encoding!r}. {_ENCODING_HINT}") from None
