"""How to deploy a harmful edit without the harm. Another way to deploy is advised only once it has been tried out."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice, pairwise

from airflow_business_calendar.clock import TICK, Window
from airflow_business_calendar.tools.diff.deployment import Deployment
from airflow_business_calendar.tools.diff.effects import Effects, effects_of, without
from airflow_business_calendar.tools.plans import ListedRun
from airflow_business_calendar.tools.plans.listing import backfill_command
from airflow_business_calendar.wording import moment

_MOST_TIMES_TRIED = 30
_LONGEST_DELAY = timedelta(days=35)
_LEAST_TIME_TO_DEPLOY = timedelta(minutes=10)
_MOST_COMMANDS = 3


def fixes_for(deployment: Deployment, effects: Effects) -> dict[str, str]:
    """For each kind of harm in ``effects``, what to do about it."""
    if effects.is_harmless:
        return {}
    repairs = {
        "repeated": effects.repeated and _skip_repeats(deployment, effects),
        "lost": effects.lost and _make_up_runs(deployment, effects),
        "uncovered": effects.uncovered and _make_up_data(deployment, effects),
    }
    setting = _harmless_setting(deployment, effects)
    later = None if setting else _harmless_time(deployment)
    fixes = {}
    for kind, repair in repairs.items():
        if not repair:
            continue
        if later:
            fixes[kind] = f"{later} If it cannot wait, {repair[0].lower()}{repair[1:]}"
        else:
            fixes[kind] = setting or str(repair)
    return fixes


def _harmless_setting(deployment: Deployment, effects: Effects) -> str | None:
    for advice, changed in _other_settings(deployment, effects):
        if effects_of(changed).is_harmless:
            return advice
    return None


def _other_settings(deployment: Deployment, effects: Effects) -> Iterator[tuple[str, Deployment]]:
    dag = deployment.new.plan.dag
    repeats = [pair.new for pair in effects.repeated]
    # A start_date would also drop any run that comes before the repeats.
    if repeats and deployment.coming[: len(repeats)] == repeats and (wanted := _run_after(deployment, repeats[-1])):
        advice = f"In the same edit, {_set_start_date(deployment, wanted)}."
        yield advice, deployment.with_dag(dag._replace(start_date=wanted.run.start))
    if not dag.catchup:
        advice = "In the same edit, set catchup=True. It can be turned off again once the DAG has caught up."
        yield advice, deployment.with_dag(dag._replace(catchup=True))


def _harmless_time(deployment: Deployment) -> str | None:
    """Between two run times of either schedule, one instant is as good to deploy at as another."""
    run_times = sorted({each.run.run_at for each in [*deployment.old.runs, *deployment.new.runs]})
    coming = (at for at in run_times if at > deployment.now)
    for since, until in islice(pairwise(coming), _MOST_TIMES_TRIED):
        if since > deployment.now + _LONGEST_DELAY:
            break
        if until - since >= _LEAST_TIME_TO_DEPLOY and effects_of(replace(deployment, now=since + TICK)).is_harmless:
            plan = deployment.new.plan
            return f"Deploy between {moment(since, plan.zone)} and {moment(until, plan.zone)} ({plan.timezone})."
    return None


def _skip_repeats(deployment: Deployment, effects: Effects) -> str:
    first, last = effects.repeated[0].new, effects.repeated[-1].new
    zone, wanted = deployment.new.plan.zone, _run_after(deployment, last)
    if wanted is None:
        return f"Pause the DAG before {moment(first.run.run_at, zone)}."
    when = "In the same edit" if deployment.coming[0] == first else f"Shortly before {moment(first.run.run_at, zone)}"
    advice = f"{when}, {_set_start_date(deployment, wanted)}."
    changed = deployment.with_dag(deployment.new.plan.dag._replace(start_date=wanted.run.start))
    if deployment.coming[0] == first and (gaps := effects_of(changed).uncovered):
        span = f"{moment(gaps[0][0], zone)} to {moment(gaps[-1][1], zone)}"
        advice += f" That leaves {span} in no run's window, and diff then says how to load it."
    return advice


def _make_up_runs(deployment: Deployment, effects: Effects) -> str:
    runs = [pair.new for pair in effects.lost]
    if backfill := _backfill(deployment, runs):
        return backfill
    # The new run's logical date is that of a run that has been made, so the old one's day stands in.
    days = sorted({pair.old.run.business_date for pair in effects.lost})
    return (
        f"Start by hand what is lost, when it is due: {_triggers(deployment, 'business_date', days)} "
        "Another run has its logical date, so upstream_run waits for that one: clear any dependant afterwards."
    )


def _make_up_data(deployment: Deployment, effects: Effects) -> str:
    gaps = effects.uncovered
    runs = [each for each in deployment.new.runs if without(gaps, [(each.window.start, each.window.end)]) != gaps]
    windows = [(each.window.start, each.window.end) for each in runs]
    if not without(gaps, windows) and (backfill := _backfill(deployment, runs)):
        return backfill + (" (It also covers time that another run does.)" if without(windows, gaps) else "")
    timezone = deployment.new.plan.timezone
    days = sorted({day for gap in gaps for day in Window(*gap, timezone).days})
    return f"Load each of those days in whole, once it has ended: {_triggers(deployment, 'data_day', days)}"


def _backfill(deployment: Deployment, runs: Sequence[ListedRun]) -> str | None:
    """The advice to backfill ``runs``, unless Airflow would refuse one for a logical date that is taken."""
    taken = {each.run.start for each in [*deployment.done, *deployment.coming]}
    if any(each.run.start in taken for each in runs):
        return None
    plan = deployment.new.plan
    command = backfill_command(plan, [each.run for each in runs])
    if command is None:
        return None
    ready = max(runs[-1].run.run_at, runs[-1].run.end)
    when = (
        f"Once it is deployed and {moment(ready, plan.zone)} has passed"
        if ready > deployment.now
        else "Once it is deployed"
    )
    return f"{when}, run: `{' '.join(command)}`"


def _triggers(deployment: Deployment, key: str, days: Sequence[date]) -> str:
    dag_id = str(deployment.new.plan.dag.dag_id)
    operand = shlex.join(["--", dag_id] if dag_id.startswith("-") else [dag_id])

    def command(day: date) -> str:
        return f"`airflow dags trigger --conf '{json.dumps({key: day.isoformat()})}' {operand}`"

    if len(days) > _MOST_COMMANDS:
        return f"{command(days[0])}, and the same for the other {len(days) - 1} days, up to {days[-1]}."
    return " and ".join(map(command, days))


def _run_after(deployment: Deployment, listed: ListedRun) -> ListedRun | None:
    return next((each for each in deployment.coming if each.run.run_at > listed.run.run_at), None)


def _set_start_date(deployment: Deployment, wanted: ListedRun) -> str:
    plan = deployment.new.plan
    code = f'pendulum.parse("{wanted.run.start.astimezone(plan.zone).isoformat()}")'
    # A cron string takes its zone from start_date, so a bare offset would shift its runs at the next clock change.
    if not plan.timezone.startswith(("+", "-")):
        code += f'.in_timezone("{plan.timezone}")'
    return f"set the start_date of the DAG, and any that its tasks have, to `{code}`"
