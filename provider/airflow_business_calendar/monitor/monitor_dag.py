"""The monitor's DAG: reads the DAG files in a process of its own, and gives what it finds to the core."""

from __future__ import annotations

import json
import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from airflow.sdk import DAG, BaseOperator, Context

from airflow_business_calendar import version_compat
from airflow_business_calendar.airflow_internals.dag_files import files_in
from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables, in_own_process
from airflow_business_calendar.alerts.alerter import in_background
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.ledger import FeedRef
from airflow_business_calendar.monitor import notices, watch
from airflow_business_calendar.monitor.monitored import STORE_SECONDS, MonitoredDag, MonitoredGate
from airflow_business_calendar.monitor.recovery import MAX_DAYS
from airflow_business_calendar.monitor.recovery_dag import MOST_RUNS_STARTED, check_gate, recover, start_runs
from airflow_business_calendar.notifications.base import with_recovery_of
from airflow_business_calendar.notifications.notify import NotifierArgument, as_notifiers
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.tools.loading import read_dag_files
from airflow_business_calendar.validation import as_int

_JOB_SECONDS = 2 * STORE_SECONDS
# A healthy job ends within this time, so few run at once. One that hangs holds up the next for no longer.
_HEAD_START_SECONDS = 0.5
_LOOK_FAILED = "The last look failed. The monitor's log has the cause."

log = logging.getLogger(__name__)

_Jobs = dict[str, Callable[[], Any]]


def monitor_dag(
    path: str | Path | None = None,
    *,
    notifier: NotifierArgument = None,
    recover: Sequence[str] | bool = (),
    days: int = 14,
    **dag_arguments: Any,
) -> DAG:
    """A DAG that watches every feed and schedule, whether or not their DAGs run.

    Every 15 minutes it tells of overdue data, planned runs that were not made, files that no longer import and
    calendars that end, and keeps open alerts up to date. It speaks through each gate's own notifiers.

    :param path: The DAG file or folder to watch. It is relative to the monitor's own bundle, which is the default.
    :param notifier: One notifier or a list of them, for the DAGs that have none, and for files that no longer import.
        It is required. ``[]`` leaves those to the log.
    :param recover: The ids of the DAGs in which it loads what is owed, as ``recovery_dag`` does. True is all.
    :param days: How many days back to look.
    :param dag_arguments: Passed on to ``DAG``, such as ``schedule``, ``tags`` or ``default_args``.

    >>> monitor_dag(notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data")).dag_id
    'business_calendar_monitor'
    """
    days = as_int(days, "days", 1, MAX_DAYS)
    is_list = isinstance(recover, list | tuple | set) and all(isinstance(name, str) for name in recover)
    if not (is_list or isinstance(recover, bool)):
        raise ValueError(f"recover is {recover!r}. Give a list of DAG ids, such as ['orders'], or True for all.")
    if notifier is None:
        raise ValueError(
            "notifier is left out, so nobody would hear of a file that no longer imports, or of a missed run in a DAG "
            "without a notifier. Give one, such as MissingHoursSlackNotifier(...), or notifier=[] to only log them."
        )
    defaults: dict[str, Any] = {
        "dag_id": watch.MONITOR_DAG_ID,
        "description": "Watches every feed and schedule, whether or not their DAGs run",
        "schedule": "*/15 * * * *",
        "catchup": False,
        "max_active_runs": 1,
        "is_paused_upon_creation": False,
    }
    with DAG(**defaults | dag_arguments) as dag:
        start_runs(MonitorOperator(task_id="watch", path=path, notifier=notifier, recover=recover, days=days))
    return dag


class _Result(NamedTuple):
    memory: watch.MonitorMemory
    recoveries: list[dict[str, Any]]


