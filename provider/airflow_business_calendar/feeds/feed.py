"""``Feed``: a source's options as people write them, checked and compiled to a ``FeedSpec``."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import partial
from hashlib import sha256
from importlib.util import find_spec
from inspect import signature
from itertools import islice
from math import prod
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeVar, cast

from airflow_business_calendar.calendars import Calendar, as_calendar, calendar_from_payload
from airflow_business_calendar.clock import HOUR, ZERO, as_date, as_instant, zone_name
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds.files import Files
from airflow_business_calendar.feeds.gate_window import given_window
from airflow_business_calendar.feeds.manifest import Manifest, ManifestFiles
from airflow_business_calendar.feeds.partition import Value
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, as_every
from airflow_business_calendar.feeds.poll import check_window
from airflow_business_calendar.feeds.report import CompletenessReport, as_check_error
from airflow_business_calendar.feeds.spec import FeedSpec, Source, own_zone, require_rendered, spec_of
from airflow_business_calendar.feeds.stores import Store, open_store
from airflow_business_calendar.feeds.table import Rows, Table, has_only_dates
from airflow_business_calendar.feeds.undated import check_time_of_writing
from airflow_business_calendar.rules import SelectedDays, select_days
from airflow_business_calendar.safe_text import refuse_secrets
from airflow_business_calendar.stored.codec import Json, from_json, to_json
from airflow_business_calendar.validation import as_choice, as_count, as_duration, as_flag, as_rendered, is_template

T = TypeVar("T")

_ONLY_FOR_FILES = ("marker_pattern", "manifest", "min_files", "min_bytes", "hour_label", "dated_by", "list_files")
_MOST_LISTED_HOURS = 1000
_MOST_COMBINATIONS = 100_000
_LONGEST_TEXT = 200


class DefaultTimezone(str):
    """The keyword form's ``timezone`` when it is left out. It equals "UTC", and can be told from a chosen "UTC"."""


DEFAULT_TIMEZONE = DefaultTimezone("UTC")


