"""All that the pages ask of Airflow's database and auth manager. It has no public API for a plugin to read them.

The queries check no permission themselves. Each takes the ids of the DAGs that the user may read, and the number of
queries does not depend on how many those are. None sorts rows that hold a report: MySQL's sort buffer is too small.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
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
from sqlalchemy import Text, and_, cast, exists, func, or_, select, union

from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS

__all__ = ["AirflowDatabase", "GetUserDep", "create_session", "requires_access_dag"]

MOST_REPORTS = 20_000

_LONGEST_SILENCE = timedelta(days=100)  # after which a gate that has no open gap is taken to be gone
_XCOM, _TASK, _RUN = XComModel.__table__, TaskInstance.__table__, DagRun.__table__
_TASK_KEY = ("dag_id", "task_id", "run_id", "map_index")


class AirflowDatabase:
    """Airflow's database, as one user may see it. A gate leaves its outcome under one XCom key, and waits under one."""

    def __init__(self, session: Any, user: Any, outcome_key: str, waiting_key: str) -> None:
        self._session, self._user, self._keys = session, user, (outcome_key, waiting_key)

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
        source, is_report = _text(_XCOM.c.value["source"]), _XCOM.c.key.in_(self._keys)
        own = list(self._session.scalars(select(source).where(is_report, _XCOM.c.dag_id == dag_id).distinct()))
        query = select(_XCOM.c.dag_id).where(is_report, _XCOM.c.dag_id.in_(dag_ids), source.in_(own))
        return list({dag_id, *self._session.scalars(query.distinct())})

    def gate_tasks(self, dag_ids: Collection[str], since: datetime, until: datetime) -> tuple[list[Any], bool]:
        """The fields of a ``GateTask`` for each task that bears on this time, and whether healthy ones are left out.

        Those are the tasks that ran in it or checked a part of it, up to :data:`MOST_REPORTS`. At any age, they are
        each gate's last task, each whose report is not complete, and all others that checked the same data.
        """
        outcome, so_far, returned, task = _XCOM.alias(), _XCOM.alias(), _XCOM.alias(), _TASK.c
        is_report = and_(_XCOM.c.key.in_(self._keys), _XCOM.c.dag_id.in_(dag_ids))
        newest = select(_XCOM.c.timestamp).where(is_report, _XCOM.c.timestamp.between(since, until))
        cut = self._session.scalar(newest.order_by(_XCOM.c.timestamp.desc()).offset(MOST_REPORTS).limit(1))
        since = cut or since

        gates = select(_XCOM.c.dag_id, _XCOM.c.task_id).where(is_report).distinct().subquery()
        with_reports = _TASK.outerjoin(outcome, _of_task(outcome, self._keys[0])).outerjoin(
            so_far, and_(_of_task(so_far, self._keys[1]), outcome.c.key.is_(None))
        )

        def field(*path: str) -> Any:
            return func.coalesce(*(_text(each.c.value[path]) for each in (outcome, so_far)))

        stored_at = func.coalesce(outcome.c.timestamp, so_far.c.timestamp)
        is_incomplete = and_(stored_at.is_not(None), func.coalesce(field("complete"), "").not_in(("true", "1")))
        brief = (
            select(
                *(task[name] for name in ("id", "dag_id", "task_id", "state")),
                func.coalesce(stored_at, task.updated_at).label("at"),
                field("source").label("source"),
                field("window", "start").label("start"),
                field("window", "end").label("end"),
                or_(is_incomplete, and_(stored_at.is_not(None), task.state == "failed")).label("is_open"),
            )
            .select_from(with_reports.join(gates, and_(task.dag_id == gates.c.dag_id, task.task_id == gates.c.task_id)))
            .cte("brief")
        )
        it, opened = brief.c, brief.alias().c
        last = select(it.dag_id, it.task_id, func.max(it.at).label("at")).group_by(it.dag_id, it.task_id)
        lasts = last.where(it.source.is_not(None), it.state != "skipped", it.at > since - _LONGEST_SILENCE).subquery().c
        # A window is stored as ISO text in UTC, whose order is that of time.
        is_in_time = or_(it.at.between(since, until), and_(it.end > since.isoformat(), it.start < until.isoformat()))
        wanted = union(
            select(it.id).where(or_(it.is_open, is_in_time)),
            select(it.id).where(*(it[name] == column for name, column in lasts.items())),
            select(it.id).where(
                opened.is_open, it.source == opened.source, it.start < opened.end, opened.start < it.end
            ),
        ).subquery()
        query = select(
            *(task[name] for name in (*_TASK_KEY, "state", "updated_at")),
            # As text, so that a value that is no report spoils only its own row.
            func.coalesce(cast(outcome.c.value, Text), cast(so_far.c.value, Text)),
            exists().where(_of_task(returned, "return_value")),
            func.coalesce(cast(_RUN.c.conf, Text), "null").not_in(("null", "{}")),
        ).select_from(
            with_reports.join(wanted, task.id == wanted.c.id).join(
                _RUN, and_(_RUN.c.dag_id == task.dag_id, _RUN.c.run_id == task.run_id)
            )
        )
        return self._session.execute(query).all(), cut is not None

    def latest_xcom(self, dag_id: str, key: str) -> Any:
        """Its JSON text, or None."""
        is_it = and_(_XCOM.c.dag_id == dag_id, _XCOM.c.key == key)
        latest = self._session.scalar(select(func.max(_XCOM.c.timestamp)).where(is_it))
        return self._session.scalar(select(cast(_XCOM.c.value, Text)).where(is_it, _XCOM.c.timestamp == latest))

    def variables(self, *prefixes: str) -> dict[str, str]:
        found = self._session.scalars(select(Variable).where(or_(*map(Variable.key.startswith, prefixes))))
        return {variable.key: variable.val or "" for variable in found}

    def set_variable(self, key: str, value: str, description: str) -> None:
        Variable.set(key, value, description, session=self._session)


def _of_task(xcom: Any, key: str) -> Any:
    return and_(xcom.c.key == key, *(xcom.c[name] == _TASK.c[name] for name in _TASK_KEY))


def _text(json_field: Any) -> Any:
    return cast(json_field.as_string(), Text)
