"""The arguments that ``PartitionCompletenessSensor`` and ``PartitionCheckOperator`` share."""

from __future__ import annotations

import json
from datetime import date, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from airflow.providers.common.compat.sdk import BaseOperator, XComArg

from airflow_business_calendar.clock import HOUR, as_instant
from airflow_business_calendar.hooks.s3 import DEFAULT_CONN_ID, S3Access
from airflow_business_calendar.macros import data_window
from airflow_business_calendar.partitions import PartitionSpec
from airflow_business_calendar.partitions.check import refresh, unchecked_report
from airflow_business_calendar.partitions.hours import given_window, is_given
from airflow_business_calendar.partitions.listing import as_check_error
from airflow_business_calendar.partitions.spec import ZERO

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from datetime import tzinfo

    from airflow.sdk import Context

    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.partitions import CompletenessReport, Lister

_OPTIONS = (
    "timezone",
    "key_timezone",
    "hour_label",
    "arrival_delay",
    "buffer",
    "settle",
    "min_bytes",
    "optional_hours",
    "allow_missing",
    "expected_on",
    "rules",
    "base_day",
)


class BasePartitionOperator(BaseOperator):
    """An hourly source in S3, and a window of it.

    :param key_pattern: An hour's keys, such as ``"s3://exports/events/%Y/%m/%d/%H/"`` (templated).
    :param bucket_name: The bucket, if the pattern is relative (templated).
    :param marker_pattern: An hour counts only once this key exists (templated).
    :param day: The day to check (templated). With no day, start or end, it is the run's ``data_window``.
    :param start: The window's first instant (templated).
    :param end: The instant at which the window ends (templated).
    :param timezone: The zone that says what a day is.
    :param key_timezone: The zone in which keys are named. Needed unless ``timezone`` is UTC.
    :param hour_label: Whether keys are named after their hour's start or its end.
    :param arrival_delay: How long after its end an hour has usually arrived.
    :param buffer: How much longer it may take before it is missing.
    :param settle: An hour counts only once its newest file is this old.
    :param min_bytes: An hour counts only once its files add up to this size.
    :param optional_hours: The hours of the day, in ``timezone``, that may be empty.
    :param allow_missing: How many missing hours are tolerated.
    :param expected_on: The calendar of the days on which the source delivers. Left out, it delivers every day.
    :param rules: Rules that select days of ``expected_on``.
    :param base_day: The day on which a business month opens, for ``rules``.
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
    )

    def __init__(
        self,
        *,
        key_pattern: str,
        bucket_name: str | None = None,
        marker_pattern: str | None = None,
        day: date | str | None = None,
        start: datetime | str | None = None,
        end: datetime | str | None = None,
        timezone: str | tzinfo = "UTC",
        key_timezone: str | tzinfo | None = None,
        hour_label: Literal["start", "end"] = "start",
        arrival_delay: timedelta = ZERO,
        buffer: timedelta = HOUR,
        settle: timedelta | None = None,
        min_bytes: int | None = None,
        optional_hours: Iterable[int] | None = None,
        allow_missing: int = 0,
        expected_on: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int = 1,
        aws_conn_id: str | None = DEFAULT_CONN_ID,
        region_name: str | None = None,
        verify: bool | str | None = None,
        botocore_config: dict[str, Any] | None = None,
        requester_pays: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.key_pattern = key_pattern
        self.bucket_name = bucket_name
        self.marker_pattern = marker_pattern
        self.day = day
        self.start = start
        self.end = end
        self.timezone = timezone
        self.key_timezone = key_timezone
        self.hour_label = hour_label
        self.arrival_delay = arrival_delay
        self.buffer = buffer
        self.settle = settle
        self.min_bytes = min_bytes
        self.optional_hours = optional_hours
        self.allow_missing = allow_missing
        self.expected_on = expected_on
        self.rules = rules
        self.base_day = base_day
        self.aws_conn_id = aws_conn_id
        self.region_name = region_name
        self.verify = verify
        self.botocore_config = botocore_config
        self.requester_pays = requester_pays

        spec = self._spec_before_rendering()
        self._check_literal_window(spec.timezone)
        _check_botocore_config(botocore_config)
        if not isinstance(requester_pays, bool):
            raise ValueError(f"requester_pays is {requester_pays!r}. Give True or False.")
        # Either may have been an iterator, which checking has used up.
        self.optional_hours = sorted(spec.optional_hours)
        self.rules = spec.delivery_days.rules if spec.delivery_days is not None else None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of ``PartitionSpec.of`` that are never templates."""
        return {name: getattr(self, name) for name in _OPTIONS}

    @property
    def _access(self) -> S3Access:
        return S3Access(
            aws_conn_id=self.aws_conn_id,
            region_name=self.region_name,
            verify=self.verify,
            botocore_config=self.botocore_config,
            requester_pays=self.requester_pays,
        )

    def _connector(self) -> Callable[[], Lister]:
        """Connects on its first call that succeeds, and keeps that connection."""
        return cache(lambda: self._access.lister(self._access.fetch_connection()))

    def _question(self, context: Context, now: datetime) -> tuple[PartitionSpec, CompletenessReport]:
        """What this run is to look for, with every expected hour still pending."""
        with as_check_error(str(self.key_pattern), None):
            spec = PartitionSpec.of(
                self.key_pattern, bucket_name=self.bucket_name, marker_pattern=self.marker_pattern, **self.options
            )
        with as_check_error(spec.source, None):
            window = given_window(self.day, self.start, self.end, spec.timezone) or data_window(context, spec.timezone)
        with as_check_error(spec.source, window):
            return spec, unchecked_report(spec, window, now)

    def _check_once(self, context: Context, now: datetime) -> CompletenessReport:
        spec, report = self._question(context, now)
        with as_check_error(report.source, report.window):
            return refresh(self._connector()(), spec, report, now)

    def _spec_before_rendering(self) -> PartitionSpec:
        """Check all that is known at parse time. Where a template stands, a valid value stands in."""
        key_pattern, bucket_name = self.key_pattern, self.bucket_name
        if _is_template(key_pattern):
            key_pattern, bucket_name = "%s", "bucket"
        elif _is_template(bucket_name):
            bucket_name = None if "://" in str(key_pattern) else "bucket"
        marker_pattern = None if _is_template(self.marker_pattern) else self.marker_pattern
        return PartitionSpec.of(key_pattern, bucket_name=bucket_name, marker_pattern=marker_pattern, **self.options)

    def _check_literal_window(self, timezone: str) -> None:
        day, start, end = (None if _is_template(value) else value for value in (self.day, self.start, self.end))
        if _is_template(self.start) or _is_template(self.end):
            if self.start is None or self.end is None:
                raise ValueError(f"start is {self.start!r} and end is {self.end!r}. Give both, or day= alone.")
            for name, value in (("start", start), ("end", end)):
                if is_given(value):
                    as_instant(value, name)
            start = end = None
        given_window(day, start, end, timezone)


def _is_template(value: object) -> bool:
    return isinstance(value, XComArg) or (isinstance(value, str) and ("{{" in value or "{%" in value))


def _check_botocore_config(botocore_config: Any) -> None:
    if not botocore_config:
        return
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    try:
        json.dumps(dict(botocore_config))
    except (TypeError, ValueError):
        raise ValueError(
            f"botocore_config is a {type(botocore_config).__name__} that a trigger cannot store. "
            "Give a dict of plain values, such as {'retries': {'max_attempts': 10}}."
        ) from None
    try:
        Config(**botocore_config)
    except (TypeError, BotoCoreError) as error:
        raise ValueError(f"botocore_config is not valid: {error}. Give the arguments of botocore's Config.") from None
