"""The flags of ``status`` and ``observe``, named after ``Feed``'s arguments, and the feed and store that they give."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from airflow_business_calendar.airflow_internals.dag_files import allow_reading_the_database
from airflow_business_calendar.cli import flags
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed
from airflow_business_calendar.feeds.feed import OPTIONS, store_of
from airflow_business_calendar.feeds.keyword_form import s3_url
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, as_every
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.validation import as_rendered

_GROUPS = {
    "expected": "what is expected",
    "due": "when it is due",
    "counts": "when a partition counts",
    "store": "the store",
}
_READERS: dict[str, Callable[[str], object]] = {
    "DATE": flags.day,
    "DURATION": flags.duration,
    "HOURS": flags.hours,
    "N": int,
    "SHARE": float,
}
_AS_GIVEN = (*(name for name, option in OPTIONS.items() if option.flag), "rules", "base_day")
_DUE_FLAGS = ("due", "business_days", "calendar_days")
_STORE_FLAGS = ("bucket_name", "store_option", "requester_pays")
_FEED_FLAGS = (*_AS_GIVEN, "manifest_files", "require", *_DUE_FLAGS, *_STORE_FLAGS)


def add_feed_flags(parser: ArgumentParser) -> None:
    parser.epilog = "--now moves only the clock: objects written after it still count."
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a pattern such as 's3://exports/%%Y/%%m/%%d/%%H/', or DAG files"
    )
    parser.add_argument("--feed", metavar="NAME", help="of DAG files, only the feed with this name or pattern")

    groups = {topic: parser.add_argument_group(f"with a pattern: {title}") for topic, title in _GROUPS.items()}
    for name, option in OPTIONS.items():
        if option.flag:
            groups[option.topic].add_argument(
                f"--{name.replace('_', '-')}",
                type=_READERS.get(option.flag, str),
                metavar=option.flag,
                help=option.help,
            )

    flag = groups["expected"].add_argument
    flag("--require", action="append", type=flags.dimension, metavar="NAME=VALUES", help="region=us,eu or shard=0..99")
    flags.add_rule_flags(groups["expected"])

    flag = groups["due"].add_argument
    flag("--due", metavar="HH:MM", help="a time of day, in place of those two")
    flag("--business-days", type=int, metavar="N", help="with --due: so many working days later (default: 0)")
    flag("--calendar-days", type=int, metavar="N", help="with --due: so many days later, open or closed (default: 0)")

    flag = groups["counts"].add_argument
    flag("--manifest-files", metavar="JMESPATH", help="where a JSON manifest has its files, such as 'files[].key'")

    flag = groups["store"].add_argument
    flag("--store-option", action="append", type=flags.setting, metavar="NAME=VALUE", help="one of store_options")
    flag("--bucket-name", metavar="NAME", help="the S3 bucket of a relative pattern")
    flag("--requester-pays", action="store_true", default=None, help="accept the charges of a requester-pays bucket")


def dag_paths(args: Namespace) -> list[Path] | None:
    """The DAG files and folders that the command line names, or None if it gives a pattern."""
    patterns = [text for text in args.sources if ("%" in text or "://" in text) and not Path(text).exists()]
    if patterns and len(args.sources) > 1:
        raise ValueError(f"{patterns[0]!r} is a pattern, and comes with other operands. Give one pattern, in quotes.")
    if patterns and args.feed:
        raise ValueError("--feed picks one of the feeds in DAG files. Leave it out with a pattern.")
    if patterns:
        return None
    flags.refuse_flags(args, _FEED_FLAGS, f"{args.sources[0]!r} is taken as DAG files", "Leave it out.")
    return [Path(text) for text in args.sources]


def feed_arguments(args: Namespace) -> dict[str, Any]:
    """The arguments of ``Feed`` that the pattern and the flags give."""
    # Nothing renders a flag, so braces in it are those of the keys.
    pattern = as_rendered(args.sources[0])
    if pattern.startswith("/") and args.bucket_name is None:
        raise ValueError(f"{args.sources[0]!r} names no store. For a disk, write {'file://' + args.sources[0]!r}.")
    is_relative = args.bucket_name is not None or "://" not in pattern
    arguments = {"key_pattern": s3_url(pattern, args.bucket_name) if is_relative else pattern}
    arguments |= {name: as_rendered(value) for name in _AS_GIVEN if (value := getattr(args, name)) is not None}
    if args.expected_on is not None and as_every(args.every or "hour") not in WHOLE_DAYS:
        arguments.setdefault("timezone", "UTC")  # as in the sensor's keyword form
    if args.manifest_files is not None:
        if args.manifest is None:
            raise ValueError("--manifest-files says how to read a manifest. Add one, such as --manifest manifest.json.")
        arguments["manifest"] = {"pattern": arguments["manifest"], "files": args.manifest_files}
    if args.require:
        arguments["require"] = _each_once(args.require, "--require")
    if args.due is not None:
        arguments["due"] = Due(args.due, args.business_days or 0, args.calendar_days or 0)
    elif args.business_days is not None or args.calendar_days is not None:
        flag = "--calendar-days" if args.business_days is None else "--business-days"
        raise ValueError(f"{flag} counts the days to a due time. Add one, such as --due 07:00.")
    settings = [*(args.store_option or ()), *([("requester_pays", True)] if args.requester_pays else ())]
    if settings:
        arguments["store_options"] = _each_once(settings, "--store-option")
    return arguments


def store_for(feed: Feed) -> Store:
    """The store of a feed from flags. Its connection may be in Airflow's database."""
    allow_reading_the_database()
    return store_of(feed)


def _each_once(pairs: Sequence[tuple[str, Any]], flag: str) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{flag} gives {repeated[0]} twice, and only one would count. Give it once.")
    return dict(pairs)