class MonitorOperator(BaseOperator):
    """One run of the monitor. Returns the arguments of a ``TriggerDagRunOperator`` for each window to recover."""

    def __init__(self, *, path: Any, notifier: NotifierArgument, recover: Any, days: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path, self.notifiers, self.recover, self.days = path, as_notifiers(notifier), recover, days

    def execute(self, context: Context) -> list[dict[str, Any]]:
        bundle = getattr(context["ti"], "bundle_instance", None)  # A task has none under `airflow dags test`.
        root = bundle.path if bundle else version_compat.conf.get_mandatory_value("core", "dags_folder")
        now, path = datetime.now(UTC), Path(root, self.path or "")
        if not path.exists():
            raise ValueError(
                f"there is no DAG file or folder {str(path)!r} on this worker. Correct the monitor's path."
            )
        variables, key = AirflowVariables(), watch.memory_key(self.dag_id)
        stored = variables.get(key)
        memory = watch.read_memory(stored) if stored else watch.MonitorMemory(first_run=now, last_run=now)
        files = {str(file.relative_to(path)): file for file in files_in(path)} if path.is_dir() else {path.name: path}
        sys.path.append(str(path if path.is_dir() else path.parent))

        stuck = {name: why for name, why in memory.stuck.items() if name in files}
        while not isinstance(end := _run_apart(partial(_Round(self, context, now, memory).run, files, stuck)), _Result):
            log.warning("This file is left out: %s", end)
            stuck |= end
        # Last of all, so that a file which still hangs delays no alert.
        mended = [
            name for name in memory.stuck if name in files and not _run_apart(partial(_read_alone, name, files[name]))
        ]
        memory = replace(end.memory, stuck={name: why for name, why in stuck.items() if name not in mended})
        variables.set(key, json.dumps(watch.MEMORY.dump(memory)))
        version_compat.Stats.incr("business_calendar.monitor_heartbeat")
        return end.recoveries[:MOST_RUNS_STARTED]


def _run_apart(work: Callable[[], Iterator[str | _Result | None]]) -> _Result | dict[str, str]:
    """Run ``work`` in its own process. Returns its result, or the file on which it hung or died, with the cause."""
    last: str | _Result | None = None
    seconds = version_compat.conf.getfloat("dag_processor", "dag_file_processor_timeout")
    try:
        for step in in_own_process(work, lambda step: seconds if isinstance(step, str) else 3 * _JOB_SECONDS):
            last = step
    except ChildProcessError as error:
        if not isinstance(last, str):
            raise
        return {last: str(error)}
    return last if isinstance(last, _Result) else {}


def _read_alone(name: str, file: Path) -> Iterator[str]:
    yield name
    next(read_dag_files([file]))


class _Round:
    """All that needs the DAG files. It runs in the process that imports them."""

    def __init__(self, task: MonitorOperator, context: Any, now: datetime, memory: watch.MonitorMemory) -> None:
        self._task, self._context, self._now, self._memory = task, context, now, memory
        self._oldest = now - timedelta(task.days)
        self._dags: dict[str, MonitoredDag] = {}
        self._gate_tasks: dict[tuple[str, str], Any] = {}
        self._unwatched: list[watch.UnwatchedFeed] = []

    def run(self, files: Mapping[str, Path], stuck: Mapping[str, str]) -> Iterator[str | _Result | None]:
        """Yields each file's name before it reads that file, None when all are read, and then the result."""
        errors, imported_at = dict(stuck), {name: at for name, at in self._memory.imported_at.items() if name in files}
        for name in (name for name in files if name not in stuck):
            yield name
            [file] = read_dag_files([files[name]])
            for dag in file.dags:
                self._dags.setdefault(dag.dag_id, MonitoredDag(dag, self._context, self._task.notifiers))
            if file.error:
                errors[name] = safe_text(file.error)
                log.warning("%s does not import, so it is not watched: %s", name, errors[name])
            elif file.dags:
                imported_at[name] = self._now
        if self._memory.first_run == self._now:
            imported_at |= dict.fromkeys(errors, self._now)
        yield None
        yield self._look_at_all(errors, imported_at)

    def _look_at_all(self, errors: Mapping[str, str], imported_at: dict[str, datetime]) -> _Result:
        watched = {name: dag for name, dag in self._dags.items() if dag.is_watched}
        self._gate_tasks = {(name, task.task_id): task for name, dag in watched.items() for task in dag.gate_tasks}
        looks = _side_by_side({name: partial(self._look_at, dag) for name, dag in watched.items()})
        for name in watched.keys() - looks.keys():
            self._cannot_watch(name, name, _LOOK_FAILED)
        live = [self._dags[name] for name, found in looks.items() if found is not None]
        said, messages = self._announcements(looks, errors, imported_at)
        feeds, recoveries = self._feeds(live), self._recoveries(live)
        jobs = messages | {name: partial(self._watch, gates, feeds.values()) for name, gates in feeds.items()}
        jobs |= {name: partial(self._remind, self._dags[name]) for name, found in looks.items() if found is None}
        done = _side_by_side(jobs | recoveries)

        said.update(*(done.get(name, ()) for name in messages))
        kept = {name: it for name, it in self._memory.feeds.items() if it.looked_at > self._oldest}
        for name, gates in feeds.items():
            if name in done:
                kept = {key: it for key, it in kept.items() if all(key != gate.name for gate in gates)}
                kept[name] = done[name]
            else:
                self._cannot_watch(gates[0].ref.title, gates[0].dag_id, _LOOK_FAILED)
        memory = replace(self._memory, last_run=self._now, imported_at=imported_at, said=tuple(sorted(said)))
        memory = replace(memory, feeds=kept, unwatched=tuple(self._unwatched))
        return _Result(memory, [run for name in recoveries for run in done.get(name, ())])

    def _look_at(self, dag: MonitoredDag) -> list[notices.Notice] | None:
        """What there is to say about a DAG. None if it has not run lately, so that its feeds may well have ended."""
        runs = notices.recent_runs(dag, self._now, self._oldest, self._memory.last_run)
        if not (any(runs.values()) if runs else dag.count_runs()):
            log.info("%s has made none of its recent runs, so only its open alerts are watched.", dag.dag_id)
            return None
        return [
            *notices.missed_run(dag.dag_id, runs, self._memory.first_run, self._now),
            *notices.ending_calendars(dag.dag_id, dag.calendars, dag.dag.end_date, self._now),
        ]

    def _announcements(
        self, looks: Mapping[str, Any], errors: Mapping[str, str], imported_at: Mapping[str, datetime]
    ) -> tuple[set[tuple[str, str]], _Jobs]:
        """The notices that were sent and still hold, and the messages that are due."""
        found = [(it, self._dags[name]) for name, each in looks.items() for it in each or ()]
        own = MonitoredDag(self._task.dag, self._context, self._task.notifiers)
        broken = sorted(errors.keys() & imported_at.keys())
        found += [(notices.broken_file(name, errors[name], imported_at[name]), own) for name in broken]
        named = () if isinstance(self._task.recover, bool) or broken else self._task.recover
        unknown = (name for name in named if not (name in self._dags and self._dags[name].gate_tasks))
        found += [(notices.nothing_to_recover(name, self._memory.first_run), own) for name in unknown]
        for notice, dag in found:
            log.warning("%s: %s. Notifiers: %d", notice.title, notice.detail, len(dag.audience))
        addressed = [(notice, audience) for notice, dag in found for audience in dag.audience]
        lasting = {notices.key_of(*it) for it in addressed}
        examined = {*looks, *(name for name, at in imported_at.items() if at == self._now)}
        said = {key for key in self._memory.said if key in lasting or key[0] not in examined}
        return said, {f"message {n}": it for n, it in enumerate(notices.announcements(addressed, said, self._now), 1)}

    def _feeds(self, dags: Sequence[MonitoredDag]) -> dict[str, list[MonitoredGate]]:
        """The gates of each feed, under the name of the first."""
        feeds: dict[tuple[FeedRef, Feed], list[MonitoredGate]] = defaultdict(list)
        for dag, task in ((it, task) for it in dags for task in it.gate_tasks):
            try:
                for gate in dag.gates_of(task):
                    feeds[gate.ref, gate.rendered.feed].append(gate)
            except Exception as error:  # A user's template can raise anything.
                feed = getattr(task, "feed", None)  # A mapped task has none.
                title = spec_of(feed).title if feed else task.task_id
                self._cannot_watch(title, dag.dag_id, f"Only a run knows its feed: {safe_text(str(error))}")
        return {gates[0].name: gates for gates in feeds.values()}

    def _watch(self, gates: Sequence[MonitoredGate], feeds: Iterable[Sequence[MonitoredGate]]) -> watch.WatchedFeed:
        ref, feed = gates[0].ref, gates[0].rendered.feed
        # What a gate had before an edit goes on as its new feed, unless another gate still has it.
        taken = {others[0].ref.id for others in feeds} - {ref.id}
        known = filter(None, (self._memory.feeds.get(gate.name) for gate in gates))
        before = next((it for it in known if it.ledger.feed.id not in taken), None)
        after = self._feed_watch(gates).look(before)
        log.info("%s: %s", ref.title, after.ledger.state)
        if not (spec_of(feed).states_due_time or any(gate.dag.has_run_times for gate in gates)):
            self._cannot_watch(ref.title, gates[0].dag_id, "Its DAG has no run times. Give the feed due= or buffer=.")
        return after

    def _remind(self, dag: MonitoredDag) -> None:
        for gates in self._feeds([dag] if dag.count_runs() else []).values():
            self._feed_watch(gates).remind()

    def _feed_watch(self, gates: Sequence[MonitoredGate]) -> watch.FeedWatch:
        # An incident may also hold up gates that define its feed a little differently.
        with_recovery = partial(with_recovery_of, self._gate_tasks)
        return watch.FeedWatch(gates[0].rendered.feed, gates[0].ref, gates, self._now, self._task.days, with_recovery)

    def _cannot_watch(self, title: str, dag_id: str, problem: str) -> None:
        log.warning("Cannot watch %s, in %s. %s", title, dag_id, problem)
        self._unwatched.append(watch.UnwatchedFeed(title, dag_id, problem))

    def _recoveries(self, live: Sequence[MonitoredDag]) -> _Jobs:
        """A job for each gate that is recovered. Each such gate knows it at once, before any alert speaks of it."""
        chosen, days = self._task.recover, self._task.days
        jobs: _Jobs = {}
        dags = live if chosen is True else [self._dags[name] for name in chosen or () if name in self._dags]
        for dag, gate in ((it, gate) for it in dags for gate in it.gate_tasks):
            try:
                check_gate(gate)
            except ValueError as error:
                log.warning("%s / %s is not recovered: %s", dag.dag_id, gate.task_id, error)
                continue
            gate.recovery_days = days
            job = partial(recover, gate, self._context, self._now, days, dag.notifiers_of(gate))
            jobs[f"the recovery of {dag.dag_id} / {gate.task_id}"] = job
        return jobs


def _side_by_side(jobs: _Jobs) -> dict[str, Any]:
    """The results of the jobs that end in time. The others are logged, and the next run takes them up again."""
    futures = {}
    for name, job in jobs.items():
        futures[name] = in_background(job)
        wait([futures[name]], _HEAD_START_SECONDS)
    wait(futures.values(), _JOB_SECONDS)
    results = {}
    for name, future in futures.items():
        if future.done() and not future.exception():
            results[name] = future.result()
        else:
            cause = repr(future.exception()) if future.done() else f"no answer within {_JOB_SECONDS} seconds"
            log.error("Could not finish with %s: %s", name, safe_text(cause))
    return results
