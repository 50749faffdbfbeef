"""A ``Table``, its rows as a ``Source``, and the one query that counts them, in each database's SQL."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, date, datetime, timedelta
from math import gcd
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from airflow_business_calendar.clock import DAY, HOUR, TICK, ZERO, Window, get_zone, merged, start_of_day
from airflow_business_calendar.feeds.checks import Evidence
from airflow_business_calendar.feeds.partition import Partition, Value
from airflow_business_calendar.feeds.periods import MINUTE, WHOLE_DAYS, Resolution, Span, resolution_of
from airflow_business_calendar.feeds.spec import Hints, Source
from airflow_business_calendar.feeds.stores import Store, StoreError
from airflow_business_calendar.validation import as_choice, is_template

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed

_NAME = r'"[^"`\[\]\\]+"|[^."`\[\]\\]+'  # one part of a name, with none of the characters that could end a quotation
_UNIX_TIMES = {"%s": 1, "%s000": 1000}
_DIRECTIVES = "YmdHMS"
_GIVE_A_FORMAT = "Give the Table's time_format, such as '%Y%m%d', or '%s' for Unix time."
_FINEST_NEEDED = {Resolution.MONTH: "%m", Resolution.HOUR: "%H", Resolution.MINUTE: "%M"}
# What DuckDB, and PostgreSQL through each of its drivers, say of a column of numbers or text.
_NOT_A_TIME_COLUMN = re.compile(r'date_part\(.*type cast|syntax for type \w+: "\d{4}-\d\d', re.IGNORECASE | re.DOTALL)
# Databases limit the terms and the parameters of a statement. Past these, more is counted than is needed.
_MOST_RANGES, _MOST_VALUES = 100, 500
_SAMPLE_ROWS = 100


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
        _check_name("name", self.name, rf"(?:{_NAME})(?:\.(?:{_NAME}))*", "shop.orders")
        _check_name("time_column", self.time_column, _NAME, "created_at")
        if self.where is not None and not (isinstance(self.where, str) and self.where.strip()):
            raise ValueError(f"where is {self.where!r}. Give a condition in SQL, such as \"status <> 'test'\".")
        if self.time_format not in (None, *_UNIX_TIMES) and not _is_time_format(self.time_format):
            raise ValueError(
                f"time_format is {self.time_format!r}. Write %Y and %m, and then as many of %d, %H, %M and %S as the "
                "column has, such as '%Y%m%d'. With minutes, they must be in that order. Unix time is '%s' or '%s000'."
            )

    def __str__(self) -> str:
        return self.name


def has_only_dates(table: Table) -> bool:
    """Whether its format shows that the column has no time of day, and so needs no zone."""
    return table.time_format not in (None, *_UNIX_TIMES) and "%H" not in str(table.time_format)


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


class Rows(Source):
    """The rows of a table. A partition's ``stats`` have its rows as both their count and their size."""

    scheme, place = "sql", ("sql",)
    has_write_times = False

    def __init__(self, feed: Feed, table: Table) -> None:
        super().__init__(feed)
        self.table, self.text = table, table.name
        self.zone = feed.key_timezone
        """That of times without one."""
        self._check_options()

    def default_settle(self, *, is_marked: bool) -> timedelta:  # noqa: ARG002
        return 10 * MINUTE

    def read(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        evidence = {partition: Evidence(file=self.text) for partition in partitions}
        if not evidence:
            return evidence
        by_place = {(each.start, *map(str, each.values.values())): found for each, found in evidence.items()}
        ends = {each.start: each.end for each in partitions}
        starts = sorted(ends)

        def start_of(instant: datetime) -> datetime | None:
            start = starts[bisect_right(starts, instant) - 1]
            return start if start <= instant < ends[start] else None

        try:
            groups = cast(Database, store).query(RowCount(self, self._spans(ends)))
        except StoreError as error:
            if not _NOT_A_TIME_COLUMN.search(str(error)):
                raise
            reason = f"the column {self.table.time_column} is not of a date or time type. {_GIVE_A_FORMAT}"
            raise StoreError(reason) from error
        self._check_sample([time for time, rows, *_ in groups if not rows and time is not None])
        required = [set(map(str, values)) for values in self.feed.require.values()]
        for time, rows, *values in (group for group in groups if group[1]):
            for start in {start_of(instant) for instant in self._instants(time)}:
                if found := by_place.get((start, *map(_as_required, values, required))):
                    found.stats.count = found.stats.size = found.stats.count + int(rows)
        return evidence

    def hints(self, _store: Store, absent: Collection[Partition], found: Collection[Partition]) -> Hints:
        if found or not (absent and self.table.time_format):
            return Hints()
        column, form = self.table.time_column, self.table.time_format
        return Hints((), f"If the table has such rows, then time_format {form!r} does not fit the column {column}.")

    def _check_sample(self, times: list[object]) -> None:
        """Tell an empty window from a column in which no time could have been found."""
        form, errors = self.table.time_format, []
        for time in times:
            try:
                self._instants(time)
            except StoreError as error:
                errors.append(error)
                continue
            # Python reads 3/9/2026 as %m/%d/%Y, but the query asks for 03/09/2026.
            if form in (None, *_UNIX_TIMES) or not isinstance(time, str) or time == f"{self._parse(time):{form}}":
                return
            errors.append(self._not_a_time(time))
        if errors:
            raise errors[0]

    def _not_a_time(self, value: object) -> StoreError:
        form = self.table.time_format
        return StoreError(
            f"the column {self.table.time_column} has {value!r}, which is not a time"
            + (f" like {form!r}. Correct the Table's time_format." if form else f". {_GIVE_A_FORMAT}")
        )

    def _spans(self, ends: Mapping[datetime, datetime]) -> list[Span]:
        """Each period on every clock that the column may follow. Only the answer shows which that is."""
        if self.table.time_format is None:
            zones = {UTC, get_zone(self.zone), self.spec.key_zone}
        elif self.table.time_format in _UNIX_TIMES:
            zones = {UTC}
        else:
            zones = {self.spec.key_zone if has_only_dates(self.table) else get_zone(self.zone)}
        spans = set()
        for start, end in ends.items():
            offsets = {each.astimezone(zone).utcoffset() or ZERO for zone in zones for each in (start, end - TICK)}
            spans |= {(start + offset, end + offset) for offset in offsets}
        return sorted(spans)

    def _instants(self, value: object) -> list[datetime]:
        """What a time in the column means. When clocks go back, one without a zone stands for two instants."""
        try:
            time = self._parse(value)
        except (ValueError, OverflowError, OSError):
            raise self._not_a_time(value) from None
        if not isinstance(time, datetime):
            if self.feed.every in WHOLE_DAYS:
                return [start_of_day(time, self.spec.key_zone)]
            raise StoreError(f"the column {self.table.time_column} has dates, with no time of day. Give every='day'.")
        if time.tzinfo:
            return [time.astimezone(UTC)]
        first, second = (time.replace(tzinfo=get_zone(self.zone), fold=fold).astimezone(UTC) for fold in (0, 1))
        return [first, max(first, second)]

    def _parse(self, value: Any) -> date:
        form = self.table.time_format
        if form in _UNIX_TIMES:
            return datetime.fromtimestamp(float(value) / _UNIX_TIMES[form], UTC)
        if form:
            # A number has lost the zero that a day or a month starts with.
            width = len(f"{date(2000, 1, 1):{form}}") if isinstance(value, int) and form[1] != "Y" else 0
            time = datetime.strptime(str(value).zfill(width), form)  # noqa: DTZ007
            return time.date() if has_only_dates(self.table) else time
        text = str(value)  # SQLite has only text, and each other driver's classes print as ISO 8601
        day = datetime.strptime(text[: len("2026-03-09")], "%Y-%m-%d").date()  # noqa: DTZ007
        return day if text == str(day) else datetime.fromisoformat(text)

    def _check_options(self) -> None:
        if self.feed.conn_id is None:
            raise ValueError(f"the table {self.text} is in no database yet. Give conn_id=, an Airflow SQL connection.")
        for name, value in self.feed.store_options.items():
            if name == "dialect":
                as_choice(value, tuple(DIALECTS), "dialect")
            elif name != "query_timeout" or type(value) not in (int, float) or not value > 0:
                raise ValueError(
                    f"store_options has {name}. A table takes only seconds, as {{'query_timeout': 600}}, and a dialect."
                )
        form, needed = self.table.time_format, _FINEST_NEEDED.get(resolution_of(self.feed.every), "%d")
        if form and form not in _UNIX_TIMES and needed not in form:
            raise ValueError(
                f"time_format {form!r} has no {needed}, so it cannot tell the periods of "
                f"every={self.feed.every!r} apart. Give a longer period, or a finer column."
            )


def _as_required(value: object, required: Collection[str]) -> str:
    """The value of ``require`` that one in a column equals. CHAR pads it, and a number may have a fraction of zero."""
    text = str(value).rstrip(" ")
    if text in required:
        return text
    text = text if isinstance(value, str) else re.sub(r"\.0+$", "", text)
    # The query asked for these values, so another letter case shows that the column's collation ignores it.
    asked = required if len(required) <= _MOST_VALUES else ()
    return next((each for each in asked if each.casefold() == text.casefold()), text)


class Dialect(NamedTuple):
    """What differs between databases. The defaults are PostgreSQL's and DuckDB's."""

    quoted: str = '"{}"'
    setup: str | None = "SET TIME ZONE 'UTC'"
    """Makes the session read a bound in UTC where the column has a zone."""
    seconds: str = "DATE_PART('epoch', {})"
    time: str = "{}"
    """Makes a time of a bound, which is sent as text."""
    digits: str = "{}"
    """Gives a bound such as '20260309' and its column one type, whether that holds text or numbers."""
    margin: timedelta = ZERO
    is_upper_case: bool = False
    compares_any_types: bool = False
    """It finds no rows, and no fault, if the column does not hold times. Any database does so with a wrong format."""
    gives_samples: bool = False
    """``LIMIT`` reads only so many rows, so an empty window can be answered with a sample of the column."""


_TRINO = Dialect(seconds="TO_UNIXTIME({})", time="CAST({} AS TIMESTAMP)", digits="CAST({} AS VARCHAR)")
DIALECTS = {
    "athena": _TRINO._replace(setup=None),  # It is always in UTC.
    # Its driver may give a TIMESTAMP without a zone, as MySQL's does.
    "databricks": Dialect("`{}`", "SET TIME ZONE '{zone}'", "UNIX_SECONDS(CAST({} AS TIMESTAMP))"),
    "duckdb": Dialect(gives_samples=True),
    "gcpbigquery": Dialect("`{}`", None, "UNIX_SECONDS(CAST({} AS TIMESTAMP))", digits="CAST({} AS INT64)"),
    "mssql": Dialect("[{}]", None, "DATEDIFF_BIG(second, '19700101', {})", time="CAST({} AS DATETIME2)"),
    # Its driver gives a TIMESTAMP without a zone, so the session has to be in the zone of such times.
    "mysql": Dialect(
        "`{}`",
        "SET time_zone = '{zone}'",
        "TIMESTAMPDIFF(SECOND, '1970-01-01', {})",
        compares_any_types=True,
        gives_samples=True,
    ),
    "postgres": Dialect(gives_samples=True),
    "snowflake": Dialect(
        setup="ALTER SESSION SET TIMEZONE = 'UTC', STATEMENT_TIMEOUT_IN_SECONDS = {timeout}",
        seconds="DATE_PART(epoch_second, CAST({} AS TIMESTAMP_LTZ))",
        is_upper_case=True,
    ),
    # It takes an unknown name in double quotes for text. Its times are text too, perhaps with any offset.
    "sqlite": Dialect(
        "`{}`", None, "STRFTIME('%s', {})", digits="{} + 0", margin=DAY, compares_any_types=True, gives_samples=True
    ),
    "trino": _TRINO,
}
"""By the type of the Airflow connection."""


class Database(Protocol):
    def query(self, question: RowCount) -> list[Sequence[Any]]:
        """For each group of rows: its first time, its count and its values. Raises ``StoreError`` if it cannot tell."""


@dataclass(frozen=True)
class RowCount:
    """Asks for a table's rows in some spans of time.

    It compares the bare column with constants, so that indexes and partitions are used. It converts no time to a zone:
    it counts in steps that no period's boundary cuts, and gives each step's first time as the column has it.
    """

    source: Rows
    spans: Sequence[Span]
    """In order. Their clock time is what counts, and not their zone."""

    def dialect(self, name: str) -> Dialect:
        """Any other database gets standard SQL, which does not say in which zone a column's times are given."""
        if name not in DIALECTS and not self.source.table.time_format:
            raise StoreError(
                f"it is not known how a database of the type {name!r} tells time zones, so its rows could count for "
                "the wrong period. Count by a text or number column, with time_format=. Or, if it speaks the SQL of "
                f"one of {', '.join(DIALECTS)}, say which, as in store_options={{'dialect': 'postgres'}}."
            )
        return DIALECTS.get(name, Dialect(setup=None))

    def setup(self, dialect: Dialect, timeout: int) -> str | None:
        # MySQL knows names of zones only once its tables of them are loaded.
        zone = "+00:00" if self.source.zone in ("UTC", "Etc/UTC") else self.source.zone
        return dialect.setup and dialect.setup.format(zone=zone, timeout=timeout)

    def statement(self, dialect: Dialect, placeholder: str) -> tuple[str, list[Value]]:
        """The SQL and its parameters. ``{}`` in ``placeholder`` stands for a parameter's position."""
        sql, table, require = _Writer(dialect, placeholder), self.source.table, self.source.feed.require
        time, others = sql.name(table.time_column), list(map(sql.name, require))
        step, in_spans = self._times(sql, time)
        conditions = [in_spans]
        for column, values in zip(others, require.values(), strict=True):
            if len(values) <= _MOST_VALUES:
                conditions.append(f"{column} IN ({', '.join(map(sql.bind, values))})")
        own = [f"({sql.text(table.where)}\n)"] if table.where else []  # It may end in a comment.
        columns = ", ".join([f"MIN({time}) AS first_time", "COUNT(*) AS row_count", *others])
        rows = f"FROM {sql.name(table.name)} WHERE {' AND '.join(conditions + own)}"
        text = f"SELECT {columns} {rows} GROUP BY {', '.join([step, *others])}"
        if dialect.gives_samples and (table.time_format or dialect.compares_any_types):
            # A sample has a count of 0. As a filter, `where` could make it scan the table.
            sampled = f"CASE WHEN {own[0]} THEN {time} END" if own else time
            sample = f"SELECT {', '.join([sampled, '0', *others])} FROM {sql.name(table.name)} LIMIT {_SAMPLE_ROWS}"
            text = (
                f"WITH counted_rows AS ({text}) SELECT * FROM counted_rows UNION ALL "
                f"SELECT * FROM ({sample}) AS sample WHERE NOT EXISTS (SELECT 1 FROM counted_rows)"
            )
        return text, sql.parameters

    def _times(self, sql: _Writer, column: str) -> tuple[str, str]:
        """What to group the times by, and the condition that they lie in the spans."""
        form, dialect = self.source.table.time_format, sql.dialect
        step = gcd(*(int(bound.timestamp()) for span in self.spans for bound in span), int(DAY.total_seconds()))
        if form is None:
            # BigQuery compares a DATE only with a date, and in SQLite only a date sorts before both "T" and " ".
            has_dates = self.source.feed.every in WHOLE_DAYS or bool(dialect.margin)
            spans = [_whole_days(span, dialect.margin) for span in self.spans] if has_dates else self.spans
            bounds = _bounds(spans, "%Y-%m-%d" if has_dates else "%Y-%m-%d %H:%M:%S")
            steps = f"FLOOR({dialect.seconds.format(column)} / {step})"
            # A time that the database cannot read, as SQLite cannot with "+00", is a group of its own.
            steps = f"COALESCE({steps}, {column})" if dialect.compares_any_types else steps
            return steps, sql.within(column, bounds, dialect.time)
        if unit := _UNIX_TIMES.get(form):
            numbers = [(int(start.timestamp()) * unit, int(end.timestamp()) * unit) for start, end in _few(self.spans)]
            return f"FLOOR({column} / {step * unit})", sql.within(column, numbers, "{}")
        cast = dialect.digits if re.fullmatch(r"(%\w)+", form) else "{}"
        if "YmdHMS".startswith("".join(re.findall(r"%(.)", form))):
            return column, sql.within(cast.format(column), _bounds(self.spans, form), cast)
        # Times such as 09/03/2026 do not sort, so each is named.
        hours = (start + n * HOUR for start, end in self.spans for n in range(-((start - end) // HOUR)))
        names = [cast.format(sql.bind(name)) for name in dict.fromkeys(f"{hour:{form}}" for hour in hours)]
        return column, f"{cast.format(column)} IN ({', '.join(names)})"


@dataclass
class _Writer:
    """Writes the parts of a statement, which must be asked for in their order."""

    dialect: Dialect
    placeholder: str
    parameters: list[Value] = field(default_factory=list)

    def bind(self, value: Value) -> str:
        self.parameters.append(value)
        return self.placeholder.format(len(self.parameters) - 1)

    def text(self, sql: str) -> str:
        return sql.replace("%", "%%") if "%" in self.placeholder else sql

    def name(self, name: str) -> str:
        # As in SQLAlchemy, a name in lower case is one that was made without quotes.
        folds = self.dialect.is_upper_case
        parts = (it.upper() if folds and it.islower() and it[0] != '"' else it for it in re.findall(_NAME, name))
        return self.text(".".join(self.dialect.quoted.format(part.strip('"')) for part in parts))

    def within(self, column: str, ranges: Sequence[tuple[Value, Value]], cast: str) -> str:
        bounds = [(cast.format(self.bind(start)), cast.format(self.bind(end))) for start, end in ranges]
        return "(" + " OR ".join(f"{column} >= {start} AND {column} < {end}" for start, end in bounds) + ")"


def _few(spans: Sequence[Span]) -> list[Span]:
    ranges = [(each.start, each.end) for each in merged(Window(*span) for span in spans)]
    return ranges if len(ranges) <= _MOST_RANGES else [(ranges[0][0], ranges[-1][1])]


def _bounds(spans: Sequence[Span], form: str) -> list[tuple[str, str]]:
    return [(f"{start:{form}}", f"{end:{form}}") for start, end in _few(spans)]


def _whole_days(span: Span, margin: timedelta) -> Span:
    first, last = (datetime.combine(each, datetime.min.time()) for each in (span[0] - margin, span[1] - TICK + margin))
    return first, last + DAY
