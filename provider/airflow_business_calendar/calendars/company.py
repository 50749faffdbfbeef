"""A company's calendars, by name, from one YAML file. They are built when a DAG is parsed, and stored with it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import files
from airflow_business_calendar.calendars.calendar import (
    MAX_DATES,
    MAX_DEPTH,
    MAX_REASON_LENGTH,
    Calendar,
    checked_calendar,
)
from airflow_business_calendar.calendars.definitions import Named, WithRecurrence
from airflow_business_calendar.calendars.ids import IdOptions, ids_in, in_holidays, join_ids
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE, configured_calendars_file
from airflow_business_calendar.calendars.source import UnknownCalendarError
from airflow_business_calendar.calendars.yaml_values import Mistake, Value, located, read_yaml
from airflow_business_calendar.clock import as_date, days_from, zone_name
from airflow_business_calendar.recurrence import check_recurrence, needs_first_day

MAX_BYTES = 1_000_000
MAX_CALENDARS = 1_000
MAX_DATES_IN_ALL = 250_000

_CALENDAR_KEYS = ("base", "timezone", "weekend", "categories", "years", "beyond_data", "closed", "open")
_NAME = re.compile(r"\w[\w .-]{0,63}")

_FILE_KEYS = ("file", "sheet", "column", "end_column", "where", "date_format", "encoding")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?\b")
_TOO_MANY = f"has over {MAX_DATES:,} dates. Give only the years that you schedule."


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
    file = _CalendarsFile(Path(path))
    return {entry.name: file.calendar(entry.name) for entry in file.entries.values()}


def company_name(calendar_id: str) -> str | None:
    """The name in an id such as ``company:BANK``, or None for any other id."""
    prefix, colon, name = calendar_id.partition(":")
    return name.strip() if colon and prefix.strip().lower() == "company" else None


def company_calendar(name: str) -> Calendar:
    """One calendar of the configured file. The others are not built, so their mistakes stop only their own DAGs."""
    path = configured_calendars_file()
    if path is None:
        raise UnknownCalendarError(
            f"no calendar 'company:{name}': no file of calendars is set. Give its path as Airflow's setting "
            f"[business_calendar] calendars_file, or in the environment as {CALENDARS_FILE_VARIABLE}. "
            "On the command line, --calendars-file does the same."
        )
    return _CalendarsFile(path).calendar(name)


def company_names() -> list[str]:
    """The names in the configured file, or none if no file is set."""
    path = configured_calendars_file()
    return [] if path is None else [entry.name for entry in _CalendarsFile(path).entries.values()]


class _Entry(NamedTuple):
    """A calendar as it stands in the file."""

    name: str
    key: Value
    body: Value


class _CalendarsFile:
    """Builds each calendar when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.built: dict[str, Calendar] = {}
        #: The calendars that are being built, each on the next.
        self.chain: list[str] = []
        self.date_count = 0
        with located(path):
            self.entries = _entries(read_yaml(_read_text(path)))

    def calendar(self, name: str) -> Calendar:
        entry = self.entries.get(name.casefold())
        if entry is None:
            raise UnknownCalendarError(f"no calendar 'company:{name}' in {self.path}. {self.nearest(name)}")
        if entry.name in self.chain:
            circle = " -> ".join([*self.chain[self.chain.index(entry.name) :], entry.name])
            raise ValueError(f"these are based on each other in a circle: {circle}. Base one on an id such as FED.")
        if len(self.chain) == MAX_DEPTH:
            raise ValueError(f"calendars are based on each other over the limit of {MAX_DEPTH} levels. Use fewer.")
        if entry.name not in self.built:
            self.chain.append(entry.name)
            with located(self.path, f"calendar {entry.name}"), entry.key.blamed():
                self.built[entry.name] = self.build(entry)
            self.chain.pop()
        return self.built[entry.name]

    def nearest(self, name: str) -> str:
        from difflib import get_close_matches

        matches = get_close_matches(name.casefold()[:100], self.entries, n=8, cutoff=0)
        return f"The file's nearest names are: {', '.join(self.entries[match].name for match in matches)}."

    def build(self, entry: _Entry) -> Calendar:
        fields = {"base": entry.body} if entry.body.is_text else entry.body.fields("a calendar", _CALENDAR_KEYS)
        calendar = self.with_dates(self.base(entry, fields), fields)
        zone = None
        if "timezone" in fields:
            with fields["timezone"].blamed():
                zone = zone_name(fields["timezone"].text("timezone"))
        return checked_calendar(Named(calendar.definition, entry.name, zone))

    def base(self, entry: _Entry, fields: dict[str, Value]) -> Calendar:
        if "base" not in fields or fields["base"].is_empty:
            raise entry.key.mistake("it has no base. Add one such as 'base: FED', or 'base: NONE' for plain weekdays.")
        options = _options(fields, self.path.parent)
        self.date_count += len(options.holidays)
        with fields["base"].blamed():
            text = fields["base"].text("base")
            options.check_fit(text)
            members = {each: self.member(each, entry, options) for each in ids_in(text)}
            return join_ids(text, members.__getitem__)

    def with_dates(self, base: Calendar, fields: dict[str, Value]) -> Calendar:
        closed = listed_days(fields.get("closed"), "closed", self.path.parent)
        opened = listed_days(fields.get("open"), "open", self.path.parent)
        if contradictions := closed.singled_out.keys() & opened.reasons.keys():
            day = min(contradictions)
            where = f"on line {opened.singled_out[day].line}" if day in opened.singled_out else "in a range or a file"
            raise closed.singled_out[day].mistake(
                f"{day} is closed here, but open {where}. Take it out of one of them."
            )
        self.date_count += len(closed.reasons) + len(opened.reasons)
        if self.date_count > MAX_DATES_IN_ALL:
            raise ValueError(f"the calendars have over {MAX_DATES_IN_ALL:,} dates in all. Split the file.")
        for recurrence in closed.recurrences:
            base = checked_calendar(WithRecurrence(base.definition, *recurrence))
        return base.with_dates(closed.reasons, opened.reasons)

    def member(self, calendar_id: str, entry: _Entry, options: IdOptions) -> Calendar:
        """One id in a base: another calendar of this file, or one from the libraries."""
        if (name := company_name(calendar_id)) is not None:
            return options.finished(self.calendar(name))
        other = self.entries.get(calendar_id.casefold())
        if other is None:
            try:
                return options.calendar_of(calendar_id)
            except UnknownCalendarError as error:
                raise UnknownCalendarError(f"{error} {self.nearest(calendar_id)}") from None
        library_id = in_holidays(calendar_id)
        if library_id and other is entry:
            return options.calendar_of(calendar_id)
        if library_id:
            raise ValueError(
                f"{calendar_id!r} is both a calendar of this file and an id. "
                f"Write 'company:{other.name}' or {library_id!r}, or rename yours."
            )
        return options.finished(self.calendar(calendar_id))


