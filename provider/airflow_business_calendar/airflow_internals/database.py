"""All that the pages ask of Airflow's database and auth manager. It has no public API for a plugin to read them.

The queries check no permission themselves. Each takes the ids of the DAGs that the user may read, and the number of
queries does not depend on how many those are. None sorts rows that hold a report: MySQL's sort buffer is too small.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.dag import DagModel, DagTag
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.variable import Variable
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from sqlalchemy import Text, and_, bindparam, cast, exists, func, or_, select, union

from airflow_business_calendar.feeds.run_history import RECOVERY_PREFIX
from airflow_business_calendar.stored.report import WAITING_XCOM_KEY, XCOM_KEY
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS, AIRFLOW_V_3_4_PLUS

__all__ = ["AirflowDatabase", "GetUserDep", "create_session", "requires_access_dag"]

MOST_REPORTS = 20_000

_KEYS = (XCOM_KEY, WAITING_XCOM_KEY)
_STOPPED = ("failed", "upstream_failed")
_LONGEST_SILENCE = timedelta(days=100)  # after which a gate that has no open gap is taken to be gone
_XCOM: Any = XComModel.__table__
_TASK: Any = TaskInstance.__table__
_RUN = DagRun.__table__
if AIRFLOW_V_3_4_PLUS:  # It keeps earlier tries beside the latest, with their XComs, and has renamed map_index.
    _TASK = select(_TASK, _TASK.c.region_index.label("map_index")).where(_TASK.c.working_set).subquery()
    _XCOM = select(_XCOM).join(_TASK, _TASK.c.id == _XCOM.c.task_instance_id).subquery()
_TASK_KEY = ("dag_id", "task_id", "run_id", "map_index")
_IS_REPORT = _XCOM.c.key.in_(_KEYS)
_IN_ITS_RUN = and_(_RUN.c.dag_id == _TASK.c.dag_id, _RUN.c.run_id == _TASK.c.run_id)


class AirflowDatabase:
    """Airflow's database, as one user may see it."""

    def __init__(self, session: Any, user: Any) -> None:
        self._session, self._user = session, user

    def dags(self) -> dict[str, tuple[Any, ...]]:
        """The fields of a ``DagInfo`` for every DAG that exists, or whose file only fails to import."""
        tags = defaultdict(list)
        for dag_id, tag in self._session.execute(select(DagTag.dag_id, DagTag.name)):
            tags[dag_id].append(tag)
        is_broken = DagModel.is_stale | DagModel.has_import_errors
        words = func.coalesce(func.nullif(DagModel.timetable_description, ""), DagModel.timetable_summary)
        fields = DagModel.is_paused, is_broken, DagModel.next_dagrun_create_after, DagModel.owners, DagModel.description
        query = select(DagModel.dag_id, *fields, words).where(~DagModel.is_stale | DagModel.has_import_errors)
        return {dag_id: (*row, tags[dag_id]) for dag_id, *row in self._session.execute(query)}

    def allowed_dags(self, method: Any) -> set[str]:
        """The ids of the DAGs that the user may read, with ``GET``, or edit, with ``PUT``."""
        return set(get_auth_manager().get_authorized_dag_ids(user=self._user, method=method))

    def with_readable(self, dag_ids: Collection[str], *entities: str) -> list[str]:
        """Those of ``dag_ids`` in which the user may read all of these, such as ``XCOM``."""
        teams = DagModel.get_dag_id_to_team_name_mapping(list(dag_ids)) if AIRFLOW_V_3_2_PLUS else {}

        def may_read(*some: str) -> bool:
            details = [DagDetails(id=dag_id, team_name=teams.get(dag_id)) for dag_id in some]
            kinds = [DagAccessEntity[entity] for entity in entities]
            asked: Any = [{"method": "GET", "access_entity": kind, "details": it} for it in details for kind in kinds]
            return bool(get_auth_manager().batch_is_authorized_dag(asked, user=self._user))

        return list(dag_ids if may_read(*dag_ids) else filter(may_read, dag_ids))

    def stored_dag(self, dag_id: str) -> Any:
        """The DAG's newest version, or None. Reading its ``dag`` builds the timetable, which can raise anything."""
        return SerializedDagModel.get(dag_id, session=self._session)

    def runs(self, dag_id: str, since: datetime, until: datetime) -> list[Any]:
        run = _RUN.c
        query = select(run.run_id, run.run_after, run.state).where(run.dag_id == dag_id)
        return list(self._session.execute(query.where(run.run_after.between(since, until)).order_by(run.run_after)))

    def sharing_a_source(self, dag_id: str, dag_ids: Collection[str]) -> list[str]:
        """Those of ``dag_ids`` with a report on a pattern that ``dag_id`` has one on."""
        source = _text(_XCOM.c.value["source"])
        own = list(self._session.scalars(select(source).where(_IS_REPORT, _XCOM.c.dag_id == dag_id).distinct()))
        query = select(_XCOM.c.dag_id).where(_IS_REPORT, _XCOM.c.dag_id.in_(dag_ids), source.in_(own))
        return list({dag_id, *self._session.scalars(query.distinct())})

    def gate_tasks(self, dag_ids: Collection[str], since: datetime, until: datetime) -> tuple[list[Any], bool]:
        """The fields of a ``GateTask`` for each task that bears on this time, and whether healthy ones are left out.

        Those are the tasks that changed in it, up to :data:`MOST_REPORTS`, and at any age those that failed or never
        ran, those of recovery runs, and those that a search of all reports finds.
        """
        task = _TASK.c
        gates = select(_XCOM.c.task_id).where(_IS_REPORT, _XCOM.c.dag_id.in_(dag_ids)).distinct()
        is_gate = and_(task.dag_id.in_(dag_ids), task.task_id.in_(list(self._session.scalars(gates))))
        newest = select(task.updated_at).where(is_gate, task.updated_at.between(since, until))
        cut = self._session.scalar(newest.order_by(task.updated_at.desc()).offset(MOST_REPORTS).limit(1))
        since = cut or since

        # The search is slow. What changed after the last one is read anyway, so that serves until an old window fails.
        search, now = _last_search(frozenset(dag_ids)), datetime.now(UTC)
        if not (search.at and since < search.at and now < until) or self._old_window_failed(is_gate, search.at, since):
            search.runs, search.at = self._search(dag_ids, since, until), now

        is_wanted = or_(
            task.updated_at.between(since, until),
            task.state.in_(_STOPPED),
            task.run_id.startswith(RECOVERY_PREFIX),
            _RUN.c.id.in_(bindparam("runs", search.runs, expanding=True, literal_execute=True)),
        )
        query = select(
            *(task[name] for name in (*_TASK_KEY, "state", "updated_at")),
            _of_report(cast(_XCOM.c.value, Text)),  # As text, so that a value that is no report spoils only its row.
            exists().where(_is_xcom_of_task("return_value")),
            func.coalesce(cast(_RUN.c.conf, Text), "null").not_in(("null", "{}")),
        )
        return self._session.connection().execute(query.where(is_gate, _IN_ITS_RUN, is_wanted)).all(), bool(cut)

    def _search(self, dag_ids: Collection[str], since: datetime, until: datetime) -> list[int]:
        """The runs with a gate's last report, an open one, one on an open one's data, or one on a part of this time."""
        report, task = _XCOM.alias().c, _TASK.c
        outcome = exists().where(_XCOM.c.key == XCOM_KEY, *(_XCOM.c[name] == report[name] for name in _TASK_KEY))
        is_latest = and_(report.key.in_(_KEYS), or_(report.key == XCOM_KEY, ~outcome))
        is_incomplete = func.coalesce(_text(report.value["complete"]), "").not_in(("true", "1"))
        brief = (
            select(
                *(report[name] for name in ("dag_run_id", "dag_id", "task_id", "timestamp")),
                _text(report.value["source"]).label("source"),
                _text(report.value["window", "start"]).label("start"),
                _text(report.value["window", "end"]).label("end"),
                or_(is_incomplete, task.state == "failed").label("is_open"),
                task.state,
                task.updated_at,
            )
            .where(is_latest, report.dag_id.in_(dag_ids), *(report[name] == task[name] for name in _TASK_KEY))
            .cte("brief")
        )
        it, opened, runs = brief.c, brief.alias().c, select(brief.c.dag_run_id)
        last = select(it.dag_id, it.task_id, func.max(it.timestamp).label("timestamp")).group_by(it.dag_id, it.task_id)
        last = last.where(it.source.is_not(None), it.state != "skipped", it.timestamp > since - _LONGEST_SILENCE)
        # A window is stored as ISO text in UTC, whose order is that of time.
        is_in_time = and_(it.end > since.isoformat(), it.start < until.isoformat())
        found = union(
            runs.where(or_(it.is_open, and_(is_in_time, ~it.updated_at.between(since, until)))),
            runs.where(*(it[name] == column for name, column in last.subquery().c.items())),
            runs.where(opened.is_open, it.source == opened.source, it.start < opened.end, opened.start < it.end),
        )
        return list(self._session.scalars(found))

    def _old_window_failed(self, is_gate: Any, after: datetime, since: datetime) -> bool:
        """Whether a gate has since been stopped on a window that is unknown, or that began before ``since``."""
        task, start = _TASK.c, _of_report(_text(_XCOM.c.value["window", "start"]))
        has_ended = and_(task.state.in_((*_STOPPED, "skipped")), task.updated_at > after)
        is_old = or_(start < since.isoformat(), and_(start.is_(None), task.state.in_(_STOPPED)))
        return bool(self._session.scalar(select(_RUN.c.id).where(is_gate, _IN_ITS_RUN, has_ended, is_old).limit(1)))

    def variables(self, *prefixes: str) -> dict[str, str]:
        found = self._session.scalars(select(Variable).where(or_(*map(Variable.key.startswith, prefixes))))
        return {variable.key: variable.val or "" for variable in found}

    def set_variable(self, key: str, value: str, description: str) -> None:
        Variable.set(key, value, description, session=self._session)


@lru_cache(maxsize=1000)
def _last_search(_dag_ids: frozenset[str]) -> SimpleNamespace:
    """When this process last searched the reports of these DAGs, and the runs that it found."""
    return SimpleNamespace(at=None, runs=[])


def _of_report(column: Any) -> Any:
    """That of a task's outcome or, without one, of what it had found when it began to wait."""
    return func.coalesce(*(select(column).where(_is_xcom_of_task(key)).scalar_subquery() for key in _KEYS))


def _is_xcom_of_task(key: str) -> Any:
    of_task = (_XCOM.c[name] == _TASK.c[name] for name in ("task_id", "map_index"))
    return and_(_XCOM.c.dag_run_id == _RUN.c.id, *of_task, _XCOM.c.key == key)


def _text(json_field: Any) -> Any:
    return cast(json_field.as_string(), Text)
