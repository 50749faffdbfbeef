"""A reference for Airflow's deadline alerts. Airflow stores this module's name and the class's: neither can move."""

from __future__ import annotations

import logging
import warnings
from datetime import UTC, datetime, time, tzinfo
from typing import TYPE_CHECKING, Any, ClassVar, Self

from airflow_business_calendar.airflow_internals.scheduling import stored_run
from airflow_business_calendar.calendars import Calendar, CalendarRangeError, as_calendar, calendar_from_payload
from airflow_business_calendar.clock import zone_name
from airflow_business_calendar.due import Due
from airflow_business_calendar.schedule.arguments import resolve_zone
from airflow_business_calendar.schedule.stops import data_end_warning
from airflow_business_calendar.stored.timetable import DEADLINE, StoredDeadline
from airflow_business_calendar.timetables.calendar import calendar_timetable_in, working_calendar_of
from airflow_business_calendar.timetables.run_facts import business_date_in_context
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS, AIRFLOW_V_3_4_PLUS

if TYPE_CHECKING or AIRFLOW_V_3_2_PLUS:
    from airflow.sdk.definitions.deadline import BaseDeadlineReference
else:
    BaseDeadlineReference = object

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

log = logging.getLogger(__name__)


class BusinessDeadline(BaseDeadlineReference):
    """A time of day, some working days after the run's business date. Give it to ``DeadlineAlert`` as ``reference``.

    A backfill's runs get no deadline. It needs Airflow 3.2.

    :param at: The time of day, such as ``"09:00"``.
    :param business_days: How many working days after the business date. 0 is that day itself.
    :param calendar_id: A calendar or its id. Left out, it is that of the DAG's ``CalendarTimetable``.
    :param timezone: The zone of ``at``. Left out, it is that of ``calendar_id``, or else the DAG's.

    >>> BusinessDeadline("09:00", business_days=2, calendar_id="JPTO")
    BusinessDeadline('09:00', business_days=2, calendar_id='JPTO', timezone='Asia/Tokyo')
    """

    if not AIRFLOW_V_3_4_PLUS:  # From then on, Airflow reads the signature of _evaluate_with, and warns of this.
        required_kwargs: ClassVar[set[str]] = {"dag_id", "run_id"}

    def __init__(
        self,
        at: str | time,
        business_days: int = 0,
        calendar_id: str | Calendar | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        self._due = Due(at, business_days)
        self._calendar = None if calendar_id is None else as_calendar(calendar_id)
        self._timezone = None if timezone is None else zone_name(timezone)
        if self._calendar is None:
            return
        # "NONE" and "ALL" say UTC for want of a place of their own.
        if timezone is None and self._calendar.timezone != "UTC":
            self._timezone = resolve_zone(None, self._calendar)
        consequence = "a later deadline counts closed days too, and may alert early"
        if warning := data_end_warning([self._calendar], datetime.now(UTC).date(), consequence):
            warnings.warn(warning, stacklevel=2)

    def _evaluate_with(self, *, session: Session, dag_id: str, run_id: str) -> datetime | None:
        """Airflow calls this once, as it creates the run. If it raises, the run goes ahead with no deadline."""
        dag, dag_run = stored_run(session, dag_id, run_id)
        if dag_run.run_type == "backfill":
            return None
        business_date = business_date_in_context({"dag": dag, "dag_run": dag_run}, None)
        calendar, timezone = self._calendar_and_zone(dag)
        try:
            return self._due.instant(business_date, calendar, timezone)
        except CalendarRangeError as error:
            log.warning("The deadline for %s is set as early as it can be, since %s", business_date, error)
            return self._due.instant(business_date, None, timezone)

    def _calendar_and_zone(self, dag: Any) -> tuple[Calendar, str]:
        calendar = self._calendar or working_calendar_of(dag, "Give BusinessDeadline a calendar_id, such as 'US'.")
        return calendar, self._timezone or zone_name((calendar_timetable_in(dag.timetable) or dag).timezone)

    def serialize_reference(self) -> dict[str, Any]:
        calendar = self._calendar.to_payload() if self._calendar else None
        stored = StoredDeadline(type(self).__name__, self._due.at, self._due.business_days, calendar, self._timezone)
        return DEADLINE.dump(stored)

    @classmethod
    def deserialize_reference(cls, reference_data: dict[str, Any]) -> Self:
        stored = DEADLINE.load(reference_data, StoredDeadline)
        deadline = cls(stored.at, stored.business_days, timezone=stored.timezone)
        deadline._calendar = calendar_from_payload(stored.calendar) if stored.calendar else None
        return deadline

    def __hash__(self) -> int:
        return hash((self._due, self._calendar, self._timezone))  # Airflow's own fails on the nested calendar.

    def __repr__(self) -> str:
        calendar = self._calendar and self._calendar.label
        return (
            f"BusinessDeadline({self._due.at!r}, business_days={self._due.business_days}, "
            f"calendar_id={calendar!r}, timezone={self._timezone!r})"
        )


def check_deadlines(dag: Any) -> None:
    """Refuse at parse time a deadline that could not be set when a run is created."""
    for alert in getattr(dag, "deadline", None) or ():
        if not isinstance(alert.reference, BusinessDeadline):
            continue
        if not AIRFLOW_V_3_2_PLUS:
            raise ValueError(f"the DAG {dag.dag_id!r} has a BusinessDeadline, which needs Airflow 3.2 or later.")
        alert.reference._calendar_and_zone(dag)
