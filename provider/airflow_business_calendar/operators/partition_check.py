"""Checks a window of a feed once. The gate, which waits, has the same arguments and the same base class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from inspect import signature
from typing import Any, ClassVar, Literal

from airflow.sdk import BaseOperator, Context, XComArg
from airflow.sdk.definitions.param import ParamsDict

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import Window, as_instant
from airflow_business_calendar.feeds import CompletenessReport, Feed, PartitionCheckError, spec_of
from airflow_business_calendar.feeds.feed import DEFAULT_TIMEZONE, OPTIONS
from airflow_business_calendar.feeds.gate_window import given_window, is_given, is_whole_days
from airflow_business_calendar.feeds.keyword_form import hourly_feed, s3_url
from airflow_business_calendar.feeds.ledger import FeedRef
from airflow_business_calendar.feeds.pattern import ANY_FOLDER
from airflow_business_calendar.feeds.poll import poll, refuse_too_many_files, unchecked_report
from airflow_business_calendar.feeds.report import outcome_from_json
from airflow_business_calendar.hooks.store import DEFAULT_CONN_IDS, StoreAccess, StoreHook
from airflow_business_calendar.safe_text import safe_rendering
from airflow_business_calendar.stored.report import XCOM_KEY
from airflow_business_calendar.timetables.run_facts import (
    RecordedEnd,
    own_window,
    record_next_run,
    schedule_zone,
    window_in_context,
)
from airflow_business_calendar.validation import as_rendered, is_template
from airflow_business_calendar.wording import describe_window

_S3_OPTIONS = ("region_name", "verify", "botocore_config", "requester_pays")
_NAMES_IN_FEED = {"bucket_name": "key_pattern", "aws_conn_id": "conn_id"} | dict.fromkeys(_S3_OPTIONS, "store_options")


class BasePartitionOperator(BaseOperator):
    """A feed, and a window of it.

    Give ``feed=``, or describe an hourly source in S3 by keywords. :class:`Feed` describes ``marker_pattern``
    (templated), ``timezone``, ``key_timezone``, ``hour_label``, ``arrival_delay``, ``buffer``, ``settle``,
    ``min_files``, ``min_bytes``, ``optional_hours``, ``allow_missing``, ``expected_on``, ``rules`` and ``base_day``.
    Here, ``timezone`` is UTC unless it is given.

    :param feed: The source. Its patterns and its ``conn_id`` are templated.
    :param day: The day to check (templated). With no day, start or end, it follows from the run.
    :param start: The window's first instant (templated).
    :param end: The instant at which the window ends (templated).
    :param key_pattern: In place of a feed: an hour's keys, such as ``"s3://exports/events/%Y/%m/%d/%H/"`` (templated).
    :param bucket_name: The bucket, if that pattern is relative (templated).
    :param aws_conn_id: An AWS connection, or None for the machine's own credentials (templated).
    :param region_name: As for the Amazon provider's operators.
    :param verify: As for the Amazon provider's operators.
    :param botocore_config: As for the Amazon provider's operators.
    :param requester_pays: Accept the charges of a requester-pays bucket.
    """

    template_fields: Sequence[str] = (
        "key_pattern",
        "bucket_name",
        "marker_pattern",
        "day",
        "start",
        "end",
        "aws_conn_id",
        "conn_id",
    )

    holds_back: ClassVar[bool] = False
    """Whether the task is a gate: the tasks after it start only once its window is complete."""

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        key_pattern: str | None = None,
        bucket_name: str | None = None,
        marker_pattern: str | None = None,
        day: date | str | None = None,
        start: datetime | str | None = None,
        end: datetime | str | None = None,
        timezone: str | tzinfo = DEFAULT_TIMEZONE,
        key_timezone: str | tzinfo | None = None,
        hour_label: Literal["start", "end"] = "start",
        arrival_delay: timedelta | None = None,
        buffer: timedelta | None = None,
        settle: timedelta | None = None,
        min_files: int | None = None,
        min_bytes: int | None = None,
        optional_hours: Iterable[int] | None = None,
        allow_missing: int = 0,
        expected_on: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int = 1,
        aws_conn_id: str | None = "aws_default",
        region_name: str | None = None,
        verify: bool | str | None = None,
        botocore_config: dict[str, Any] | None = None,
        requester_pays: bool = False,
        **kwargs: Any,
    ) -> None:
        keywords = {name: value for name, value in locals().items() if name in OPTIONS or name in _NAMES_IN_FEED}
        super().__init__(**kwargs)
        self.day, self.start, self.end = day, start, end
        self.region_name, self.verify = region_name, verify
        self.botocore_config, self.requester_pays = botocore_config, requester_pays
        self._has_keyword_form = feed is None
        # A feed is shared and immutable, so its templates are rendered in the task's own fields.
        self.key_pattern = feed.key_pattern if isinstance(feed, Feed) else key_pattern
        self.marker_pattern = _marker_of(feed) if isinstance(feed, Feed) else marker_pattern
        self.conn_id = feed.conn_id if isinstance(feed, Feed) else None
        self.bucket_name, self.aws_conn_id = bucket_name, aws_conn_id
        if feed is not None:
            _require_one_form(feed, keywords, kwargs.get("default_args") or {})
        elif key_pattern is None:
            raise ValueError("there is no source to check. Give feed=Feed(...), or key_pattern= for hours in S3.")
        else:
            options = {name: _as_text_if_xcom(keywords[name]) for name in keywords.keys() & {*OPTIONS, "bucket_name"}}
            feed = hourly_feed(**options, conn_id=_as_text_if_xcom(aws_conn_id), store_options=self._s3_options)
        _refuse_any_one_folder(feed)
        self._feed = feed
        if (delivery_days := spec_of(feed).delivery_days) is not None:
            self.calendars_in_use = delivery_days.calendars
        self._check_literal_window(feed.timezone)

    @property
    def feed(self) -> Feed:
        """The source, in whichever form it was given. Once the task's templates are rendered, so are the feed's."""
        return self._feed_from_fields(_as_text_if_xcom)

    @property
    def access(self) -> StoreAccess:
        """How this task reaches the feed's store. Its templates have to be rendered first."""
        feed = self._connected_feed()
        return StoreAccess(spec_of(feed).source.scheme, feed.conn_id, feed.store_options)

    def __setattr__(self, name: str, value: Any) -> None:
        # Airflow stores the rendered fields before the task starts, which is too early to refuse a secret in one.
        # It renders a mapped task's fields from outside, so only their assignment is sure to be seen.
        template = vars(self).get(name) if name in BasePartitionOperator.template_fields else None
        if isinstance(value, str) and _is_rendered_later(template):
            value = safe_rendering(template if isinstance(template, str) else "", value)
        super().__setattr__(name, value)

    def planned_window(self, context: Any) -> Window:
        """What this task checks in the context's run, worked out from outside it, while its templates are not rendered.

        :param context: The context of any task in that run.
        """
        params = {**ParamsDict(self.params).dump(), **context.get("params", {})}
        own: Any = {**context, "task": self, "params": params}
        given, feed = [self.day, self.start, self.end], self.feed
        day, start, end = self.render_template(given, own) if any(given) else given
        return given_window(day, start, end, feed.timezone) or window_in_context(own, feed.timezone, feed)

    def check(self, context: Context, window: Window | None = None) -> CompletenessReport:
        """Check once, from within a run. Raises ``PartitionCheckError`` if that is not possible.

        :param context: The task's context.
        :param window: What to check. Left out, it is the window of the task's arguments, or else of its run.

        >>> logs = Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz")
        >>> PartitionCheckOperator(task_id="check", feed=logs, day="2026-03-01").check({}).count("missing")
        24
        """
        now = datetime.now(UTC)
        try:
            feed, report = self._expected_report(context, now, window)
            return poll(StoreHook(self.access), feed, report, now)
        except PartitionCheckError as error:
            self._name_the_feed_in(error)
            raise

    def feed_ref(self) -> FeedRef:
        """The feed as the ledger knows it. Its templates have to be rendered first.

        :meta private:
        """
        with _bad_input_as_check_error(str(self.key_pattern), None):
            feed = self._connected_feed()
            every = feed.every if isinstance(feed.every, str) else "interval"
            return FeedRef(id=spec_of(feed).identity, name=feed.name, source=spec_of(feed).source.text, every=every)

    @property
    def _s3_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _S3_OPTIONS if getattr(self, name) is not _DEFAULTS[name]}

    def _feed_from_fields(self, read: Callable[[Any], Any]) -> Feed:
        fields = {name: read(getattr(self, name)) for name in ("key_pattern", "marker_pattern", "conn_id")}
        if self._has_keyword_form:
            fields["key_pattern"] = s3_url(fields["key_pattern"], read(self.bucket_name))
            fields["conn_id"], fields["store_options"] = read(self.aws_conn_id), self._s3_options
        if manifest := self._feed.manifest:
            pattern = fields.pop("marker_pattern")
            fields["manifest"] = manifest if pattern is manifest.pattern else replace(manifest, pattern=pattern)
        is_unchanged = all(value is getattr(self._feed, name) for name, value in fields.items())
        return self._feed if is_unchanged else self._feed.replace(**fields)

    def _connected_feed(self) -> Feed:
        """The feed of a run, with the connection that is used, so that its identity is the same in either form."""
        feed = self._feed_from_fields(as_rendered)
        if (scheme := spec_of(feed).source.scheme) != "s3":
            return feed.replace(conn_id=feed.conn_id or DEFAULT_CONN_IDS.get(scheme))
        # As for the Amazon provider's operators, default_args can hold these.
        return feed.replace(
            conn_id=feed.conn_id or self.aws_conn_id, store_options=self._s3_options | feed.store_options
        )

    def _expected_report(
        self, context: Context, now: datetime, window: Window | None = None
    ) -> tuple[Feed, CompletenessReport]:
        """What this run is to look for, with every expected partition still pending."""
        with _bad_input_as_check_error(str(self.key_pattern), None):
            feed = self._connected_feed()
        with _bad_input_as_check_error(spec_of(feed).source.text, None):
            window = window or given_window(self.day, self.start, self.end, feed.timezone)
            window = window or _own_window(context, feed)
        with _bad_input_as_check_error(spec_of(feed).source.text, window):
            return feed, replace(unchecked_report(feed, window, now), feed_id=spec_of(feed).identity)

    def _name_the_feed_in(self, error: PartitionCheckError) -> None:
        error.feed, error.checked_at = self._feed.name, datetime.now(UTC)
        with suppress(ValueError):  # The error may be that the feed cannot be rendered.
            feed = self._connected_feed()
            error.feed_id, error.conn_id = spec_of(feed).identity, feed.conn_id

    def _check_literal_window(self, timezone: str) -> None:
        day, start, end = (None if _is_rendered_later(value) else value for value in (self.day, self.start, self.end))
        if _is_rendered_later(self.start) or _is_rendered_later(self.end):
            if self.start is None or self.end is None:
                raise ValueError(f"start is {self.start!r} and end is {self.end!r}. Give both, or day= alone.")
            for name, value in (("start", start), ("end", end)):
                if is_given(value):
                    as_instant(value, name)
            start = end = None
        given_window(day, start, end, timezone)


