"""A company's calendars, by name, from one YAML file. They are built when a DAG is parsed, and stored with it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from datetime import date
from functools import lru_cache
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import Any

from airflow_business_calendar.calendars import files
from airflow_business_calendar.calendars.calendar import MAX_DATES, MAX_DEPTH, Calendar, checked_calendar
from airflow_business_calendar.calendars.definitions import Named, WithRecurrence
from airflow_business_calendar.calendars.ids import id_options, join_ids, with_prefix
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE, configured_calendars_file
from airflow_business_calendar.calendars.source import UnknownCalendarError
from airflow_business_calendar.calendars.yaml_values import Value, read_text, read_yaml
from airflow_business_calendar.clock import as_date, days_from, zone_name
from airflow_business_calendar.recurrence import check_recurrence, needs_first_day
from airflow_business_calendar.wording import did_you_mean

MAX_CALENDARS = 1_000
MAX_DATES_IN_ALL = 250_000

_CALENDAR_KEYS = ("base", "timezone", "weekend", "categories", "years", "beyond_data", "closed", "open")
_NAME = re.compile(r"\w[\w .-]{0,63}")

_FILE_KEYS = ("file", "sheet", "column", "end_column", "where", "date_format", "encoding")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?\b")


def load_calendars(path: str | PathLike[str]) -> dict[str, Calendar]:
    """Every calendar in a company's YAML file, by name. The id ``company:NAME`` gives one from the configured file.

    :param path: The file, in UTF-8 and of up to 1 MB. The files that it names are found beside it.
    :raises ValueError: For any mistake, with its line, its calendar and the way out.

    >>> _ = Path("calendars.yaml").write_text('''
    ... BANK:
    ...   base: FED & ECB
    ...   timezone: America/New_York
    ...   closed:
    ...     - 2026-12-24: Christmas Eve
    ... ''')
    >>> bank = load_calendars("calendars.yaml")["BANK"]
    >>> bank.label, bank.why_closed(date(2026, 12, 24))
    ('BANK', 'Christmas Eve')
    """
    file = CalendarsFile(Path(path))
    return {name: file.calendar(name) for name in file.names.values()}


def configured_calendar(calendar_id: str) -> Calendar | None:
    """The calendar of an id such as ``company:BANK``, or None for any other id."""
    if (name := _company_name(calendar_id)) is None:
        return None
    if (path := configured_calendars_file()) is None:
        raise UnknownCalendarError(
            f"no calendar 'company:{name}': no file of calendars is set. Give its path as Airflow's setting "
            f"[business_calendar] calendars_file, or in the environment as {CALENDARS_FILE_VARIABLE}. "
            "On the command line, --calendars-file does the same."
        )
    return CalendarsFile(path).calendar(name)


def _company_name(calendar_id: str) -> str | None:
    prefix, colon, name = calendar_id.partition(":")
    return name.strip() if colon and prefix.strip().lower() == "company" else None


class CalendarsFile:
    """Builds each calendar when it is first asked for, so that its mistakes stop only its own DAGs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = read_yaml(path, read_text(path)).pairs("the file")
        #: Each calendar's name, under its spelling in lower case.
        self.names: dict[str, str] = {}
        self._built: dict[str, Calendar] = {}
        #: The calendars that are being built, each on the next.
        self._chain: list[str] = []
        self._date_count = 0
        for name, (key, body) in self._entries.items():
            # A key that has lost its indentation would leave the calendar above it working, without those days.
            if name.lower() in _CALENDAR_KEYS or body.kind == "a list":
                raise key.mistake(
                    f"{name}: belongs to no calendar. Indent it below a name, such as 'BANK:'. If it is a name itself, "
                    "give it 'base: FED & ECB' and list its days under 'closed:'."
                )
            if not _NAME.fullmatch(name):
                raise key.mistake(f"{name!r} cannot be a name. Use up to 64 letters, digits, spaces, '_', '.' and '-'.")
            if (same := self.names.setdefault(name.casefold(), name)) != name:
                raise key.mistake(f"{name!r} differs from {same!r} only in case, which ids ignore. Rename one.")
            if len(self.names) > MAX_CALENDARS:
                raise key.mistake(f"the file is over the limit of {MAX_CALENDARS:,} calendars. Split it.")

    def calendar(self, typed: str) -> Calendar:
        """The calendar of a name in any letter case."""
        if (name := self.names.get(typed.casefold())) is None:
            guess = did_you_mean(typed, self.names.values()) or "`business-calendar calendars company` lists them."
            raise UnknownCalendarError(f"no calendar 'company:{typed}' in {self.path}. {guess.strip()}")
        if name in self._chain:
            circle = " -> ".join([*self._chain[self._chain.index(name) :], name])
            raise ValueError(f"these are based on each other in a circle: {circle}. Base one on an id such as FED.")
        if len(self._chain) == MAX_DEPTH:
            raise ValueError(f"calendars are based on each other over the limit of {MAX_DEPTH} levels. Use fewer.")
        if name not in self._built:
            key, body = (value._replace(calendar=name) for value in self._entries[name])
            self._chain.append(name)
            with key.blamed():
                self._built[name] = self._build(name, body)
            self._chain.pop()
        return self._built[name]

    def _build(self, name: str, body: Value) -> Calendar:
        fields = {"base": body} if body.kind == "text" else body.fields("a calendar", _CALENDAR_KEYS)
        if "base" not in fields or fields["base"].is_empty:
            raise ValueError("it has no base. Add one such as 'base: FED', or 'base: NONE' for plain weekdays.")
        options = self._options(fields)
        with fields["base"].blamed():
            calendar = join_ids(fields["base"].text("base"), options, self._own_calendar)
        closed, opened = (fields[key].items() if key in fields else [] for key in ("closed", "open"))
        for entry in filter(_is_recurrence, closed):
            calendar = checked_calendar(WithRecurrence(calendar.definition, _recurrence(entry)))
        open_days = self._days(opened, "open")
        calendar = calendar.with_dates(self._days(filterfalse(_is_recurrence, closed), "closed", open_days), open_days)
        zone = None
        if value := fields.get("timezone"):
            with value.blamed():
                zone = zone_name(value.text("timezone"))
        return checked_calendar(Named(calendar.definition, name, zone))

    def _own_calendar(self, calendar_id: str) -> Calendar | None:
        """The calendar of this file that an id in a base names, or None if it names one from the libraries."""
        if (name := _company_name(calendar_id)) is not None:
            return self.calendar(name)
        if (name := self.names.get(calendar_id.casefold())) is None:
            return None
        if (library_id := with_prefix(calendar_id)) and name != self._chain[-1]:
            raise ValueError(
                f"{calendar_id!r} is both a calendar of this file and an id. "
                f"Write 'company:{name}' or {library_id!r}, or rename yours."
            )
        return None if library_id else self.calendar(name)

    def _options(self, fields: dict[str, Value]) -> dict[str, Any]:
        """The options for the ids in the base. Each is checked alone, so that a mistake gets its own line."""
        readers: dict[str, Callable[[Value, str], Any]] = {
            "weekend": Value.texts,
            "categories": Value.texts,
            "beyond_data": Value.text,
            "years": self._years,
        }
        options: dict[str, Any] = {}
        for key in filter(fields.get, readers):
            with fields[key].blamed():
                options |= id_options(**{key: readers[key](fields[key], key)})
        return options

    def _years(self, value: Value, key: str) -> dict[str, dict[date, str | None]]:
        return {year: self._days(entries.items(), year) for year, (_, entries) in value.pairs(key).items()}

    def _days(self, entries: Iterable[Value], key: str, open_days: Container[date] = ()) -> dict[date, str | None]:
        """The days under ``key``, with their reasons. Only a range or a file may include one of ``open_days``."""
        days: dict[date, str | None] = {}
        for place, listed in _listed_days(entries, f"an entry of {key}"):
            self._date_count += len(listed)
            if self._date_count > MAX_DATES_IN_ALL:
                raise place.mistake(f"the calendars have over {MAX_DATES_IN_ALL:,} dates in all. Split the file.")
            if place.kind == "text" and len(listed) == 1 and min(listed) in open_days:
                raise place.mistake(f"{min(listed)} is closed here, but is also under open. Take it out of one.")
            days |= {day: reason or days.get(day) for day, reason in listed.items()}
        return days