class Feed:
    """A source of partitioned files or rows: where they land, which of them to expect, and when one counts.

    Describe it once, and give it to ``PartitionCompletenessSensor`` or ``PartitionCheckOperator`` as ``feed=``, or
    call ``check``. It is immutable, and each argument is an attribute. The task that uses it renders the templates in
    its patterns and in ``conn_id``. A duration is a ``timedelta``, or text such as ``"1h48m"``.

    :param name: What logs, reports and alerts call it. With None they show the pattern.
    :param key_pattern: The keys of one partition, as an ``s3://``, ``gs://``, ``abfs://``, ``sftp://`` or ``file://``
        URL with directives such as ``%Y``, wildcards and ``{placeholders}``. Or a ``Table``.
    :param every: A partition's period: ``"hour"``, ``"day"``, ``"week"``, ``"month"`` or a duration that divides a day.
    :param require: The values of each placeholder, such as ``{"region": ["us", "eu"]}``. Every combination is expected.
        For a table, the names are columns.
    :param expected_on: The calendar of the days that have data. Left out, every day has.
    :param rules: Rules that select days of ``expected_on``.
    :param base_day: The day on which a business month opens, for ``rules``.
    :param starts: The first day that has data.
    :param ends: The last day that has data.
    :param timezone: The zone that says what a day is. Left out, it is that of ``expected_on``, or else UTC.
    :param key_timezone: The zone in which keys finer than a day are named, or that of a table's times that have
        none. Needed unless ``timezone`` is UTC.
    :param hour_label: Whether keys are named after their period's ``"start"`` or its ``"end"``.
    :param dated_by: With ``"modified"``, a file belongs to the period whose ``due`` time is nearest to its writing or,
        with ``arrival_delay``, to the one that was running so long before. Give one. The pattern then needs no date.
    :param arrival_delay: How long after its end a partition has usually arrived. Left out, no time.
    :param buffer: How much longer it may take before it is missing. Left out, an hour.
    :param due: When a day's partitions are missing, in place of ``arrival_delay`` and ``buffer``.
    :param marker_pattern: A partition counts only once this key exists. Without a slash, as in ``"_SUCCESS"``, it
        lies beside the data. One marker may stand for several partitions.
    :param manifest: In place of a marker: a partition counts only once each file that this ``Manifest`` lists is there.
    :param settle: A partition counts only once nothing has been modified for so long. Left out, it is 10 minutes for a
        folder or a wildcard, a minute for one file on a disk or SFTP, and none for one object or under a marker.
        A table's count of rows has to stand for 10 minutes.
    :param min_files: A partition counts only once it has so many data files that are not empty.
    :param min_bytes: A partition counts only once its files add up to this size. Left out, it needs one byte. With 0,
        an empty file or a marker alone counts.
    :param min_rows: A table's partition counts only once it has so many rows. Left out, it needs one.
    :param min_volume: A partition counts only once it has this share of its usual bytes or rows.
    :param volume_calendar: The calendar whose holidays may be as quiet as its closed days. Left out, ``expected_on``.
    :param optional_hours: The hours of the day, in ``timezone``, that may be empty.
    :param allow_missing: How many missing partitions a window may have.
    :param track_changes: Record each partition's files, bytes and newest time, for the report's ``changed_since``.
    :param list_files: Give the report the URLs of the files that were checked, as ``files``. The limit is 10,000.
    :param conn_id: The store's Airflow connection. Left out, it is the default of the store's provider.
    :param store_options: The store's settings, such as ``{"region_name": "eu-west-1", "requester_pays": True}``.

    >>> _ = Path("us_20260309.csv").write_text("1,2")
    >>> orders = Feed(
    ...     "orders", f"file://{Path.cwd()}/{{region}}_%Y%m%d.csv", every="day", require={"region": ["us", "eu"]}
    ... )
    >>> print(orders.replace(settle=timedelta(0)).check(day="2026-03-09"))
    1 of 2 partitions present for 2026-03-09 in orders; missing region=eu: Mon 2026-03-09
    """

    def __init__(
        self,
        name: str | None,
        key_pattern: str | Table | Mapping[str, Any],
        *,
        every: Every | str = "hour",
        require: Mapping[str, Iterable[Value]] | None = None,
        expected_on: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int = 1,
        starts: date | str | None = None,
        ends: date | str | None = None,
        timezone: str | tzinfo | None = None,
        key_timezone: str | tzinfo | None = None,
        hour_label: Literal["start", "end"] = "start",
        dated_by: Literal["name", "modified"] = "name",
        arrival_delay: timedelta | str | None = None,
        buffer: timedelta | str | None = None,
        due: Due | Mapping[str, Any] | str | None = None,
        marker_pattern: str | None = None,
        manifest: Manifest | Mapping[str, Any] | str | None = None,
        settle: timedelta | str | None = None,
        min_files: int | None = None,
        min_bytes: int | None = None,
        min_rows: int | None = None,
        min_volume: float | None = None,
        volume_calendar: str | Calendar | None = None,
        optional_hours: Iterable[int] | None = None,
        allow_missing: int = 0,
        track_changes: bool = False,
        list_files: bool = False,
        conn_id: str | None = None,
        store_options: Mapping[str, Any] | None = None,
    ) -> None:
        given = {argument: value for argument, value in locals().items() if argument != "self"}
        if isinstance(key_pattern, Mapping):
            key_pattern = _as_record(key_pattern, Table, "key_pattern", "Table('shop.orders', 'created_at')")
        text = key_pattern.name if isinstance(key_pattern, Table) else key_pattern
        refuse_secrets(name=name, key_pattern=text, marker_pattern=marker_pattern, conn_id=conn_id)

        self.name = None if name is None else _as_name(name)
        self.key_pattern = key_pattern
        self.every = as_every(every)
        self.require = {} if require is None else _as_dimensions(require)
        days = _delivery_days(expected_on, rules, base_day)
        self.expected_on = None if days is None else days.calendar
        self.rules = None if days is None else days.rules
        self.base_day = base_day
        self.starts = None if starts is None else as_date(starts, "starts")
        self.ends = None if ends is None else as_date(ends, "ends")

        timezone_is_default = timezone is None or isinstance(timezone, DefaultTimezone)
        self.timezone = (own_zone(self.expected_on) or "UTC") if timezone is None else zone_name(timezone)
        self.hour_label = as_choice(hour_label, ("start", "end"), "hour_label")
        self.dated_by = as_choice(dated_by, ("name", "modified"), "dated_by")
        self.key_timezone = self._key_timezone(key_timezone, timezone_is_default)

        self.due = _as_due(due, arrival_delay, buffer)
        self.arrival_delay = ZERO if arrival_delay is None else as_duration(arrival_delay, "arrival_delay")
        self.buffer = (ZERO if due else HOUR) if buffer is None else as_duration(buffer, "buffer")

        self.settle = None if settle is None else as_duration(settle, "settle")
        self.min_files = None if min_files is None else as_count(min_files, "min_files")
        self.min_bytes = None if min_bytes is None else as_count(min_bytes, "min_bytes")
        self.min_rows = None if min_rows is None else as_count(min_rows, "min_rows")
        self.min_volume = None if min_volume is None else _as_share(min_volume, "min_volume")
        self.volume_calendar = None if volume_calendar is None else as_calendar(volume_calendar)
        if self.min_volume and volume_calendar is None:
            self.volume_calendar = self.expected_on
        self.optional_hours = frozenset() if optional_hours is None else _as_hours(optional_hours)
        self.allow_missing = as_count(allow_missing, "allow_missing")
        self.track_changes = as_flag(track_changes, "track_changes")
        self.list_files = as_flag(list_files, "list_files")

        self.marker_pattern = None if marker_pattern == "" else marker_pattern
        self.manifest = (
            None if manifest is None else _as_record(manifest, Manifest, "manifest", "Manifest('files.txt')")
        )
        self.conn_id = _as_conn_id(conn_id)
        self.store_options = _as_store_options(store_options)

        self._check_options_together()
        if self.dated_by == "modified":
            check_time_of_writing(self.every, self.due, None if arrival_delay is None else self.arrival_delay)
        states_due_time = any(it is not None for it in (due, arrival_delay, buffer))
        source = self._source()
        if source.is_overwritten and self.min_volume:
            raise ValueError("min_volume needs earlier deliveries, but this feed's are overwritten. Give min_bytes.")
        self._spec = FeedSpec(self, source, self._identity(source), days, timezone_is_default, states_due_time)
        # What was given may be an iterator that is used up by now, or a list that its owner goes on to change.
        kept = ("key_pattern", "require", "rules", "optional_hours", "due", "manifest", "store_options")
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
        :param now: The time that tells pending from missing. Left out, the clock's. The store is read as it is today,
            and a file that is newer than ``now`` has settled if it has by the real clock.
        :param client: A boto3 client for S3, or an fsspec file system. Left out, it is made from the feed's
            ``conn_id``. Without that, Airflow is not needed: the store's library finds the machine's own credentials.

        >>> Feed("statement", f"file://{Path.cwd()}/%Y-%m.csv", every="month").check(day="2026-03-31").complete
        False
        """
        window = given_window(day, start, end, self.timezone)
        if window is None:
            raise ValueError("there is no window to check. Give day=, or start= and end=.")
        now = datetime.now(UTC) if now is None else as_instant(now, "now")
        with as_check_error(self._spec.source.text, window):
            return check_window(store_of(self, client), self, window, now)

    def replace(self, **changes: Any) -> Feed:
        """A feed like this one, with some arguments changed.

        :param changes: Any of ``Feed``'s arguments.

        >>> Feed("logs", "s3://logs/%Y/%m/%d/%H/").replace(allow_missing=2).allow_missing
        2
        """
        return Feed(**self._arguments | changes)

    def __eq__(self, other: object) -> bool:
        return self._everything == other._everything if isinstance(other, Feed) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._spec.identity)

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
    def _everything(self) -> list[object]:
        return [self._spec.identity, *(getattr(self, name) for name, each in OPTIONS.items() if not each.identifies)]

    def _source(self) -> Source:
        if isinstance(self.key_pattern, Table):
            return Rows(self, self.key_pattern)
        if self.manifest:
            return ManifestFiles(self, self.key_pattern, self.manifest)
        return Files(self, self.key_pattern, self.marker_pattern)

    def _identity(self, source: Source) -> str:
        values = {name: _as_json(getattr(self, name)) for name, option in OPTIONS.items() if option.identifies}
        values |= {
            "key_pattern": values["key_pattern"] if isinstance(self.key_pattern, Table) else source.text,
            "marker_pattern": source.marker_text,
            "manifest": self.manifest and [self.manifest.files],
            "dated_by": None if self.dated_by == "name" else self.dated_by,
            "require": {name: sorted(map(str, each)) for name, each in self.require.items()},
        }
        # Without the options that are left out, so that a release which adds one changes no identity.
        given = {name: value for name, value in values.items() if value is not None}
        return sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:20]

    def _key_timezone(self, given: str | tzinfo | None, timezone_is_default: bool) -> str:
        table = self.key_pattern if isinstance(self.key_pattern, Table) else None
        names_dates = has_only_dates(table) if table else self.every in WHOLE_DAYS
        if given is None:
            names_no_time = self.dated_by == "modified" and "%" not in str(self.key_pattern)
            if names_dates or (names_no_time and not is_template(self.key_pattern)):
                return self.timezone
            if self.timezone in ("UTC", "Etc/UTC"):
                return "UTC"
            origin = ", from expected_on" if timezone_is_default else ""
            unknown = (
                f"the zone of any time in {table.time_column} that has none" if table else "how the keys are named"
            )
            raise ValueError(
                f"timezone is {self.timezone!r}{origin}, which says what a day is, but not {unknown}. "
                f"Add key_timezone='UTC' or key_timezone={self.timezone!r}."
            )
        if names_dates and zone_name(given) != self.timezone:
            raise ValueError(
                f"key_timezone is {zone_name(given)!r}, but with every={self.every!r} keys are named in the feed's "
                f"timezone, {self.timezone!r}. Leave key_timezone out, and give timezone= the zone of the keys' dates."
            )
        return zone_name(given)

    def _check_options_together(self) -> None:
        if isinstance(self.key_pattern, Table):
            for name in _ONLY_FOR_FILES:
                if getattr(self, name) != signature(Feed).parameters[name].default:
                    raise ValueError(f"{name} is for files, and has no effect on a Table. Leave it out.")
        elif self.min_rows is not None:
            raise ValueError("min_rows is for a Table, as files are not opened. Give min_bytes instead.")
        if self.min_rows == 0:
            raise ValueError("min_rows is 0, so nothing could be missing. Give optional_hours or allow_missing.")
        if self.manifest and self.marker_pattern:
            raise ValueError("a manifest is the feed's marker, so marker_pattern has no effect. Give one of the two.")
        if self.min_files == 0:
            raise ValueError("min_files is 0, which asks for nothing. To let a marker alone count, give min_bytes=0.")
        if self.starts and self.ends and self.ends < self.starts:
            raise ValueError(f"ends is {self.ends}, before starts, {self.starts}. Give the first and the last day.")
        if self.min_volume and self.every == "month":
            raise ValueError(
                "min_volume compares a partition with the same weekday of earlier weeks, which a month does not have. "
                f"Give {'min_rows' if isinstance(self.key_pattern, Table) else 'min_bytes'} instead."
            )
        if self.volume_calendar and not self.min_volume:
            raise ValueError("volume_calendar has no effect without min_volume. Add min_volume=, or leave it out.")
        is_within_an_hour = self.every == "hour" or (isinstance(self.every, timedelta) and not HOUR % self.every)
        if self.optional_hours and not is_within_an_hour:
            raise ValueError(
                f"optional_hours is for periods within an hour, but every is {self.every!r}. "
                "Give allow_missing, or name the days that have data with expected_on."
            )


class Option(NamedTuple):
    """One of ``Feed``'s arguments. The feed's identity, its stored form and the command line's flag follow from it."""

    topic: Literal["expected", "due", "counts", "store"]
    stored_as: Any
    """The type of its attribute. None if a deferred wait has it in its report or in its access to the store."""
    identifies: bool
    """Whether feeds that differ in it are two feeds. Those that differ only in their days or their patience are one."""
    flag: str | None = None
    """What its flag takes, such as ``DURATION``. None if it has no flag, or one that needs code of its own."""
    help: str = ""


