"""What a company's calendar lists under ``closed:``, ``open:`` or a year: dates, ranges, files and recurrences."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import files
from airflow_business_calendar.calendars.calendar import MAX_DATES, MAX_REASON_LENGTH
from airflow_business_calendar.calendars.yaml_values import Value
from airflow_business_calendar.clock import as_date
from airflow_business_calendar.recurrence import check_recurrence, needs_first_day

_FILE_KEYS = ("file", "sheet", "column", "end_column", "where", "date_format", "encoding")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?\b")
_TOO_MANY = f"has over {MAX_DATES:,} dates. Give only the years that you schedule."


class ListedDays(NamedTuple):
    reasons: dict[date, str | None]
    #: The days that have an entry to themselves, as opposed to being part of a range or a file.
    singled_out: dict[date, Value]
    #: Each recurrence rule, with its first day and its reason.
    recurrences: list[tuple[str, date | None, str]]


class _Entry(NamedTuple):
    place: Value
    reasons: dict[date, str | None]
    is_from_file: bool = False


def listed_days(value: Value | None, key: str, folder: Path) -> ListedDays:
    """The days under ``key``, whose value may be absent. Relative paths start in ``folder``."""
    listed, count = ListedDays({}, {}, []), 0
    for item in value.items() if value else ():
        what = f"an entry of {key}"
        if not item.is_text and "rrule" in item.pairs(what):
            if key != "closed":
                raise item.mistake(f"rrule: goes only under closed. List the days of {key} as dates or in a file.")
            listed.recurrences.append(_recurrence(item))
            continue
        for entry in _entries(item, what, folder):
            count += len(entry.reasons)
            if count > MAX_DATES:
                raise entry.place.mistake(f"{key} {_TOO_MANY}")
            for day, reason in entry.reasons.items():
                listed.reasons[day] = reason or listed.reasons.get(day)
            if len(entry.reasons) == 1 and not entry.is_from_file:
                listed.singled_out.update(dict.fromkeys(entry.reasons, entry.place))
    return listed


def _entries(item: Value, what: str, folder: Path) -> Iterator[_Entry]:
    """An item is a date or a range, or some of those with their reasons, or a file."""
    if item.is_text:
        yield _Entry(item, dict.fromkeys(_dates(item, what)))
    elif item.pairs(what).keys() & set(_FILE_KEYS):
        yield _Entry(item, _read_file(item, folder), is_from_file=True)
    else:
        for dates, reason in item.pairs(what).values():
            yield _Entry(dates, dict.fromkeys(_dates(dates, what), _reason(reason)))


def _recurrence(item: Value) -> tuple[str, date | None, str]:
    fields = item.fields("an entry for a recurrence", ("rrule", "starting", "reason"))
    with item.blamed():
        starting = as_date(fields["starting"].text("starting"), "starting") if "starting" in fields else None
        rrule = check_recurrence(fields["rrule"].text("rrule"), starting or date(2000, 1, 1))
    if starting is None and needs_first_day(rrule):
        raise item.mistake(
            f"the days of {rrule!r} depend on when it starts. Add its first day: 'starting: 2027-01-02'."
        )
    reason = _reason(fields["reason"]) if "reason" in fields else None
    return rrule, starting, (reason or "recurring closure")[:MAX_REASON_LENGTH]


def _reason(value: Value) -> str | None:
    if value.is_empty:
        return None
    reason = value.text("a reason")
    if _DATE.match(reason):
        raise value.mistake(f"the reason is a date, {reason!r}. Write a range as '2026-12-24 to 2026-12-31'.")
    if value.is_quoted_on_one_line:
        return reason
    # YAML takes an entry that is indented too far for the rest of the reason above it.
    if swallowed := _DATE.search(reason):
        raise value.mistake(
            f"the reason {reason[:80]!r} has {swallowed[0]!r} in it, which would be read as mere text. If that is an "
            "entry, start it with a '-' directly below the one above; write a range as '2026-12-24 to 2026-12-31'. "
            "If it is only a remark, put the reason in quotes, on one line."
        )
    if reason.lower() == "false":
        raise value.mistake(f"the reason is {reason!r}, but every day that is listed counts. Remove the entry.")
    return reason


def _dates(value: Value, what: str) -> list[date]:
    """The days of ``2026-12-24``, or of ``2026-12-24 to 2026-12-31``."""
    text = value.text(what)
    try:
        ends = [as_date(each, what) for each in text.split(" to ", 1)]
    except ValueError as error:
        raise value.mistake(
            f"{error} An entry is '- 2026-12-24: Christmas Eve', '- 2026-12-28 to 2026-12-31' or '- file: days.csv'."
        ) from None
    first, last = ends[0], ends[-1]
    length = (last - first).days + 1
    if length < 1:
        raise value.mistake(f"{text!r} ends before it starts. Put the earlier day first.")
    if length > MAX_DATES:
        raise value.mistake(f"{text!r} {_TOO_MANY}")
    return [first + timedelta(days=n) for n in range(length)]


def _read_file(item: Value, folder: Path) -> dict[date, str | None]:
    fields = item.fields("an entry for a file", _FILE_KEYS)
    if "file" not in fields:
        raise item.mistake(f"{next(iter(fields))}: has no file: beside it. Put the two in the same entry.")
    path = folder / fields.pop("file").text("file")
    arguments = tuple((key, _file_argument(key, value)) for key, value in fields.items())
    try:
        with item.blamed(), path.open("rb") as file:
            return _closures_in(path, hash(file.read(files.MAX_BYTES + 1)), arguments)
    except OSError as error:
        raise item.mistake(
            f"cannot read {path.absolute()} ({error.strerror}). Put it there on every machine that parses DAGs. "
            "A relative path starts beside the file of calendars."
        ) from None


def _file_argument(key: str, value: Value) -> object:
    """An argument of ``read_closures``, in a form that can be hashed."""
    if key == "where":
        return tuple((column, tuple(wanted.texts(column))) for column, (_, wanted) in value.pairs(key).items())
    text = value.text(key)
    # A longer number is a name, as sheets and columns are often called after their year.
    is_small_number = value.is_unquoted and re.fullmatch("[0-9]{1,2}", text)
    return int(text) if is_small_number and key in ("sheet", "column", "end_column") else text


# One DAG file may make hundreds of DAGs on one calendar, and a workbook is slow to open.
@lru_cache(maxsize=64)
def _closures_in(path: Path, _content_hash: int, arguments: tuple[tuple[str, Any], ...]) -> dict[date, str | None]:
    keywords: dict[str, Any] = dict(arguments)
    if "where" in keywords:
        keywords["where"] = {column: list(values) for column, values in keywords["where"]}
    return files.read_closures(path, **keywords)
