"""Task contexts for each kind of run, around a real DAG."""

from itertools import takewhile
from types import SimpleNamespace

from airflow.sdk import DAG

from airflow_business_calendar.clock import to_utc
from airflow_business_calendar.tools.loading.tasks import facts_of
from tests.timetables.scheduler import utc

try:
    from airflow.sdk import AssetOrTimeSchedule as AssetOrTimeSchedule
except ImportError:
    from airflow.timetables.assets import AssetOrTimeSchedule as AssetOrTimeSchedule


def context_of(
    schedule,
    logical=None,
    *,
    run_after=None,
    interval=None,
    conf=None,
    run_type="scheduled",
    run_id="",
    partition_key=None,
    partition_date=None,
    events=(),
    **dag_arguments,
):
    start, end = map(utc, interval or (logical, logical)) if logical else (None, None)
    dag_run = SimpleNamespace(
        logical_date=logical and utc(logical),
        run_after=utc(run_after or logical),
        data_interval_start=start,
        data_interval_end=end,
        conf=conf,
        run_id=run_id,
        partition_key=partition_key,
        partition_date=partition_date and utc(partition_date),
        run_type=run_type if logical else "manual",
    )
    return {
        "dag": DAG("example", schedule=schedule, **dag_arguments),
        "dag_run": dag_run,
        "triggering_asset_events": {"an asset": [SimpleNamespace(extra=extra) for extra in events]},
    }


def planned_windows(task, since, until):
    """The planned runs, each with the window that the gate `task` checks in it."""
    since = to_utc(since)
    facts, _ = facts_of(task.dag, {}, since)
    (window_of,) = (each.window_of for each in facts.gates if each.task_id == task.task_id)
    runs = takewhile(lambda each: each.run_at <= until, facts.plan.after(since))
    return [(each, window_of(each)) for each in runs]