OPTIONS = {
    "name": Option("expected", None, False),
    "key_pattern": Option("expected", str | Table, True),
    "every": Option("expected", None, True, "PERIOD", "hour (default), day, week, month, or such as 15m"),
    "require": Option("expected", None, True),
    "expected_on": Option("expected", None, False, "ID", "the calendar on whose days the source delivers"),
    "rules": Option("expected", None, False),
    "base_day": Option("expected", None, False),
    "starts": Option("expected", None, False, "DATE", "the first day that has data"),
    "ends": Option("expected", None, False, "DATE", "the last day that has data"),
    "timezone": Option(
        "expected", str, True, "ZONE", "what a day is (default: UTC; for days or longer, --expected-on's)"
    ),
    "key_timezone": Option("expected", str, True, "ZONE", "the zone in which keys are named"),
    "hour_label": Option("expected", str, True, "{start,end}", "which end of its period a key is named after"),
    "dated_by": Option("expected", str, True, "{name,modified}", "what says which period a file belongs to"),
    "optional_hours": Option("expected", list[int], True, "HOURS", "hours that may be empty, such as 0-5,23"),
    "allow_missing": Option("expected", int, True, "N", "how many gaps are tolerated"),
    "arrival_delay": Option("due", timedelta, False, "DURATION", "the usual lag, such as 1h48m (default: 0)"),
    "buffer": Option("due", timedelta, False, "DURATION", "how much longer it may take (default: 1h)"),
    "due": Option("due", Due, False),
    "marker_pattern": Option("counts", str, True, "PATTERN", "once this marker exists"),
    "manifest": Option("counts", dict, True, "PATTERN", "once each file that this manifest lists is there"),
    "settle": Option("counts", timedelta, True, "DURATION", "once nothing has changed for so long (a folder: 10m)"),
    "min_files": Option("counts", int, True, "N", "once it has so many data files"),
    "min_bytes": Option("counts", int, True, "N", "once its files add up to this size (default: 1)"),
    "min_rows": Option("counts", int, True),
    "min_volume": Option("counts", float, True, "SHARE", "once it has this share of its usual bytes, such as 0.25"),
    "volume_calendar": Option("counts", Calendar, False, "ID", "whose holidays may be quiet (default: --expected-on)"),
    "track_changes": Option("counts", bool, False),
    "list_files": Option("counts", bool, False),
    "conn_id": Option("store", str, True, "ID", "an Airflow connection, in place of the machine's own credentials"),
    "store_options": Option("store", None, True),
}