_DEFAULTS = {name: each.default for name, each in signature(BasePartitionOperator.__init__).parameters.items()}


def _option_of_the_feed(name: str) -> property:
    """Airflow's cluster policies read and set a task's arguments as its attributes."""

    def change(task: BasePartitionOperator, value: object) -> None:
        task._feed = task._feed.replace(**{name: value})

    return property(lambda task: getattr(task._feed, name), change)


for _name in (_DEFAULTS.keys() & OPTIONS.keys()).difference(BasePartitionOperator.template_fields):
    setattr(BasePartitionOperator, _name, _option_of_the_feed(_name))


def _own_window(context: Any, feed: Feed) -> Window:
    def end_of(report: Any) -> datetime | None:
        with suppress(ValueError, TypeError):  # A report that cannot be read is like none.
            return window.end if (window := outcome_from_json(report).window) else None
        return None

    _refuse_ambiguous_days(context, feed)
    with suppress(Exception):  # A gate has to check and alert even while XCom is down.
        record_next_run(context)
    return own_window(context, feed.timezone, feed, RecordedEnd(XCOM_KEY, end_of))


def _refuse_ambiguous_days(context: Any, feed: Feed) -> None:
    """If the feed names no zone, and the schedule's would mean other days, neither is guessed."""
    is_utc_by_default = feed.timezone == "UTC" and spec_of(feed).timezone_is_default
    if is_utc_by_default and (zone := schedule_zone(context["dag"])) != "UTC":
        window = window_in_context(context, feed.timezone, feed)
        local = window_in_context(context, zone, feed.replace(timezone=zone, key_timezone=zone))
        # An interval of local days overlaps UTC's by some hours, which would need another whole week or month.
        is_comparable = is_whole_days(window) or feed.every in ("week", "month")
        if is_comparable and is_whole_days(local) and window.days != local.days:
            raise ValueError(
                f"the feed has no timezone. This run checks {describe_window(local)} by the schedule's days, and "
                f"{describe_window(window)} by UTC's. Give it timezone={zone!r} or timezone='UTC'."
            )


