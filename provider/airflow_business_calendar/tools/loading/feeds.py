"""Finds the feeds in DAG files, each with the store that its gates would list."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import StrictUndefined

from airflow_business_calendar.airflow_internals.dag_files import allow_reading_the_database, variables_and_connections
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.ledger import DataState
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.hooks.store import DEFAULT_CONN_IDS, StoreAccess, StoreHook
from airflow_business_calendar.operators.gates import checks_a_feed, instances_of
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.tools.feed_status import ALL_TIME, FeedStatus, feed_status
from airflow_business_calendar.tools.loading import read_dag_files
from airflow_business_calendar.tools.loading.tasks import context_outside_a_run, span_of

_WINDOW_FIELDS = ("day", "start", "end")


class FoundFeed(NamedTuple):
    feed: Feed
    access: StoreAccess | None
    problem: str | None
    """Why there is no ``access``."""
    tasks: list[dict[str, str]]
    """The ``file``, ``dag_id`` and ``task_id`` of each gate that checks it."""
    gates: list[BasePartitionOperator]

    def status(self, now: datetime, window: Window | None) -> FeedStatus:
        """Of ``window``, or else of the latest days that its gates' DAGs check."""
        if self.access is None:
            return FeedStatus(DataState.COULD_NOT_CHECK, error=self.problem)
        spans = [span_of(gate, now) for gate in self.gates] or [ALL_TIME]
        return feed_status(StoreHook(self.access), self.feed, now, window, spans)


def find_feeds(paths: list[Path], name: str | None) -> tuple[list[FoundFeed], list[dict[str, str]]]:
    """Each feed once, or those with this name or pattern, and what kept any other from being found."""
    allow_reading_the_database()
    feeds: list[FoundFeed] = []
    errors, at_top_level = [], []
    for file in read_dag_files(paths):
        problems = [f"It fails to import: {file.error}"] if file.error else []
        for gate in (task for dag in file.dags for task in dag.tasks if checks_a_feed(task)):
            for task_id, instance in _instances(gate, problems).items():
                _add(feeds, _of_gate(instance, {"file": str(file.path), "dag_id": gate.dag_id, "task_id": task_id}))
        at_top_level += _top_level_feeds(file.path)
        errors += [{"file": str(file.path), "message": problem} for problem in problems]
    with_a_gate = {gate.feed for found in feeds for gate in found.gates}
    for feed in at_top_level:
        if feed not in with_a_gate:
            _add(feeds, _without_gate(feed))

    chosen = [found for found in feeds if name in (None, found.feed.name, spec_of(found.feed).source.text)]
    if chosen or errors:
        return chosen, errors
    where = ", ".join(map(str, paths))
    if feeds:
        raise ValueError(f"there is no feed {name!r} in {where}. Give --feed with one of {_titles(feeds)}.")
    raise ValueError(f"there is no gate and no Feed in {where}.")


def one_feed(paths: list[Path], name: str | None) -> tuple[Feed, Store]:
    """The feed with this name or pattern or, without a name, the only one there."""
    feeds, errors = find_feeds(paths, name)
    if not feeds:
        raise ValueError(f"{errors[0]['file']}: {errors[0]['message']}")
    found, *others = feeds
    if others:
        raise ValueError(f"there are {len(feeds)} feeds. Give --feed with one of {_titles(feeds)}, or give one file.")
    if found.access is None:
        raise ValueError(f"could not check {spec_of(found.feed).title}: {found.problem}")
    return found.feed, StoreHook(found.access)


def _instances(gate: Any, problems: list[str]) -> dict[str, BasePartitionOperator]:
    """Those that the file alone describes. Why there are none goes to ``problems``."""
    try:
        if (instances := instances_of(gate)) is not None:
            return instances
        problems.append(f"Only a real run knows the feeds of the mapped gate {gate.task_id!r} of {gate.dag_id}.")
    except (ValueError, TypeError) as error:
        problems.append(f"The mapped gate {gate.task_id!r} of {gate.dag_id} cannot be built: {error}")
    return {}


def _of_gate(task: BasePartitionOperator, place: dict[str, str]) -> FoundFeed:
    try:
        rendered = rendered_outside_a_run(task)
        return FoundFeed(rendered.feed, rendered.access, None, [place], [task])
    except Exception as error:  # A user's template can raise anything.
        # For a variable that it does not find, Airflow 3.0 tries to import a running task's link to the API server.
        cause = (
            "a variable is not in the environment or a secrets backend" if "SUPERVISOR_COMMS" in str(error) else error
        )
        return FoundFeed(task.feed, None, f"its templates cannot be rendered outside a run: {cause}", [place], [task])


def rendered_outside_a_run(task: BasePartitionOperator) -> BasePartitionOperator:
    """The task, or a copy whose source is rendered. A template that depends on the run raises an error."""
    if not spec_of(task.feed).is_templated:
        return task
    context: Any = context_outside_a_run(task.dag, task) | variables_and_connections()
    environment = task.dag.get_template_env().overlay(undefined=StrictUndefined)
    copy = task.prepare_for_execution()
    for name in BasePartitionOperator.template_fields:
        if name not in _WINDOW_FIELDS:
            setattr(copy, name, task.render_template(getattr(task, name), context, environment))
    return copy


def _top_level_feeds(path: Path) -> list[Feed]:
    """Those that the file defines or imports. A plain task may check one that no gate has."""
    location = str(path.resolve())
    modules = [each for each in list(sys.modules.values()) if getattr(each, "__dict__", {}).get("__file__") == location]
    return [value for module in modules for value in vars(module).values() if type(value) is Feed]


def _without_gate(feed: Feed) -> FoundFeed:
    if spec_of(feed).is_templated:
        return FoundFeed(feed, None, "it has templates, and no gate to render them.", [], [])
    scheme = spec_of(feed).source.scheme
    access = StoreAccess(scheme, feed.conn_id or DEFAULT_CONN_IDS.get(scheme), feed.store_options)
    return FoundFeed(feed, access, None, [], [])


def _add(feeds: list[FoundFeed], found: FoundFeed) -> None:
    """Equal feeds are one, unless their gates' ``default_args`` lead to different stores."""
    if same := next((each for each in feeds if (each.feed, each.access) == (found.feed, found.access)), None):
        same.tasks.extend(found.tasks)
        same.gates.extend(found.gates)
    else:
        feeds.append(found)


def _titles(feeds: list[FoundFeed]) -> str:
    return ", ".join(sorted({spec_of(found.feed).title for found in feeds}))