def store_of(feed: Feed, client: Any = None) -> Store:
    """A feed's store outside a gate: through ``client``, its ``conn_id``, or else the machine's own credentials."""
    source = spec_of(feed).source
    if client is not None or feed.conn_id is None:
        if not isinstance(source, Files):
            raise ValueError(f"client is given, but the table {source.text} is read through conn_id. Leave it out.")
        return open_store(source.pattern.root, client, feed.store_options)
    require_rendered("conn_id", feed.conn_id)
    if find_spec("airflow") is None:
        raise ValueError(
            f"conn_id is {feed.conn_id!r}, an Airflow connection, but Airflow is not installed. Give client=, "
            "or use the machine's own credentials with feed.replace(conn_id=None)."
        )
    # The core's only use of Airflow, which nothing but a connection needs.
    from airflow_business_calendar.hooks.store import StoreAccess, StoreHook

    return StoreHook(StoreAccess(source.scheme, feed.conn_id, feed.store_options))


def feed_to_json(feed: Feed) -> Json:
    """The options that a deferred wait needs in order to poll again."""
    stored = {name: getattr(feed, name) for name, option in OPTIONS.items() if option.stored_as}
    if feed.dated_by == "modified":  # The days around a period decide which files are its own.
        stored["expected_on"] = spec_of(feed).delivery_days
    return {name: _as_json(value) for name, value in stored.items() if value is not None}