def _listed_days(entries: Iterable[Value], what: str) -> Iterator[tuple[Value, dict[date, str | None]]]:
    """Each file, range or date: the place where it is written, and its days with their reasons."""
    for entry in entries:
        if entry.kind == "text":
            yield entry, dict.fromkeys(_dates(entry, what))
        elif "file" in entry.pairs(what):
            yield entry, _read_file(entry)
        else:
            for place, reason in entry.pairs(what).values():
                yield place, dict.fromkeys(_dates(place, what), _reason(reason))


def _is_recurrence(entry: Value) -> bool:
    return entry.kind != "text" and "rrule" in entry.pairs("an entry of closed")


def _recurrence(entry: Value) -> str:
    with entry.blamed():
        rrule = check_recurrence(entry.fields("a recurrence", ("rrule",))["rrule"].text("rrule"), date(2000, 1, 1))
    if needs_first_day(rrule):
        raise entry.mistake(
            f"the days of {rrule!r} depend on when it starts. Name them with BYDAY or BYMONTHDAY, without INTERVAL "
            "or COUNT. Or make it an event in an iCalendar file, and list that as '- file: days.ics'."
        )
    return rrule


def _reason(value: Value) -> str | None:
    if value.is_empty:
        return None
    reason = value.text("a reason")
    is_quoted = value.node.style in ("'", '"') and value.node.start_mark.line == value.node.end_mark.line
    # YAML takes an entry that is indented too far for the rest of the reason above it.
    if swallowed := _DATE.match(reason) if is_quoted else _DATE.search(reason):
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
            f"{error} An entry is '- 2026-12-24: Christmas Eve', '- 2026-12-28 to 2026-12-31' or '- file: days.csv'. "
            "An rrule: goes only under closed."
        ) from None
    if ends[-1] < ends[0]:
        raise value.mistake(f"{text!r} ends before it starts. Put the earlier day first.")
    if (ends[-1] - ends[0]).days >= MAX_DATES:
        raise value.mistake(f"{text!r} has over {MAX_DATES:,} dates. Give only the years that you schedule.")
    return days_from(ends[0], ends[-1])


