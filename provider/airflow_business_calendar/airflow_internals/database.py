"""All that the pages ask of Airflow's database and auth manager. It has no public API for a plugin to read them.

The queries check no permission themselves. Each takes the ids of the DAGs that the user may read, and the number of
queries does not depend on how many those are.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.dag import DagModel
from airflow.models.dag_version import DagVersion
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from sqlalchemy import JSON, Text, and_, cast, func, select, type_coerce

from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS

__all__ = ["Database", "GetUserDep", "create_session", "requires_access_dag"]

MOST_REPORTS = 20_000


class ReportRow(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str | None
    stored_at: datetime
    text: str
    """The XCom's JSON as text, so that a value that is not JSON spoils only its own row."""


class Database:
    """Airflow's database, as one user may see it. A report is an XCom under one of ``report_keys``."""

    def __init__(self, session: Any, user: Any, report_keys: Collection[str]) -> None:
        self._session = session
        self._user = user
        self._report_keys = report_keys

    def readable_dag_ids(self) -> list[str]:
        """The DAGs that exist, or whose file only fails to import, and that the user may read."""
        allowed = get_auth_manager().get_authorized_dag_ids(user=self._user)
        current = select(DagModel.dag_id).where(~DagModel.is_stale | DagModel.has_import_errors)
        return sorted(allowed.intersection(self._session.scalars(current)))

    def with_readable_reports(self, dag_ids: Sequence[str]) -> list[str]:
        """Those of ``dag_ids`` whose XComs the user may read."""
        teams = DagModel.get_dag_id_to_team_name_mapping(list(dag_ids)) if AIRFLOW_V_3_2_PLUS else {}
        requests: dict[str, Any] = {
            dag_id: {
                "method": "GET",
                "access_entity": DagAccessEntity.XCOM,
                "details": DagDetails(id=dag_id, team_name=teams.get(dag_id)),
            }
            for dag_id in dag_ids
        }
        manager = get_auth_manager()
        if manager.batch_is_authorized_dag(list(requests.values()), user=self._user):
            return list(dag_ids)
        return [dag_id for dag_id, request in requests.items() if manager.is_authorized_dag(**request, user=self._user)]

    def is_paused(self, dag_id: str) -> bool:
        return bool(self._session.scalar(select(DagModel.is_paused).where(DagModel.dag_id == dag_id)))

    def stored_dag(self, dag_id: str) -> Any:
        """The DAG's newest version, or None. Reading its ``dag`` builds the timetable, which can raise anything."""
        return SerializedDagModel.get(dag_id, session=self._session)

    def reports(self, dag_ids: Collection[str], since: datetime) -> list[ReportRow]:
        """The reports that were stored from ``since`` on, the newest first, up to :data:`MOST_REPORTS`."""
        return self._reports(self._select_reports(dag_ids).where(XComModel.timestamp >= since))

    def last_reports(self, dag_ids: Collection[str], since: datetime) -> list[ReportRow]:
        """Each gate's last report, if it was stored from ``since`` on."""
        gate = XComModel.dag_id, XComModel.task_id, XComModel.map_index
        last = (
            select(*gate, func.max(XComModel.timestamp).label("timestamp"))
            .where(XComModel.key.in_(self._report_keys), XComModel.dag_id.in_(dag_ids), XComModel.timestamp >= since)
            .group_by(*gate)
            .subquery()
        )
        is_last = and_(*(column == last.c[column.key] for column in (*gate, XComModel.timestamp)))
        return self._reports(self._select_reports(dag_ids).join(last, is_last))

    def timetables(self, dag_ids: Collection[str], kind: Any) -> dict[str, Any]:
        """The timetable of each DAG that has one of the class ``kind``. The tasks are not fetched."""
        newest = (
            select(DagVersion.dag_id, func.max(DagVersion.version_number).label("number"))
            .where(DagVersion.dag_id.in_(dag_ids))
            .group_by(DagVersion.dag_id)
            .subquery()
        )
        stored = SerializedDagModel.__table__.c
        data = type_coerce(stored.data, JSON)  # Airflow 3.1 gives the column a type that cannot be indexed.
        query = (
            select(stored.dag_id, data[("dag", "timetable")], stored.data_compressed)
            .join(DagVersion, DagVersion.id == stored.dag_version_id)
            .join(newest, and_(newest.c.dag_id == DagVersion.dag_id, newest.c.number == DagVersion.version_number))
        )
        found, path = {}, f"{kind.__module__}.{kind.__name__}"
        for dag_id, timetable, compressed in self._session.execute(query):
            with suppress(Exception):  # Other timetables, and damaged ones, whose own tab says what is wrong.
                timetable = json.loads(zlib.decompress(compressed))["dag"]["timetable"] if compressed else timetable
                if timetable["__type"] != path:
                    timetable = timetable["__var"]["timetable"]  # as in an AssetOrTimeSchedule
                if timetable["__type"] == path:
                    found[dag_id] = kind.deserialize(timetable["__var"])
        return found

    def _reports(self, query: Any) -> list[ReportRow]:
        rows = self._session.execute(query.order_by(XComModel.timestamp.desc()).limit(MOST_REPORTS))
        return list(map(ReportRow._make, rows))

    def _select_reports(self, dag_ids: Collection[str]) -> Any:
        task_columns = XComModel.dag_id, XComModel.task_id, XComModel.run_id, XComModel.map_index
        is_its_task = and_(*(column == getattr(TaskInstance, column.key) for column in task_columns))
        return (
            select(*task_columns, TaskInstance.state, XComModel.timestamp, cast(XComModel.value, Text))
            .join(TaskInstance, is_its_task)
            .where(XComModel.key.in_(self._report_keys), XComModel.dag_id.in_(dag_ids))
        )