def _marker_of(feed: Feed) -> str | None:
    return feed.manifest.pattern if feed.manifest else feed.marker_pattern


def _refuse_any_one_folder(feed: Feed) -> None:
    """Under ``region=*``, one region's data would pass for that of all, if nothing else guards the folders."""
    is_guarded = _marker_of(feed) or feed.min_files
    if isinstance(feed.key_pattern, str) and not is_guarded and (folder := ANY_FOLDER.search(feed.key_pattern)):
        raise ValueError(
            f"the pattern has {folder[0]!r}, so one such folder would be enough, though all the others may be missing. "
            "Write a name such as {region} for the wildcard, and list its values: "
            "feed=Feed(..., require={'region': ['us', 'eu']}). Or give marker_pattern= beside the pattern, "
            "or min_files=1 if any one folder is enough."
        )


def _require_one_form(feed: object, keywords: Mapping[str, Any], default_args: Mapping[str, Any]) -> None:
    if not isinstance(feed, Feed):
        raise ValueError(f"feed is {feed!r}. Give a Feed, such as Feed('logs', 's3://logs/%Y/%m/%d/%H/').")
    for name, value in keywords.items():
        # The DAG's default_args are meant for its other gates.
        is_inherited = name in default_args and default_args[name] == value
        if value is not _DEFAULTS[name] and not is_inherited:
            raise ValueError(
                f"{name} is given, but feed= is given too. Describe the source in one place: "
                f"give the Feed its {_NAMES_IN_FEED.get(name, name)}=."
            )