def feed_from_json(stored: Mapping[str, Any], report: CompletenessReport) -> Feed:
    """The feed of a wait. Which days are expected is left out, as its ``report`` lists their partitions."""
    if unknown := sorted(stored.keys() - OPTIONS.keys()):
        raise ValueError(f"this wait's feed has {unknown[0]}, which a later release added. Install that one here too.")
    options: Json = {
        name: calendar_from_payload(value) if shape is Calendar else as_rendered(from_json(value, shape))
        for name, value in stored.items()
        if (shape := OPTIONS[name].stored_as)
    }
    if "expected_on" in stored:
        days = SelectedDays.from_payload(stored["expected_on"])
        options |= {"expected_on": days.calendar, "rules": days.rules, "base_day": days.base_day}
    if manifest := options.get("manifest"):
        manifest["pattern"] = as_rendered(manifest["pattern"])
    return Feed(report.feed, every=report.every, require=report.require, **options)


def _as_json(value: object) -> Any:
    if isinstance(value, Calendar | SelectedDays):
        return value.to_payload()
    return to_json(sorted(value) if isinstance(value, frozenset) else value)


def _delivery_days(expected_on: str | Calendar | None, rules: Any, base_day: int) -> SelectedDays | None:
    if expected_on is None:
        if rules is not None or base_day != 1:
            raise ValueError("rules and base_day select days of a calendar. Name it with expected_on=, such as 'US'.")
        return None
    days = select_days(as_calendar(expected_on), rules, base_day)
    days.validate()
    return days