def _options(fields: dict[str, Value], folder: Path) -> IdOptions:
    given: dict[str, Any] = {}
    for key in ("weekend", "categories", "beyond_data"):
        if value := fields.get(key):
            given[key] = value.text(key) if key == "beyond_data" else value.texts(key)
            # Each is checked as it is added, so that a mistake gets its own line.
            with value.blamed():
                IdOptions.of(**given)
    years = fields["years"].pairs("years") if "years" in fields else {}
    for year, (place, days) in years.items():
        given.setdefault("years", {})[year] = listed_days(days, year, folder).reasons
        with place.blamed():
            IdOptions.of(**given)
    return IdOptions.of(**given)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"{path} is over the limit of 1 MB. Move long lists to files, as in '- file: days.csv'.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ValueError(
            f"cannot read the calendars in {path.absolute()} ({error.strerror}). "
            "Put the file there on every machine that parses DAGs, workers included."
        ) from None
    except UnicodeError:
        raise ValueError(f"{path} is not text in the encoding UTF-8. Save it as UTF-8.") from None


def _entries(root: Value | None) -> dict[str, _Entry]:
    """The file's calendars, under their names in lower case."""
    if root is None or root.is_empty:
        raise Mistake(1, "the file has no calendars. Write one as 'BANK:' and, indented below it, 'base: FED'.")
    entries: dict[str, _Entry] = {}
    for name, (key, body) in root.pairs("the file").items():
        # A key that has lost its indentation would leave the calendar above it working, without those days.
        if name.lower() in _CALENDAR_KEYS or body.is_list:
            raise key.mistake(
                f"{name}: belongs to no calendar. Indent it below a name, such as 'BANK:'. If it is a name itself, "
                "give it 'base: FED & ECB' and list its days under 'closed:'."
            )
        if not _NAME.fullmatch(name):
            raise key.mistake(f"{name!r} cannot be a name. Use up to 64 letters, digits, spaces, '_', '.' and '-'.")
        if same := entries.get(name.casefold()):
            raise key.mistake(f"{name!r} differs from {same.name!r} only in case, which ids ignore. Rename one.")
        if len(entries) == MAX_CALENDARS:
            raise key.mistake(f"the file is over the limit of {MAX_CALENDARS:,} calendars. Split it.")
        entries[name.casefold()] = _Entry(name, key, body)
    return entries


class ListedDays(NamedTuple):
    reasons: dict[date, str | None]
    #: The days that have an entry to themselves, as opposed to being part of a range or a file.
    singled_out: dict[date, Value]
    #: Each recurrence rule, with its first day and its reason.
    recurrences: list[tuple[str, date | None, str]]


class _Listed(NamedTuple):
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
        for entry in _days_of_item(item, what, folder):
            count += len(entry.reasons)
            if count > MAX_DATES:
                raise entry.place.mistake(f"{key} {_TOO_MANY}")
            for day, reason in entry.reasons.items():
                listed.reasons[day] = reason or listed.reasons.get(day)
            if len(entry.reasons) == 1 and not entry.is_from_file:
                listed.singled_out.update(dict.fromkeys(entry.reasons, entry.place))
    return listed


def _days_of_item(item: Value, what: str, folder: Path) -> Iterator[_Listed]:
    """An item is a date or a range, or some of those with their reasons, or a file."""
    if item.is_text:
        yield _Listed(item, dict.fromkeys(_dates(item, what)))
    elif item.pairs(what).keys() & set(_FILE_KEYS):
        yield _Listed(item, _read_file(item, folder), is_from_file=True)
    else:
        for dates, reason in item.pairs(what).values():
            yield _Listed(dates, dict.fromkeys(_dates(dates, what), _reason(reason)))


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
    return days_from(first, last)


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
