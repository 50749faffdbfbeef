"""A company's calendars, by name, from one YAML file. They are built when a DAG is parsed, and stored with it."""

from __future__ import annotations

import re
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.calendars.calendar import MAX_DEPTH, Calendar, checked_calendar
from airflow_business_calendar.calendars.company_dates import listed_days
from airflow_business_calendar.calendars.definitions import Named, WithRecurrence
from airflow_business_calendar.calendars.ids import in_holidays
from airflow_business_calendar.calendars.notation import IdOptions, ids_in, join_ids
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE, configured_calendars_file
from airflow_business_calendar.calendars.source import UnknownCalendarError
from airflow_business_calendar.calendars.yaml_values import Mistake, Value, located, read_yaml
from airflow_business_calendar.clock import zone_name

MAX_BYTES = 1_000_000
MAX_CALENDARS = 1_000
MAX_DATES_IN_ALL = 250_000

_CALENDAR_KEYS = ("base", "timezone", "weekend", "categories", "years", "beyond_data", "closed", "open")
_NAME = re.compile(r"\w[\w .-]{0,63}")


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
