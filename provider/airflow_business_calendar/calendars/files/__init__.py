"""A company's own closures, from the file that someone keeps them in. ``docs/reference/calendars.md`` is the manual."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import days_from

if TYPE_CHECKING:
    from airflow_business_calendar.calendars.files.dates import Closure
    from airflow_business_calendar.calendars.files.full_closures import Where

MAX_BYTES = 10_000_000
MAX_DAYS_IN_TABLE = 1_000_000
MAX_DAYS_IN_EVENTS = 100_000

_DEFAULT_ENCODING = "utf-8-sig"
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers")
_JSON = re.compile(r'\s*[\[{]\s*(?:["{\[]|\d{8}\s*,)')


def read_dates(
    path: str | PathLike[str],
    *,
    column: str | int | None = None,
    encoding: str = _DEFAULT_ENCODING,
    date_format: str | None = None,
    end_column: str | int | None = None,
    sheet: str | int | None = None,
    where: Where | None = None,
) -> list[date]:
    """The dates in a CSV, text, Excel or iCalendar file, in order and once each, for ``exclude_dates``.

    :param path: The file, of up to 10 MB. Beside a DAG file, use ``Path(__file__).with_name("closures.csv")``.
    :param column: The header of the column to read, or its position from 0. Needed only if several hold dates.
    :param encoding: The encoding of a text file.
    :param date_format: A ``strptime`` format such as ``"%d/%m/%Y"``, for dates that could be read in two ways.
    :param end_column: The column with each closure's last day. Not needed under headers such as Start and End.
    :param sheet: The name of a workbook's sheet, or its position from 0. Needed only if several hold dates.
    :param where: Which rows are closures: a dict from a column to a value or a list of values, or to ``"(any)"``,
        or a function of the row. An iCalendar event's columns are ``summary``, ``description`` and ``categories``.
    :raises ValueError: Rather than skip a row, guess at a date, or take a half day for a closure.

    >>> _ = Path("closures.csv").write_text("Date,Status\\n2026-12-24,Closed\\n2026-12-28,Cancelled\\n")
    >>> read_dates("closures.csv", where={"Status": "Closed"})
    [datetime.date(2026, 12, 24)]
    """
    return list(read_closures(path, column, encoding, date_format, end_column, sheet, where))


def read_closures(
    path: str | PathLike[str],
    column: str | int | None = None,
    encoding: str = _DEFAULT_ENCODING,
    date_format: str | None = None,
    end_column: str | int | None = None,
    sheet: str | int | None = None,
    where: Where | None = None,
) -> dict[date, str | None]:
    """The dates that :func:`read_dates` gives, each with its reason if the file has one."""
    # The readers compile many patterns, which a scheduler that imports calendars should not pay for.
    from airflow_business_calendar.calendars.files import dates, ical, table
    from airflow_business_calendar.calendars.files.rows import read_text, read_workbook

    try:
        if not (where is None or isinstance(where, Mapping) or callable(where)):
            raise ValueError(f"where is {where!r}. Give a dict such as {{'Status': 'Closed'}}, or a function of a row.")
        parse = dates.parser_for(date_format)
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"the file is over {MAX_BYTES // 10**6} MB. Keep only the closures in it.")
        if Path(path).suffix.lower() in _WORKBOOKS or data.startswith(b"PK\x03\x04"):
            _refuse("a workbook has no encoding", encoding=None if encoding == _DEFAULT_ENCODING else encoding)
            rows = read_workbook(data, sheet, parse)
        else:
            _refuse("only a workbook has sheets", sheet=sheet)
            text = _decode(data, encoding)
            if text.lstrip()[:15].upper().startswith("BEGIN:VCALENDAR"):
                reason = "an iCalendar file has no columns or date formats"
                _refuse(reason, column=column, end_column=end_column, date_format=date_format)
                return _each_day(ical.read_events(text, where), MAX_DAYS_IN_EVENTS)
            rows = read_text(text, parse)
        return _each_day(table.read_table(rows, column, end_column, where), MAX_DAYS_IN_TABLE)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _each_day(closures: Iterable[Closure], limit: int) -> dict[date, str | None]:
    """A day's first closure gives its reason."""
    days: dict[date, str | None] = {}
    count = 0
    for first, last, reason in closures:
        if (count := count + (last - first).days + 1) > limit:
            raise ValueError(
                f"with {first} to {last}, the closures cover more than {limit:,} days. Check their years, give "
                "recurring events an end, and use weekend= for days that are closed every week."
            )
        for day in days_from(first, last):
            days.setdefault(day, reason or None)
    return dict(sorted(days.items()))


def _refuse(reason: str, **arguments: object) -> None:
    if given := [f"{name}=" for name, value in arguments.items() if value is not None]:
        raise ValueError(f"{reason}. Leave out {' and '.join(given)}.")


def _decode(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ValueError(
            f"the file is not text in the encoding {encoding!r}. Save it as UTF-8, or give the one it is in: "
            "encoding='cp1252' (Western Windows), encoding='cp932' (Japanese) or encoding='utf-16' (Excel's Unicode)."
        ) from None
    if not text.strip():
        raise ValueError("the file is empty. Save or export it again; a list without closures needs its header.")
    if _JSON.match(text):
        raise ValueError(
            "this is JSON, which read_dates does not read. Load it with json.loads, and give the list of its dates to "
            "exclude_dates: ISO text will do, as will a dict whose keys are the dates."
        )
    return text
