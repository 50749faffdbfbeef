"""``Feed``: the one place where a source's options are declared, documented and validated."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property, partial
from hashlib import sha256
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from airflow_business_calendar.calendars import Calendar, as_calendar
from airflow_business_calendar.clock import HOUR, TICK, Window, as_date, as_instant, get_zone, local_date, zone_name
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds.errors import as_check_error
from airflow_business_calendar.feeds.options import (
    ZERO,
    DefaultTimezone,
    as_choice,
    as_count,
    as_dimensions,
    as_duration,
    as_flag,
    as_hours,
    as_name,
    as_rendered,
    as_share,
    combinations_of,
    is_template,
)
from airflow_business_calendar.feeds.partition import Partition, Value
from airflow_business_calendar.feeds.pattern import (
    FOLDER_SCHEMES,
    KeyPattern,
    Label,
    example_pattern,
    is_bookkeeping,
)
from airflow_business_calendar.feeds.periods import (
    Every,
    Resolution,
    as_every,
    name_of,
    period_at,
    periods_overlapping,
    resolution_of,
)
from airflow_business_calendar.feeds.poll import check_window
from airflow_business_calendar.feeds.stores import Location, Store, check_store, open_store
from airflow_business_calendar.feeds.window import checked_window, given_window
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.safe_text import refuse_secrets

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.report import CompletenessReport
    from airflow_business_calendar.rules import SelectedDays

MAX_PARTITIONS = 250_000

_ALWAYS = datetime.min.replace(tzinfo=UTC)
_MARKER_PERIODS: dict[Resolution, Every] = {Resolution.HOUR: "hour", Resolution.DAY: "day", Resolution.MONTH: "month"}


class Feed:
    """A source of partitioned files: where they land, which of them to expect, and when one counts.

    Describe it once, and give it to ``PartitionCompletenessSensor`` or ``PartitionCheckOperator`` as ``feed=``, or
    call ``check``. It is immutable, and each argument is an attribute. The task that uses it renders the templates in
    its patterns and in ``conn_id``.

    :param name: What logs, reports and alerts call it. With None they show the pattern.
    :param key_pattern: The keys of one partition, as an ``s3://``, ``gs://``, ``abfs://``, ``sftp://`` or ``file://``
        URL with directives such as ``%Y``, wildcards and ``{placeholders}``.
    :param every: A partition's period: ``"hour"``, ``"day"``, ``"month"`` or a ``timedelta`` that divides a day.
    :param require: The values of each placeholder, such as ``{"region": ["us", "eu"]}``. Every combination is expected.
    :param expected_on: The calendar of the days that have data. Left out, every day has.
    :param rules: Rules that select days of ``expected_on``.
    :param base_day: The day on which a business month opens, for ``rules``.
    :param starts: The first day that has data.
    :param ends: The last day that has data.
    :param timezone: The zone that says what a day is. Left out, it is that of ``expected_on``, or else UTC.
    :param key_timezone: The zone in which keys finer than a day are named. Needed unless ``timezone`` is UTC.
    :param hour_label: Whether keys are named after their period's ``"start"`` or its ``"end"``.
    :param arrival_delay: How long after its end a partition has usually arrived. Left out, no time.
    :param buffer: How much longer it may take before it is missing. Left out, an hour.
    :param due: When a day's partitions are missing, in place of ``arrival_delay`` and ``buffer``.
    :param marker_pattern: A partition counts only once this key exists. A name alone, such as ``"_SUCCESS"``, is
        looked for in the data's folder. One marker may stand for several partitions.
    :param settle: A partition counts only once its newest file is this old.
    :param min_bytes: A partition counts only once its files add up to this size.
    :param min_volume: A partition counts only once it has this share of its usual bytes.
    :param volume_calendar: The calendar whose holidays may be as quiet as its closed days. Left out, ``expected_on``.
    :param optional_hours: The hours of the day, in ``timezone``, that may be empty.
    :param allow_missing: How many missing partitions a window may have.
    :param track_changes: Record each partition's files, bytes and newest time, for the report's ``changed_since``.
    :param conn_id: The store's Airflow connection. Left out, it is the default of the store's provider.
    :param store_options: The store's settings, such as ``{"region_name": "eu-west-1", "requester_pays": True}``.

    >>> Path("us_20260309.csv").touch()
    >>> orders = Feed(
    ...     "orders", f"file://{Path.cwd()}/{{region}}_%Y%m%d.csv", every="day", require={"region": ["us", "eu"]}
    ... )
    >>> print(orders.check(day="2026-03-09"))
    1 of 2 partitions present for 2026-03-09 in orders; missing region=eu: Mon 2026-03-09
    """

    def __init__(
        self,
        name: str | None,
        key_pattern: str,
        *,
        every: Every = "hour",
        require: Mapping[str, Iterable[Value]] | None = None,
        expected_on: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int = 1,
        starts: date | str | None = None,
        ends: date | str | None = None,
        timezone: str | tzinfo | None = None,
        key_timezone: str | tzinfo | None = None,
        hour_label: Literal["start", "end"] = "start",
        arrival_delay: timedelta | None = None,
        buffer: timedelta | None = None,
        due: Due | None = None,
        marker_pattern: str | None = None,
        settle: timedelta | None = None,
        min_bytes: int | None = None,
        min_volume: float | None = None,
        volume_calendar: str | Calendar | None = None,
        optional_hours: Iterable[int] | None = None,
        allow_missing: int = 0,
        track_changes: bool = False,
        conn_id: str | None = None,
        store_options: Mapping[str, Any] | None = None,
    ) -> None:
        given = {argument: value for argument, value in locals().items() if argument != "self"}
        refuse_secrets(name=name, key_pattern=key_pattern, marker_pattern=marker_pattern, conn_id=conn_id)

        self.name = None if name is None else as_name(name)
        self.every = as_every(every)
        self.require = {} if require is None else as_dimensions(require)
        self.delivery_days = _delivery_days(expected_on, rules, base_day)
        self.expected_on = None if self.delivery_days is None else self.delivery_days.calendar
        self.rules = None if self.delivery_days is None else self.delivery_days.rules
        self.base_day = base_day
        self.starts = None if starts is None else as_date(starts, "starts")
        self.ends = None if ends is None else as_date(ends, "ends")

        self.timezone_is_default = timezone is None or isinstance(timezone, DefaultTimezone)
        self.timezone = (_own_zone(self.expected_on) or "UTC") if timezone is None else zone_name(timezone)
        self.key_timezone = self._key_timezone(key_timezone)
        self.hour_label = as_choice(hour_label, ("start", "end"), "hour_label")

        self.due = _as_due(due, arrival_delay, buffer)
        self.arrival_delay = ZERO if arrival_delay is None else as_duration(arrival_delay, "arrival_delay")
        self.buffer = (ZERO if due else HOUR) if buffer is None else as_duration(buffer, "buffer")

        self.settle = ZERO if settle is None else as_duration(settle, "settle")
        self.min_bytes = 0 if min_bytes is None else as_count(min_bytes, "min_bytes")
        self.min_volume = None if min_volume is None else as_share(min_volume, "min_volume")
        self.volume_calendar = self.expected_on if volume_calendar is None else as_calendar(volume_calendar)
        self.optional_hours = frozenset() if optional_hours is None else as_hours(optional_hours)
        self.allow_missing = as_count(allow_missing, "allow_missing")
        self.track_changes = as_flag(track_changes, "track_changes")

        self.key_pattern = key_pattern
        self.marker_pattern = None if marker_pattern == "" else marker_pattern
        self.conn_id = _as_conn_id(conn_id)
        self.store_options = _as_store_options(store_options)

        self._check_options_together(has_volume_calendar=volume_calendar is not None)
        self._check_patterns()
        # What was given may be an iterator that is used up by now, or a list that its owner goes on to change.
        kept = ("require", "rules", "optional_hours", "store_options")
        self._arguments = given | {each: getattr(self, each) for each in kept if given[each] is not None}

    def check(
        self,
        *,
        day: date | str | None = None,
        start: datetime | str | None = None,
        end: datetime | str | None = None,
        now: datetime | None = None,
        client: Any = None,
    ) -> CompletenessReport:
        """Check a day or a range once, from any script or task. Raises ``PartitionCheckError`` if it cannot tell.

        :param day: One day in the feed's zone.
        :param start: The window's first instant, in place of ``day``.
        :param end: The instant at which the window ends.
        :param now: The time that tells pending from missing. Left out, the clock's. The store is read as it is today.
        :param client: A boto3 client for S3, or an fsspec file system. Left out, it is made from the feed's
            ``conn_id``. Without that, Airflow is not needed: the store's library finds the machine's own credentials.

        >>> Path("2026-03.csv").touch()
        >>> Feed("statement", f"file://{Path.cwd()}/%Y-%m.csv", every="month").check(day="2026-03-31").complete
        True
        """
        window = given_window(day, start, end, self.timezone)
        if window is None:
            raise ValueError("there is no window to check. Give day=, or start= and end=.")
        now = datetime.now(UTC) if now is None else as_instant(now, "now")
        return check_window(self._store(client, window), self, window, now)

    def replace(self, **changes: Any) -> Feed:
        """A feed like this one, with some arguments changed.

        :param changes: Any of ``Feed``'s arguments.

        >>> Feed("logs", "s3://logs/%Y/%m/%d/%H/").replace(allow_missing=2).allow_missing
        2
        """
        return Feed(**self._arguments | changes)

    def partitions(self, window: Window) -> tuple[Partition, ...]:
        """The partitions that are expected for a window, in time order. The store is not asked.

        :param window: The time that they overlap.

        >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/", timezone="Europe/Berlin", key_timezone="UTC")
        >>> len(logs.partitions(Window.of_days(date(2026, 3, 29), date(2026, 3, 29), logs.timezone)))
        23
        """
        most_periods, periods = MAX_PARTITIONS // len(self.combinations), []
        for start, end in periods_overlapping(checked_window(window), self.every, self._key_zone):
            if self._is_expected(start, end):
                periods.append((start, end))
            if len(periods) > most_periods:
                raise ValueError(
                    f"the window {window} has more than the limit of {MAX_PARTITIONS:,} partitions. Check it in parts."
                )
        return tuple(Partition(start, end, values) for start, end in periods for values in self.combinations)

    def due_at(self, partition: Partition) -> datetime:
        """When a partition turns from pending to missing. Under a coarse marker, that is when the marker is due.

        :param partition: One of ``partitions``.

        >>> sales = Feed("sales", "s3://sales/%Y-%m-%d.csv", every="day", buffer=timedelta(hours=6))
        >>> print(sales.due_at(sales.partitions(Window.of_days(date(2026, 3, 1), date(2026, 3, 1)))[0]))
        2026-03-02 06:00:00+00:00
        """
        end = partition.end
        if self._marker_period:
            _, marker_end = period_at(self._key_time(partition), self._marker_period, self._key_zone)
            end = max(end, marker_end)
        if self.due is None:
            return end + self.arrival_delay + self.buffer
        return self.due.instant(local_date(end - TICK, get_zone(self.timezone)), self.expected_on, self.timezone)

    def ready_at(self, partition: Partition) -> datetime:
        """The earliest that a partition can be present. Without a marker, more files may come until the delay is over.

        :param partition: One of ``partitions``. With ``due``, it can be present at any time.

        >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/", arrival_delay=timedelta(minutes=20))
        >>> print(logs.ready_at(logs.partitions(Window.of_days(date(2026, 3, 1), date(2026, 3, 1)))[0]))
        2026-03-01 01:20:00+00:00
        """
        if self.due:
            return _ALWAYS
        return partition.end + (ZERO if self.marker_pattern else self.arrival_delay)

    def is_optional(self, partition: Partition) -> bool:
        """Whether a partition may be empty.

        :param partition: One of ``partitions``.

        >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/", optional_hours=[0])
        >>> logs.is_optional(logs.partitions(Window.of_days(date(2026, 3, 1), date(2026, 3, 1)))[0])
        True
        """
        if not self.optional_hours:
            return False
        return partition.start.astimezone(get_zone(self.timezone)).hour in self.optional_hours

    def label(self, pattern: KeyPattern, partition: Partition) -> Label:
        """What a partition's keys have in place of each directive and placeholder.

        :param pattern: The feed's ``pattern`` or its ``marker``.
        :param partition: One of ``partitions``.

        >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%-H/", hour_label="end")
        >>> logs.label(logs.pattern, logs.partitions(Window.of_days(date(2026, 3, 1), date(2026, 3, 1)))[0])
        ('2026', '03', '01', '1')
        """
        return pattern.label_at(self._key_time(partition), partition.values)

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that made this feed."""
        return dict(self._arguments)

    @property
    def source(self) -> str:
        """The key pattern, as reports show it."""
        return self.key_pattern if is_template(self.key_pattern) else str(self.pattern)

    @property
    def title(self) -> str:
        """The name, or else the pattern."""
        return self.name or self.source

    @property
    def is_templated(self) -> bool:
        """Whether a pattern or ``conn_id`` has yet to be rendered."""
        return any(map(is_template, (self.key_pattern, self.marker_pattern, self.conn_id)))

    @cached_property
    def pattern(self) -> KeyPattern:
        """The parsed ``key_pattern``."""
        return self._parse("key_pattern", self.key_pattern, None)

    @cached_property
    def marker(self) -> KeyPattern | None:
        """The parsed ``marker_pattern``."""
        if self.marker_pattern is None:
            return None
        data, text = self.pattern, self.marker_pattern
        if _is_file_name(text):
            text = as_rendered(str(replace(data.location, path=data.folder + text.strip())))
        return self._parse("marker_pattern", text, data.location)

    @cached_property
    def combinations(self) -> tuple[Mapping[str, Value], ...]:
        """The ``values`` of each partition of a period."""
        return combinations_of(self.require)

    @cached_property
    def has_coarse_marker(self) -> bool:
        """Whether one marker stands for several partitions."""
        return bool(self.marker and (self._marker_period or self.marker.placeholders != set(self.require)))

    @property
    def records_files(self) -> bool:
        """Whether its reports record each partition's files, all of which then have to be listed."""
        return self.track_changes or self.min_volume is not None

    @property
    def is_plain_hourly(self) -> bool:
        """Whether the hours that are present, pending and missing are all that a report has to say."""
        return self.every == "hour" and not (self.require or self.due or self.records_files or self.has_coarse_marker)

    @cached_property
    def identity(self) -> str:
        """Equal for feeds with the same patterns, connection and options that decide what counts, in any process.

        The name and the due times are no part of it: gates that only differ in their patience meet the same outage.
        """
        marker = self.marker_pattern if self.is_templated else self.marker and str(self.marker)
        deciding = {
            "patterns": [self.source, marker],
            "store": [self.conn_id, self.store_options],
            "keys": [str(self.every), self.timezone, self.key_timezone, self.hour_label],
            "require": {name: sorted(map(str, values)) for name, values in self.require.items()},
            "days": [self.delivery_days and self.delivery_days.to_payload(), str(self.starts), str(self.ends)],
            "checks": [self.settle.total_seconds(), self.min_bytes, sorted(self.optional_hours), self.allow_missing],
            "volume": self.min_volume and [self.min_volume, self.volume_calendar and self.volume_calendar.to_payload()],
        }
        return sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:20]

    def __eq__(self, other: object) -> bool:
        return self._everything == other._everything if isinstance(other, Feed) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.identity)

    def __repr__(self) -> str:
        # Airflow stores this text for a mapped task, and makes a new version of the DAG whenever it changes.
        return f"Feed({self.name!r}, {self.key_pattern!r})"

    def __setattr__(self, name: str, value: object) -> None:
        if "_arguments" in vars(self):
            raise AttributeError(f"a Feed cannot be changed. Make another with feed.replace({name}=...).")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Feed, **self._arguments), ()

    def __deepcopy__(self, _memo: object) -> Feed:
        return self

    @property
    def _everything(self) -> tuple[object, ...]:
        return self.identity, self.name, self.due, self.arrival_delay, self.buffer, self.track_changes

    @cached_property
    def _marker_period(self) -> Every | None:
        """The period that one marker stands for, if that is longer than a partition's."""
        if is_template(self.key_pattern) or is_template(self.marker_pattern):
            return None
        resolution = self.marker.resolution if self.marker else None
        return _MARKER_PERIODS[resolution] if resolution and resolution > resolution_of(self.every) else None

    @cached_property
    def _key_zone(self) -> tzinfo:
        return get_zone(self.key_timezone)

    def _store(self, client: Any, window: Window) -> Store:
        location = self.pattern.location
        if client is not None or self.conn_id is None:
            with as_check_error(self.source, window):
                return open_store(location, client, self.store_options)
        _require_rendered("conn_id", self.conn_id)
        if find_spec("airflow") is None:
            raise ValueError(
                f"conn_id is {self.conn_id!r}, an Airflow connection, but Airflow is not installed. Give client=, "
                "or use the machine's own credentials with feed.replace(conn_id=None)."
            )
        # The core's only use of Airflow, which nothing but a connection needs.
        from airflow_business_calendar.hooks.store import StoreAccess, StoreHook

        return StoreHook(StoreAccess(location.scheme, self.conn_id, self.store_options))

    def _key_time(self, partition: Partition) -> datetime:
        return name_of(partition.end if self.hour_label == "end" else partition.start, self.every, self._key_zone)

    def _is_expected(self, start: datetime, end: datetime) -> bool:
        if self.starts or self.ends:
            days = Window(start, end, self.timezone).days
            if days[-1] < (self.starts or date.min) or days[0] > (self.ends or date.max):
                return False
        if self.delivery_days is None:
            return True
        # An hour is in a calendar's day by that calendar's own clock. A daily key names its date outright.
        timezone = self.timezone if self._names_dates else _own_zone(self.expected_on) or self.timezone
        return any(day in self.delivery_days for day in Window(start, end, timezone).days)

    @property
    def _names_dates(self) -> bool:
        return self.every in ("day", "month")

    def _key_timezone(self, given: str | tzinfo | None) -> str:
        if given is None:
            if self._names_dates:
                return self.timezone
            if self.timezone in ("UTC", "Etc/UTC"):
                return "UTC"
            origin = ", from expected_on" if self.timezone_is_default else ""
            raise ValueError(
                f"timezone is {self.timezone!r}{origin}, which says what a day is, but not how the keys are named. "
                f"Add key_timezone='UTC' or key_timezone={self.timezone!r}."
            )
        if self._names_dates and zone_name(given) != self.timezone:
            raise ValueError(
                f"key_timezone is {zone_name(given)!r}, but with every={self.every!r} keys are named in the feed's "
                f"timezone, {self.timezone!r}. Leave key_timezone out, and give timezone= the zone of the keys' dates."
            )
        return zone_name(given)

    def _check_options_together(self, *, has_volume_calendar: bool) -> None:
        if self.starts and self.ends and self.ends < self.starts:
            raise ValueError(f"ends is {self.ends}, before starts, {self.starts}. Give the first and the last day.")
        if self.min_volume and self.every == "month":
            raise ValueError(
                "min_volume compares a partition with the same weekday of earlier weeks, which a month does not have. "
                "Give min_bytes instead."
            )
        if has_volume_calendar and not self.min_volume:
            raise ValueError("volume_calendar has no effect without min_volume. Add min_volume=, or leave it out.")
        is_within_an_hour = self.every == "hour" or (isinstance(self.every, timedelta) and not HOUR % self.every)
        if self.optional_hours and not is_within_an_hour:
            raise ValueError(
                f"optional_hours is for periods within an hour, but every is {self.every!r}. "
                "Give allow_missing, or name the days that have data with expected_on."
            )

    def _check_patterns(self) -> None:
        """Check all that is known before templates are rendered."""
        if is_template(self.key_pattern):
            scheme, is_url, _ = self.key_pattern.strip().partition("://")
            if is_url and scheme.isalnum():
                anywhere = Location.parse(f"{scheme}://{'' if scheme == 'file' else 'any'}/")
                check_store(anywhere.scheme, self.store_options, self.conn_id)
            marker = self.marker_pattern
            if marker is not None and not is_template(marker) and not _is_file_name(marker):
                self._parse("marker_pattern", marker, Location("s3", "any"))
            return
        self._check_key_pattern(self.pattern)
        check_store(self.pattern.scheme, self.store_options, self.conn_id)
        if not is_template(self.marker_pattern) and self.marker:
            self._check_marker(self.marker, self.pattern)

    def _parse(self, argument: str, text: object, relative_to: Location | None) -> KeyPattern:
        is_marker = relative_to is not None
        example = example_pattern(self.every) + ("_SUCCESS" if is_marker else "")
        if not isinstance(text, str):
            raise ValueError(f"{argument} is {text!r}, which is not text. Write it like {example!r}.")
        _require_rendered(argument, text)
        if relative_to and "://" not in text:
            path = text.strip().removeprefix("/") if relative_to.scheme in FOLDER_SCHEMES else text.strip()
            location = Location(relative_to.scheme, relative_to.bucket, path)
        else:
            location = Location.parse(text.strip())
        pattern = KeyPattern(location, self.require)
        if problem := pattern.syntax_problem() or pattern.period_problem(self.every, example, may_be_coarser=is_marker):
            raise ValueError(f"{argument} {text!r} {problem}")
        return pattern

    def _check_key_pattern(self, pattern: KeyPattern) -> None:
        for name in self.require:
            if name not in pattern.placeholders:
                raise ValueError(
                    f"require has {name!r}, but key_pattern {self.key_pattern!r} has no {{{name}}}. "
                    f"Write {{{name}}} where the keys have its value, or take it out of require."
                )
        if pattern.label_of(pattern.example()) is None or is_bookkeeping(pattern.example()):
            raise ValueError(
                f"key_pattern {self.key_pattern!r} matches only markers or staging files, which are never data. "
                "Point it at the data files, and give a completion marker such as _SUCCESS as marker_pattern=."
            )
        if self.due and pattern.matches_several and not (self.marker_pattern or self.settle):
            raise ValueError(
                f"key_pattern {self.key_pattern!r} can match several files, and with due= a partition would count "
                "at its first. Add marker_pattern= or settle=, or name the one file."
            )

    def _check_marker(self, marker: KeyPattern, data: KeyPattern) -> None:
        looks_relative = not str(self.marker_pattern).strip().lower().startswith(("/", "file://"))
        in_another_tree = marker.text.partition("/")[0] != data.text.partition("/")[0]
        if marker.scheme == data.scheme == "file" and looks_relative and in_another_tree:
            raise ValueError(
                f"marker_pattern {self.marker_pattern!r} would be read from the root of the disk, as /{marker.text}. "
                "Write its whole path, from /. For a marker in each partition's folder, write its name alone."
            )
        if _server_of(marker.location) != _server_of(data.location):
            problem = "is in another store than the data, and a feed has one connection"
        elif marker.label_of(marker.example()) is None:
            problem = "matches only folder markers or staging files, which never count"
        elif marker.bucket == data.bucket and marker.label_of(data.example()):
            problem = "matches the data files too, so a partition would count as finished at its first file"
        elif self.has_coarse_marker and marker.has_wildcard_for_field_of(data):
            problem = (
                "has a wildcard where the data's keys tell partitions apart, so one partition's marker would count "
                "for the others. Spell that part as key_pattern does"
            )
        else:
            return
        example = example_pattern(self.every) + "_SUCCESS"
        raise ValueError(f"marker_pattern {self.marker_pattern!r} {problem}. Name the marker itself, like {example!r}.")


