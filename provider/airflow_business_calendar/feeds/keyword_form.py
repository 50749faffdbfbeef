"""The keyword form: an hourly source in S3, described without a ``Feed``, which it becomes at the door."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

from airflow_business_calendar.feeds.feed import DEFAULT_TIMEZONE, Feed
from airflow_business_calendar.feeds.pattern import example_pattern
from airflow_business_calendar.feeds.report import CompletenessReport
from airflow_business_calendar.feeds.stores import Location
from airflow_business_calendar.safe_text import refuse_secrets
from airflow_business_calendar.validation import as_rendered, is_template

SHARED_OPTIONS = {
    *("key_pattern", "marker_pattern", "timezone", "key_timezone", "hour_label", "expected_on", "rules", "base_day"),
    *("arrival_delay", "buffer", "settle", "min_files", "min_bytes", "optional_hours", "allow_missing"),
}
"""The arguments of ``Feed`` that a gate takes under the same names."""


def check_partitions(
    s3_client: Any,
    key_pattern: str,
    *,
    day: date | str | None = None,
    start: datetime | str | None = None,
    end: datetime | str | None = None,
    now: datetime | None = None,
    requester_pays: bool = False,
    **options: Any,
) -> CompletenessReport:
    """Check once which hours of a day or a range are in S3. It is ``Feed.check`` for an hourly feed with no name.

    :param s3_client: A boto3 client.
    :param key_pattern: An hour's keys, as an ``s3://`` URL or relative to ``bucket_name``.
    :param day: One day in ``timezone``.
    :param start: The window's first instant, in place of ``day``.
    :param end: The instant at which the window ends.
    :param now: The time that tells pending from missing. Left out, the clock's.
    :param requester_pays: Accept the charges of a requester-pays bucket.
    :param options: ``bucket_name``, and the sensor's other arguments about the source, which ``Feed`` describes.

    >>> class EmptyBucket:
    ...     def list_objects_v2(self, **request):
    ...         return {"KeyCount": 0}
    >>> len(check_partitions(EmptyBucket(), "s3://exports/%Y/%m/%d/%H/", day="2026-03-01").missing)
    24
    """
    arguments = {name: as_rendered(value) for name, value in {"key_pattern": key_pattern, **options}.items()}
    feed = hourly_feed(**arguments, store_options={"requester_pays": True} if requester_pays else None)
    return feed.check(day=day, start=start, end=end, now=now, client=s3_client)


def hourly_feed(key_pattern: str, bucket_name: str | None = None, **options: Any) -> Feed:
    """The nameless feed that the keyword form describes. Its days are in UTC unless ``timezone`` is given."""
    if is_template(bucket_name) and not is_template(key_pattern):
        # The pattern can be checked before its bucket is known.
        hourly_feed(key_pattern, None if "://" in str(key_pattern) else "any")
    options.setdefault("timezone", DEFAULT_TIMEZONE)
    return Feed(None, s3_url(key_pattern, bucket_name), **options)


def s3_url(key_pattern: str, bucket_name: str | None) -> str:
    """The pattern as a URL in S3, unless it is a template."""
    refuse_secrets(key_pattern=key_pattern, bucket_name=bucket_name)
    if not isinstance(key_pattern, str) or is_template(key_pattern):
        return key_pattern
    text = key_pattern.strip()
    if bucket_name and "://" not in text:
        if is_template(bucket_name):
            return f"s3://{bucket_name}/{text}"
        return as_rendered(str(Location("s3", bucket_name, text)))
    if not text.lower().startswith(("s3://", "s3a://", "s3n://")):
        raise ValueError(
            f"key_pattern {key_pattern!r} names no S3 bucket. Write it like {example_pattern('hour')!r}, "
            "or give bucket_name=. For another store, describe the source as a Feed."
        )
    bucket = Location.parse(text).bucket
    if bucket_name and not is_template(bucket_name) and bucket_name != bucket:
        raise ValueError(f"bucket_name is {bucket_name!r}, but key_pattern names {bucket!r}. Give only one.")
    return as_rendered(text)
