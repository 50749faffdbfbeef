"""Airflow's Variables as the place where incidents are kept."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import Variable

from airflow_business_calendar.alerts import Observation, version_1
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS, conf

log = logging.getLogger(__name__)


class AirflowVariables:
    def get(self, key: str) -> str | None:
        value: str | None = Variable.get(key, default=None)
        return value

    def set(self, key: str, value: str) -> None:
        Variable.set(key, value, description="Alerts of completeness gates. It is deleted some time after they end.")

    def delete(self, key: str) -> None:
        Variable.delete(key)


def may_have_version_1_records(context: Mapping[str, Any], seen: Observation) -> bool:
    """Whether to look for them. Their keys have dots, for which some secrets backends log an error at each look-up."""
    if (keys := _version_1_keys()) is not None:
        return bool(keys)
    has_backend = conf.get("secrets", "backend", fallback="") or conf.get("workers", "secrets_backend", fallback="")
    is_scheduled = getattr(context.get("dag_run"), "run_type", None) == "scheduled"
    may_have_alerted = seen.task.try_number != 1 or getattr(context.get("task"), "keep_waiting", None)
    return bool(not has_backend or not is_scheduled or may_have_alerted or seen.is_bad_news)


def sweep_version_1_records() -> None:
    version_1.sweep(AirflowVariables(), _version_1_keys() or (), datetime.now(UTC))


def _version_1_keys() -> list[str] | None:
    """None where keys cannot be listed."""
    if AIRFLOW_V_3_3_PLUS:
        try:
            return list(Variable.keys(prefix=version_1.KEY_PREFIX))
        except Exception as error:
            log.debug("Variables cannot be listed here: %r", error)
    return None