def _is_file_name(marker_pattern: object) -> bool:
    """Whether it is a plain name such as ``_SUCCESS``, with no folder, directive, placeholder or wildcard."""
    return isinstance(marker_pattern, str) and re.fullmatch(r"[^/%{*]+", marker_pattern.strip()) is not None


def _require_rendered(argument: str, text: str) -> None:
    if is_template(text):
        raise ValueError(
            f"{argument} {text!r} is a template, which only a task can render. "
            f"Outside one, give the text itself with feed.replace({argument}=...)."
        )


def _server_of(location: Location) -> tuple[str, str]:
    """What one connection reaches: an SFTP host, an Azure account, or any bucket of the other stores."""
    if location.scheme == "sftp":
        return location.scheme, location.bucket
    return location.scheme, location.bucket.partition("@")[2]


def _own_zone(calendar: Calendar | None) -> str | None:
    """The zone of a calendar's place. "NONE" and "ALL" have no place, and say UTC for want of one."""
    return None if calendar is None or calendar.timezone == "UTC" else calendar.timezone


def _delivery_days(expected_on: str | Calendar | None, rules: Any, base_day: int) -> SelectedDays[Calendar] | None:
    if expected_on is None:
        if rules is not None or base_day != 1:
            raise ValueError("rules and base_day select days of a calendar. Name it with expected_on=, such as 'US'.")
        return None
    days = select_days(as_calendar(expected_on), rules, base_day)
    days.validate()
    return days


def _as_due(due: object, arrival_delay: timedelta | None, buffer: timedelta | None) -> Due | None:
    if due is not None and not isinstance(due, Due):
        raise ValueError(f"due is {due!r}. Give a Due, such as Due('07:00', business_days=1).")
    if due and (arrival_delay is not None or buffer is not None):
        raise ValueError(f"due is {due!r}, which replaces arrival_delay and buffer. Give either, not both.")
    return due


def _as_conn_id(conn_id: object) -> str | None:
    if conn_id is not None and not isinstance(conn_id, str):
        raise ValueError(f"conn_id is a {type(conn_id).__name__}. Give the id of an Airflow connection, as text.")
    return conn_id or None


def _as_store_options(options: object) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(
            f"store_options is a {type(options).__name__}. Give a dict, such as {{'region_name': 'eu-west-1'}}."
        )
    return deepcopy(dict(options or {}))