def _is_rendered_later(value: object) -> bool:
    return isinstance(value, XComArg) or is_template(value)


def _as_text_if_xcom(value: Any) -> Any:
    return "{{ the output of another task }}" if isinstance(value, XComArg) else value


@contextmanager
def _bad_input_as_check_error(source: str, window: Window | None) -> Iterator[None]:
    """A template or a run's conf can be wrong in ways that parsing the DAG could not see."""
    try:
        yield
    except ValueError as error:
        raise PartitionCheckError(source, window, f"{type(error).__name__}: {error}") from error


class PartitionCheckOperator(BasePartitionOperator):
    """Returns the completeness report of a day or a long range, as plain JSON. A gap does not fail it.

    It raises ``PartitionCheckError`` if it cannot check. :class:`BasePartitionOperator` describes its arguments:

    - the source, as ``feed``;
    - or an hourly source in S3, as ``key_pattern``, ``bucket_name``, ``marker_pattern``, ``timezone``,
      ``key_timezone``, ``hour_label``, ``arrival_delay``, ``buffer``, ``settle``, ``min_files``, ``min_bytes``,
      ``optional_hours``, ``allow_missing``, ``expected_on``, ``rules`` and ``base_day``, reached with ``aws_conn_id``,
      ``region_name``, ``verify``, ``botocore_config`` and ``requester_pays``;
    - the window, as ``day``, or ``start`` and ``end``. Left out, it follows from the run, as a gate's does.

    >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/")
    >>> audit = PartitionCheckOperator(task_id="audit", feed=logs, start="2026-03-01T00:00Z", end="2026-04-01T00:00Z")
    """

    def execute(self, context: Context) -> dict[str, Any]:
        report = self.check(context)
        refuse_too_many_files(report)
        self.log.info("%s", report)
        return report.to_json()
