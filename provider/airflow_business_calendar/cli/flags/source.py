"""From the flags of ``status`` and ``observe`` to a source, and a way to list it."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from airflow_business_calendar.cli.flags.expressions import as_code, calendar_code, evaluate
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.words import timedelta_code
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