def _as_due(due: object, arrival_delay: object, buffer: object) -> Due | None:
    if due is None:
        return None
    if arrival_delay or buffer:
        raise ValueError(f"due is {due!r}, which replaces arrival_delay and buffer. Give either, not both.")
    return _as_record(due, Due, "due", "Due('07:00', business_days=1)")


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


def _as_name(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > _LONGEST_TEXT or not value.isprintable():
        raise ValueError(f"name is {value!r}. Give one line of up to {_LONGEST_TEXT} characters, such as 'web_logs'.")
    if "://" in value:
        raise ValueError(f"name is {value!r}, which looks like a pattern. Give the name first: Feed('logs', pattern).")
    return value.strip()


def _as_record(value: object, kind: type[T], argument: str, example: str) -> T:
    """A ``kind``, or its arguments as YAML can hold them: a dict of them, or the first alone as text."""
    if isinstance(value, kind):
        return value
    make: Any = kind
    with suppress(TypeError):
        if isinstance(value, str | Mapping):
            return cast("T", make(value) if isinstance(value, str) else make(**value))
    raise ValueError(
        f"{argument} is {value!r}. Give a {kind.__name__}, such as {example}, or a dict of its arguments: "
        f"{', '.join(signature(kind).parameters)}."
    )


def _as_share(value: object, argument: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{argument} is {value!r}. Give a share between 0 and 1, such as 0.25 for a quarter.")
    return float(value)


def _as_hours(value: Iterable[int]) -> frozenset[int]:
    if isinstance(value, Iterable):
        hours = list(islice(value, _MOST_LISTED_HOURS + 1))
        if len(hours) <= _MOST_LISTED_HOURS and all(type(hour) is int and 0 <= hour <= 23 for hour in hours):
            return frozenset(hours)
    raise ValueError(f"optional_hours is {value!r}. Give a list of hours from 0 to 23, such as [2, 3] or range(6).")


def _as_dimensions(require: object) -> dict[str, tuple[Value, ...]]:
    if not isinstance(require, Mapping):
        raise ValueError(f"require is {require!r}. Give each name its values, such as {{'region': ['us', 'eu']}}.")
    dimensions = {name: _as_values(name, values) for name, values in require.items()}
    if prod(map(len, dimensions.values())) > _MOST_COMBINATIONS:
        raise ValueError(f"require has more than the limit of {_MOST_COMBINATIONS:,} combinations. Split the feed.")
    return dimensions


def _as_values(name: object, given: object) -> tuple[Value, ...]:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"require has the name {name!r}. Give a word without braces, such as 'region'.")
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise ValueError(f"require[{name!r}] is {given!r}. Give a list of values, such as ['us', 'eu'] or range(16).")
    values = [_as_value(name, value) for value in islice(given, _MOST_COMBINATIONS + 1)]
    if not values:
        raise ValueError(f"require[{name!r}] is empty, so nothing would ever be checked. Give at least one value.")
    text, times = Counter(map(str, values)).most_common(1)[0]
    if times > 1:
        raise ValueError(f"require[{name!r}] has {text!r} {times} times. Give each value once.")
    # A set's order differs between processes.
    return tuple(sorted(values, key=lambda value: (len(str(value)), str(value))) if isinstance(given, Set) else values)


def _as_value(name: str, value: object) -> Value:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if is_template(value):
        raise ValueError(f"require[{name!r}] has {value!r}, but its values are not templated. Give the value itself.")
    if isinstance(value, str) and 0 < len(value) <= _LONGEST_TEXT:
        return str.__str__(value)  # an enum's member, as its plain text
    raise ValueError(
        f"require[{name!r}] has {value!r}. Give whole numbers, or text of 1 to {_LONGEST_TEXT} characters. "
        "In YAML, put text such as 'NO' in quotes."
    )