def _read_file(item: Value) -> dict[date, str | None]:
    fields = item.fields("an entry for a file", _FILE_KEYS)
    path = item.path.parent / fields.pop("file").text("file")
    arguments = json.dumps({key: _file_argument(key, value) for key, value in fields.items()})
    try:
        with item.blamed(), path.open("rb") as file:
            return _closures_in(path, hash(file.read(files.MAX_BYTES + 1)), arguments)
    except OSError as error:
        raise item.mistake(
            f"cannot read {path.absolute()} ({error.strerror}). Put it there on every machine that parses DAGs. "
            "A relative path starts beside the file of calendars."
        ) from None


def _file_argument(key: str, value: Value) -> object:
    if key == "where":
        return {column: wanted.texts(column) for column, (_, wanted) in value.pairs(key).items()}
    text = value.text(key)
    # A longer number is a name, as sheets and columns are often called after their year.
    is_small_number = not value.node.style and re.fullmatch("[0-9]{1,2}", text)
    return int(text) if is_small_number and key in ("sheet", "column", "end_column") else text


# One DAG file may make hundreds of DAGs on one calendar, and a workbook is slow to open.
@lru_cache(maxsize=64)
def _closures_in(path: Path, _content_hash: int, arguments: str) -> dict[date, str | None]:
    return files.read_closures(path, **json.loads(arguments))
