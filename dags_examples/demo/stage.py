"""Airflow, S3 and Slack together, with the example DAGs loaded."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import holidays

from demo.airflow_api import AirflowApi
from demo.airflow_stack import AirflowStack
from demo.s3_server import S3Server
from demo.slack_server import Message, SlackServer

EXAMPLES = Path(__file__).parents[1]
LOGS = EXAMPLES.parent / "build" / "airflow-logs"

Dates = Mapping[str, tuple[str, str]]
"""For each DAG, the first and last logical date that the scheduler may use."""

PAYMENT_DAGS = ("payments_billing", "payments_fraud", "payments_ledger", "payments_tax")
PAYOUT_DAGS = Path(__file__).with_name("payout_dags.py")

DAY = timedelta(days=1)
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
RECENT = TODAY - 2 * DAY
"""The start of the latest day that is overdue in every scenario, at any time of today."""


def _recent_monday() -> datetime:
    """The latest Monday whose Wednesday is over, with no US holiday from the Friday before it to that Wednesday."""
    monday, closed = TODAY - DAY * ((TODAY.weekday() - 3) % 7 + 3), holidays.country_holidays("US")
    while any(monday + n * DAY in closed for n in range(-3, 3)):
        monday -= 7 * DAY
    return monday


MONDAY = _recent_monday()


def _days(first: datetime, count: int) -> tuple[str, str]:
    return first.isoformat(), (first + count * DAY - timedelta(minutes=1)).isoformat()


DATES: Dates = {
    "gh_archive": _days(RECENT, 1),
    "japan_working_days": ("2026-09-18T00:00+09:00", "2026-09-24T23:59+09:00"),
    "skip_closed_days": ("2026-09-23T00:00+09:00", "2026-09-24T23:59+09:00"),
    "vendor_positions": _days(MONDAY, 2),
    "stock_manifest": _days(RECENT, 2),
    "hourly_clicks": (f"{RECENT + DAY:%F}T14:20Z", f"{RECENT + DAY:%F}T15:20Z"),
    "warehouse_orders": _days(MONDAY + DAY, 2),
    "regional_logs": _days(RECENT + DAY, 1),
    **dict.fromkeys(PAYMENT_DAGS, _days(RECENT + DAY, 1)),
    "orders_etl": _days(MONDAY, 3),
    "orders_etl_recovery": (f"{MONDAY + 2 * DAY:%F}T22:00Z", f"{MONDAY + 2 * DAY:%F}T23:00Z"),
    "business_calendar_monitor": _days(TODAY + 2 * DAY, 1),  # Its scenario starts each run.
}


@dataclass(frozen=True)
class Stage:
    airflow: AirflowStack
    s3: S3Server
    slack: SlackServer
    warehouse: Path
    """The SQLite file behind the connection ``warehouse``."""
    watched: Path
    """The folder that the monitor reads, so that it keeps out of the other scenarios."""
    last_night: datetime
    """The latest 02:00 UTC: when the runs of ``daily_etl`` and ``spark_events`` were due."""

    @property
    def api(self) -> AirflowApi:
        return self.airflow.api

    def put_settled(self, bucket: str, key: str) -> None:
        """Store a file as if it had come a quarter of an hour ago, so that the demo need not wait for it to settle."""
        self.s3.put(bucket, key, last_modified=datetime.now(UTC) - timedelta(minutes=15))

    def messages(self, channel: str) -> list[Message]:
        return [message for message in self.slack.messages if message.channel == channel]


@contextmanager
def open_stage(
    stack: type[AirflowStack] = AirflowStack,
    *,
    more_dags: Iterable[Path] = (),
    more_dates: Dates | None = None,
    more_env: Mapping[str, str] | None = None,
) -> Iterator[Stage]:
    now = datetime.now(UTC)
    last_night = (now - timedelta(hours=2)).replace(hour=2, minute=0, second=0, microsecond=0)
    dates = {
        **DATES,
        **dict.fromkeys(("daily_etl", "spark_events"), (last_night.isoformat(),) * 2),
        "meter_readings": _days(last_night, 3),
        **(more_dates or {}),
    }
    env = {"DEMO_DATES": json.dumps(dates), "DEMO_SECONDS_BEHIND": str((now - last_night).total_seconds())}
    with (
        S3Server() as s3,
        SlackServer() as slack,
        TemporaryDirectory(prefix="business-calendar-warehouse-") as folder,
        TemporaryDirectory(prefix="business-calendar-watched-") as watched,
        stack(
            [*EXAMPLES.glob("*.py"), PAYOUT_DAGS, *more_dags],
            connections={
                "aws_default": s3.connection,
                "slack": slack.bot_connection,
                "hook": slack.webhook_connection,
                "warehouse": json.dumps({"conn_type": "sqlite", "host": f"{folder}/shop.db"}),
            },
            local_settings=Path(__file__).with_name("local_settings.py"),
            env={**env, "DEMO_WATCHED": watched, **(more_env or {})},
            keep_logs_in=LOGS,
        ) as airflow,
    ):
        if errors := airflow.api.import_errors():
            raise RuntimeError("Airflow could not import these DAG files:\n" + "\n".join(errors.values()))
        yield Stage(airflow, s3, slack, Path(folder, "shop.db"), Path(watched), last_night)
