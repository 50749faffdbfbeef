"""A company's calendars, by name, from one YAML file. They are built when a DAG is parsed, and stored with it.

YAML is read as it was typed: every value is text and knows its line. So ``NO`` stays Norway, and no key hides another.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import files
from airflow_business_calendar.calendars.calendar import MAX_DATES, MAX_DEPTH, Calendar, checked_calendar
from airflow_business_calendar.calendars.definitions import Named, WithRecurrence
from airflow_business_calendar.calendars.ids import id_options, join_ids, with_prefix
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE, configured_calendars_file
from airflow_business_calendar.calendars.source import UnknownCalendarError
from airflow_business_calendar.clock import as_date, days_from, zone_name
from airflow_business_calendar.recurrence import check_recurrence, needs_first_day
from airflow_business_calendar.wording import did_you_mean

MAX_BYTES = 1_000_000
MAX_NESTING = 10
MAX_CALENDARS = 1_000
MAX_DATES_IN_ALL = 250_000

_CALENDAR_KEYS = ("base", "timezone", "weekend", "categories", "years", "beyond_data", "closed", "open")
_NAME = re.compile(r"\w[\w .-]{0,63}")

_FILE_KEYS = ("file", "sheet", "column", "end_column", "where", "date_format", "encoding")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?\b")
# How PyYAML begins the place of a mistake, before its line and column.
_NO_FILE_NAME = '"<unicode string>", '
_KINDS = {"scalar": "text", "sequence": "a list", "mapping": "keys with values"}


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
        self._entries = _read_yaml(path, _read_text(path)).pairs("the file")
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

    def _build(self, name: str, body: _Value) -> Calendar:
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

    def _options(self, fields: dict[str, _Value]) -> dict[str, Any]:
        """The options for the ids in the base. Each is checked alone, so that a mistake gets its own line."""
        readers: dict[str, Callable[[_Value, str], Any]] = {
            "weekend": _Value.texts,
            "categories": _Value.texts,
            "beyond_data": _Value.text,
            "years": self._years,
        }
        options: dict[str, Any] = {}
        for key in filter(fields.get, readers):
            with fields[key].blamed():
                options |= id_options(**{key: readers[key](fields[key], key)})
        return options

    def _years(self, value: _Value, key: str) -> dict[str, dict[date, str | None]]:
        return {year: self._days(entries.items(), year) for year, (_, entries) in value.pairs(key).items()}

    def _days(self, entries: Iterable[_Value], key: str, open_days: Container[date] = ()) -> dict[date, str | None]:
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


def _listed_days(entries: Iterable[_Value], what: str) -> Iterator[tuple[_Value, dict[date, str | None]]]:
    """Each file, range or date: the place where it is written, and its days with their reasons."""
    for entry in entries:
        if entry.kind == "text":
            yield entry, dict.fromkeys(_dates(entry, what))
        elif "file" in entry.pairs(what):
            yield entry, _read_file(entry)
        else:
            for place, reason in entry.pairs(what).values():
                yield place, dict.fromkeys(_dates(place, what), _reason(reason))


def _is_recurrence(entry: _Value) -> bool:
    return entry.kind != "text" and "rrule" in entry.pairs("an entry of closed")


def _recurrence(entry: _Value) -> str:
    with entry.blamed():
        rrule = check_recurrence(entry.fields("a recurrence", ("rrule",))["rrule"].text("rrule"), date(2000, 1, 1))
    if needs_first_day(rrule):
        raise entry.mistake(
            f"the days of {rrule!r} depend on when it starts. Name them with BYDAY or BYMONTHDAY, without INTERVAL "
            "or COUNT. Or make it an event in an iCalendar file, and list that as '- file: days.ics'."
        )
    return rrule


def _reason(value: _Value) -> str | None:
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


def _dates(value: _Value, what: str) -> list[date]:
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


def _read_file(item: _Value) -> dict[date, str | None]:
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


def _file_argument(key: str, value: _Value) -> object:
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


class _Mistake(ValueError):
    """An error that already names its file and its line."""


class _Value(NamedTuple):
    """A YAML node, which is read only as far as it is asked for. So an alias of an alias costs nothing until then."""

    node: Any
    path: Path
    calendar: str = ""

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def kind(self) -> str:
        return _KINDS[self.node.id]

    @property
    def is_empty(self) -> bool:
        return self.kind == "text" and not self.node.style and self.node.value in ("", "~", "null", "Null", "NULL")

    def mistake(self, message: str) -> _Mistake:
        calendar = f", calendar {self.calendar}" if self.calendar else ""
        return _Mistake(f"{self.path}, line {self.line}{calendar}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's line to an error from code that knows nothing of the file."""
        try:
            yield
        except _Mistake:
            raise
        except ValueError as error:
            raise self.mistake(str(error)) from None

    def text(self, what: str) -> str:
        """The value as text. ``what`` names it in the error."""
        if self.is_empty:
            raise self.mistake(f"{what} is empty. Give it a value, or remove it.")
        if self.kind != "text":
            raise self.mistake(f"{what} is {self.kind}, but should be text. Put it in quotes if it is.")
        return str(self.node.value).strip()

    def texts(self, what: str) -> list[str]:
        """A list of text, or one text as a list."""
        return [item.text(what) for item in self.items()] if self.kind == "a list" else [self.text(what)]

    def items(self) -> list[_Value]:
        """A list's items. Any other value is a list of one, or of none if it is empty."""
        if self.kind == "a list":
            return [self._replace(node=item) for item in self.node.value]
        return [] if self.is_empty else [self]

    def pairs(self, what: str) -> dict[str, tuple[_Value, _Value]]:
        """Each key as text, with the key and its value."""
        if self.kind != "keys with values":
            raise self.mistake(f"{what} is {self.kind}, but should be lines of the form 'key: value'.")
        pairs: dict[str, tuple[_Value, _Value]] = {}
        for key_node, value_node in self.node.value:
            key = self._replace(node=key_node)
            name = key.text("a key")
            if name in pairs:
                raise key.mistake(f"{name!r} is given again, after line {pairs[name][0].line}. Put the two together.")
            pairs[name] = key, self._replace(node=value_node)
        return pairs

    def fields(self, what: str, known_keys: tuple[str, ...]) -> dict[str, _Value]:
        """Each key's value, where every key must be one of ``known_keys``."""
        pairs = self.pairs(what)
        for name, (key, _) in pairs.items():
            if name not in known_keys:
                guess = did_you_mean(name.lower(), known_keys)
                raise key.mistake(f"{what} has no key {name!r}. {guess}Its keys are {', '.join(known_keys)}.")
        return {name: value for name, (_, value) in pairs.items()}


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


@lru_cache(maxsize=4)
def _read_yaml(path: Path, text: str) -> _Value:
    """The one document in ``text``. No tag is acted on, so nothing is built or run."""
    import yaml

    # Text that is pasted from a wiki or a mail has no-break spaces, which look the same but are no spaces to YAML.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # Composing is recursive, so the depth is checked first.
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            place = _Value(event, path)
            if depth > MAX_NESTING:
                raise place.mistake(f"this is nested over the limit of {MAX_NESTING} levels. Check the indentation.")
            if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
                raise place.mistake(f"the tag {tag!r} is not read. Remove it, or put the text in quotes.")
        root = _Value(yaml.compose(text, loader), path)
    except yaml.YAMLError as error:
        raise _Mistake(
            f"{path} is not valid YAML: {' '.join(str(error).replace(_NO_FILE_NAME, '').split())}. Save it as UTF-8, "
            "indent with spaces, and put text in quotes if it has ': ' or begins with a sign."
        ) from None
    if root.node is None or root.is_empty:
        raise _Mistake(f"{path} has no calendars. Write one as 'BANK:' and, indented below it, 'base: FED'.")
    return root
