"""A ``Table``, and its rows as a ``Source``: which times to ask the database for, and whose rows it has counted."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any, cast

from airflow_business_calendar.clock import TICK, get_zone, start_of_day
from airflow_business_calendar.feeds.checks import Evidence
from airflow_business_calendar.feeds.hints import Hints
from airflow_business_calendar.feeds.options import ZERO, is_template
from airflow_business_calendar.feeds.periods import MINUTE, WHOLE_DAYS, Resolution, Span, resolution_of
from airflow_business_calendar.feeds.sql import DIALECTS, NAME, UNIX_TIMES, Database, RowCount
from airflow_business_calendar.feeds.stores import Store, StoreError
from airflow_business_calendar.validation import as_choice

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.partition import Partition
    from airflow_business_calendar.feeds.spec import Expectation

_DIRECTIVES = "YmdHMS"
_GIVE_A_FORMAT = "Give the Table's time_format, such as '%Y%m%d', or '%s' for Unix time."
_FINEST_NEEDED = {Resolution.MONTH: "%m", Resolution.HOUR: "%H", Resolution.MINUTE: "%M"}
# What DuckDB, and PostgreSQL through each of its drivers, say of a column of numbers or text.
_NOT_A_TIME_COLUMN = re.compile(r'date_part\(.*type cast|syntax for type \w+: "\d{4}-\d\d', re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Table:
    """A table or a view whose rows are a feed's data. Give it to ``Feed`` in place of a key pattern, with ``conn_id``.

    :param name: Such as ``"shop.orders"``. Names are quoted for you. Put a part that has a dot in double quotes.
    :param time_column: The column that says which period a row belongs to.
    :param time_format: How a text or number column spells its times, such as ``"%Y%m%d"``, or ``"%s"`` for Unix time.
    :param where: A condition in the database's own SQL that rows must meet. It is not templated.

    >>> Feed("orders", Table("shop.orders", "created_at", where="status <> 'test'"), conn_id="warehouse").every
    'hour'
    """

    name: str
    time_column: str
    _: KW_ONLY
    time_format: str | None = None
    where: str | None = None

    def __post_init__(self) -> None:
        _check_name("name", self.name, rf"(?:{NAME})(?:\.(?:{NAME}))*", "shop.orders")
        _check_name("time_column", self.time_column, NAME, "created_at")
        if self.where is not None and not (isinstance(self.where, str) and self.where.strip()):
            raise ValueError(f"where is {self.where!r}. Give a condition in SQL, such as \"status <> 'test'\".")
        if self.time_format not in (None, *UNIX_TIMES) and not _is_time_format(self.time_format):
            raise ValueError(
                f"time_format is {self.time_format!r}. Write %Y and %m, and then as many of %d, %H, %M and %S as the "
                "column has, such as '%Y%m%d'. With minutes, they must be in that order. Unix time is '%s' or '%s000'."
            )

    def __str__(self) -> str:
        return self.name


def has_only_dates(table: Table) -> bool:
    """Whether its format shows that the column has no time of day, and so needs no zone."""
    return table.time_format not in (None, *UNIX_TIMES) and "%H" not in str(table.time_format)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table. A partition's ``stats`` have its rows as both their count and their size."""

    table: Table
    expected: Expectation
    zone: str
    """That of times without one."""

    scheme = "sql"
    place = ("sql",)
    marker_text = None
    is_templated = False
    has_write_times = False

    @property
    def text(self) -> str:
        return self.table.name

    def default_settle(self, *, is_marked: bool) -> timedelta:  # noqa: ARG002
        return 10 * MINUTE

    def finishes_with(self, partition: Partition) -> datetime:
        return partition.end

    def hints(self, _store: Store, _absent: Collection[Partition], _found: Collection[Partition], /) -> Hints:
        return Hints()

    def read(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        evidence = {partition: Evidence(file=self.text) for partition in partitions}
        if not evidence:
            return evidence
        by_place = {(each.start, *map(str, each.values.values())): found for each, found in evidence.items()}
        ends = {each.start: each.end for each in partitions}
        starts = sorted(ends)
        question = RowCount(
            self.table, self.expected.require, self._spans(ends), self.zone, self.expected.every in WHOLE_DAYS
        )
        try:
            groups = cast(Database, store).query(question)
        except StoreError as error:
            if not _NOT_A_TIME_COLUMN.search(str(error)):
                raise
            reason = f"the column {self.table.time_column} is not of a date or time type. {_GIVE_A_FORMAT}"
            raise StoreError(reason) from error
        # A sample has a count of 0. It is read only to tell an empty window from a column of the wrong kind.
        for time, rows, *values in [group for group in groups if group[1]] or groups:
            for start in {_start_of(instant, starts, ends) for instant in self._instants(time)}:
                # A CHAR column pads its values.
                if found := by_place.get((start, *(str(value).rstrip(" ") for value in values))):
                    found.stats.count = found.stats.size = found.stats.count + int(rows)
        return evidence

    def _spans(self, ends: Mapping[datetime, datetime]) -> list[Span]:
        """Each period on every clock that the column may follow. Only the answer shows which that is."""
        if self.table.time_format is None:
            zones = {UTC, get_zone(self.zone), self.expected.key_zone}
        elif self.table.time_format in UNIX_TIMES:
            zones = {UTC}
        else:
            zones = {self.expected.key_zone if has_only_dates(self.table) else get_zone(self.zone)}
        spans = set()
        for start, end in ends.items():
            offsets = {each.astimezone(zone).utcoffset() or ZERO for zone in zones for each in (start, end - TICK)}
            spans |= {(start + offset, end + offset) for offset in offsets}
        return sorted(spans)

    def _instants(self, value: object) -> list[datetime]:
        """What a time in the column means. When clocks go back, one without a zone stands for two instants."""
        form = self.table.time_format
        try:
            time = self._parse(value)
        except (ValueError, OverflowError, OSError):
            raise StoreError(
                f"the column {self.table.time_column} has {value!r}, which is not a time"
                + (f" like {form!r}. Correct the Table's time_format." if form else f". {_GIVE_A_FORMAT}")
            ) from None
        if not isinstance(time, datetime):
            if self.expected.every in WHOLE_DAYS:
                return [start_of_day(time, self.expected.key_zone)]
            raise StoreError(f"the column {self.table.time_column} has dates, with no time of day. Give every='day'.")
        if time.tzinfo:
            return [time.astimezone(UTC)]
        first, second = (time.replace(tzinfo=get_zone(self.zone), fold=fold).astimezone(UTC) for fold in (0, 1))
        return [first, max(first, second)]

    def _parse(self, value: Any) -> date:
        form = self.table.time_format
        if form in UNIX_TIMES:
            return datetime.fromtimestamp(float(value) / UNIX_TIMES[form], UTC)
        if form:
            time = datetime.strptime(str(value), form)  # noqa: DTZ007
            return time.date() if has_only_dates(self.table) else time
        text = str(value)  # SQLite has only text, and each other driver's classes print as ISO 8601
        day = datetime.strptime(text[: len("2026-03-09")], "%Y-%m-%d").date()  # noqa: DTZ007
        return day if text == str(day) else datetime.fromisoformat(text)

    def validate(self, store_options: Mapping[str, Any], conn_id: str | None) -> None:
        if conn_id is None:
            raise ValueError(f"the table {self.text} is in no database yet. Give conn_id=, an Airflow SQL connection.")
        for name, value in store_options.items():
            if name == "dialect":
                as_choice(value, tuple(DIALECTS), "dialect")
            elif name != "query_timeout" or type(value) not in (int, float) or not value > 0:
                raise ValueError(
                    f"store_options has {name}. A table takes only seconds, as {{'query_timeout': 600}}, and a dialect."
                )
        form, needed = self.table.time_format, _FINEST_NEEDED.get(resolution_of(self.expected.every), "%d")
        if form and form not in UNIX_TIMES and needed not in form:
            raise ValueError(
                f"time_format {form!r} has no {needed}, so it cannot tell the periods of "
                f"every={self.expected.every!r} apart. Give a longer period, or a finer column."
            )


def _start_of(instant: datetime, starts: list[datetime], ends: Mapping[datetime, datetime]) -> datetime | None:
    start = starts[bisect_right(starts, instant) - 1]
    return start if start <= instant < ends[start] else None


def _check_name(argument: str, name: object, regex: str, example: str) -> None:
    if is_template(name):
        raise ValueError(f"{argument} is {name!r}, but a Table is not templated. Give the name itself.")
    if not (isinstance(name, str) and name.isprintable() and re.fullmatch(regex, name)):
        raise ValueError(
            f"{argument} is {name!r}. Give a name such as {example!r}, without backticks, brackets or backslashes: "
            "it is quoted for you."
        )


def _is_time_format(form: object) -> bool:
    letters = "".join(re.findall(r"%(.)", f"{form} ")) if isinstance(form, str) else ""
    wanted = _DIRECTIVES[: max(len(letters), 2)]
    return letters == wanted or (sorted(letters) == sorted(wanted) and "M" not in letters)
