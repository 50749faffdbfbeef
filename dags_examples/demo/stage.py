"""Airflow, S3 and Slack together, with the example DAGs loaded."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from demo.airflow_api import AirflowApi
from demo.airflow_stack import AirflowStack
from demo.s3_server import S3Server
from demo.slack_server import Message, SlackServer

EXAMPLES = Path(__file__).parents[1]
LOGS = EXAMPLES.parent / "build" / "airflow-logs"

Dates = Mapping[str, tuple[str, str]]
"""For each DAG, the first and last logical date that the scheduler may use."""

PAYMENT_DAGS = ("payments_billing", "payments_fraud", "payments_ledger", "payments_tax")

DATES: Dates = {
    "gh_archive": ("2018-10-22T00:00Z", "2018-10-22T00:00Z"),
    "japan_working_days": ("2026-09-18T00:00+09:00", "2026-09-24T23:59+09:00"),
    "skip_closed_days": ("2026-09-23T00:00+09:00", "2026-09-24T23:59+09:00"),
    "vendor_positions": ("2026-01-20T00:00-05:00", "2026-01-21T23:59-05:00"),
    "stock_manifest": ("2026-03-10T00:00Z", "2026-03-11T23:59Z"),
    "hourly_clicks": ("2026-03-10T14:20Z", "2026-03-10T15:20Z"),
    "warehouse_orders": ("2026-03-10T00:00-04:00", "2026-03-11T23:59-04:00"),
    "regional_logs": ("2026-03-09T00:00Z", "2026-03-10T23:59Z"),
    **dict.fromkeys(PAYMENT_DAGS, ("2026-03-10T00:00Z", "2026-03-10T23:59Z")),
    "orders_etl": ("2026-03-09T00:00Z", "2026-03-11T23:59Z"),
    "orders_etl_recovery": ("2026-03-12T06:00Z", "2026-03-12T07:00Z"),
}


@dataclass(frozen=True)
class Stage:
    airflow: AirflowStack
    s3: S3Server
    slack: SlackServer
    warehouse: Path
    """The SQLite file behind the connection ``warehouse``."""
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
        **(more_dates or {}),
    }
    env = {"DEMO_DATES": json.dumps(dates), "DEMO_SECONDS_BEHIND": str((now - last_night).total_seconds())}
    with (
        S3Server() as s3,
        SlackServer() as slack,
        TemporaryDirectory(prefix="business-calendar-warehouse-") as folder,
        stack(
            [*EXAMPLES.glob("*.py"), *more_dags],
            connections={
                "aws_default": s3.connection,
                "slack": slack.bot_connection,
                "hook": slack.webhook_connection,
                "warehouse": json.dumps({"conn_type": "sqlite", "host": f"{folder}/shop.db"}),
            },
            local_settings=Path(__file__).with_name("local_settings.py"),
            env={**env, **(more_env or {})},
            keep_logs_in=LOGS,
        ) as airflow,
    ):
        if errors := airflow.api.import_errors():
            raise RuntimeError("Airflow could not import these DAG files:\n" + "\n".join(errors.values()))
        yield Stage(airflow, s3, slack, Path(folder, "shop.db"), last_night)
