"""From the flags of ``status`` and ``observe`` to a source, and a way to list it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from airflow_business_calendar.analysis.words import timedelta_code
from airflow_business_calendar.cli.flags import values
from airflow_business_calendar.cli.flags.common import add_rule_flags
from airflow_business_calendar.cli.flags.expressions import as_code, calendar_code, evaluate
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.partitions import Lister, PartitionCheckError, PartitionSpec
from airflow_business_calendar.partitions.listing import as_check_error

_PLAIN = (
    "key_pattern",
    "bucket_name",
    "marker_pattern",
    "timezone",
    "key_timezone",
    "hour_label",
    "arrival_delay",
    "buffer",
    "settle",
    "min_bytes",
    "optional_hours",
    "allow_missing",
    "base_day",
)


def add_feed_flags(parser: ArgumentParser, delay_help: str, buffer_help: str) -> None:
    parser.add_argument("key_pattern", metavar="PATTERN", help="such as 's3://exports/%%Y/%%m/%%d/%%H/'")
    parser.epilog = "--now moves only the clock: objects written after it still count."
    group = parser.add_argument_group("the sensor's options")
    flag = group.add_argument
    flag("--arrival-delay", type=values.duration, metavar="DURATION", help=delay_help)
    flag("--buffer", type=values.duration, metavar="DURATION", help=buffer_help)
    flag("--bucket-name", metavar="NAME", help="the bucket of a relative pattern")
    flag("--timezone", metavar="ZONE", help="what a day is (default: UTC)")
    flag("--key-timezone", metavar="ZONE", help="the zone in which keys are named")
    flag("--hour-label", choices=("start", "end"), help="which end of its hour a key is named after")
    flag("--marker-pattern", metavar="PATTERN", help="an hour counts once this marker exists")
    flag("--settle", type=values.duration, metavar="DURATION", help="an hour counts once its newest file is this old")
    flag("--min-bytes", type=int, metavar="N", help="an hour counts once its files add up to this size")
    flag("--optional-hours", type=values.hours, metavar="HOURS", help="hours that may be empty, such as 0-5,23")
    flag("--allow-missing", type=int, metavar="N", help="how many gaps are tolerated")
    flag("--requester-pays", action="store_true", help="accept the charges of a requester-pays bucket")
    flag("--expected-on", metavar="ID", help="the calendar on whose days the source delivers")
    add_rule_flags(group)


def options_as_code(args: Namespace) -> dict[str, str]:
    """The sensor's arguments that the flags give, each as Python."""
    code = {
        name: timedelta_code(value) if isinstance(value, timedelta) else repr(value)
        for name in _PLAIN
        if (value := getattr(args, name)) is not None
    }
    if args.expected_on is not None:
        code["expected_on"] = calendar_code(args.expected_on)
    if args.rules:
        code["rules"] = f"[{', '.join(map(as_code, args.rules))}]"
    return code


def spec_from(args: Namespace) -> PartitionSpec:
    # By way of the code, so that what `observe` prints to paste is what it measured.
    return PartitionSpec.of(**{name: evaluate(code) for name, code in options_as_code(args).items()})


@contextmanager
def listing(spec: PartitionSpec, args: Namespace, terminal: Terminal) -> Iterator[Lister]:
    """A lister with boto3's own credentials and settings, whose requests show as progress."""
    import boto3
    from botocore.exceptions import NoCredentialsError

    try:
        with (
            as_check_error(spec.source, None),
            closing(boto3.Session().client("s3")) as client,
            terminal.progress("Listing", "keys") as advance,
        ):

            def count_keys(parsed: dict[str, Any], **_details: object) -> None:
                advance(len(parsed.get("Contents", ())))

            client.meta.events.register("after-call.s3.ListObjectsV2", count_keys)
            yield Lister(client, args.requester_pays)
    except PartitionCheckError as error:
        if isinstance(error.__cause__, NoCredentialsError):
            raise OSError(
                "boto3 found no AWS credentials. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. "
                "Airflow's connections are not read."
            ) from error
        raise OSError(str(error)) from error
