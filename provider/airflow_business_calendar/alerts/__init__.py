"""Incidents, and what to say about them, in no channel's format.

A task's report becomes an ``Observation``. The ``Alerter`` adds it to the feed's incidents by the rules in
``grouping``, and gives a ``Channel`` an ``AlertEvent`` for whatever its recipients have yet to hear.
"""

from airflow_business_calendar.alerts.alerter import Alerter
from airflow_business_calendar.alerts.events import AlertEvent, Channel, DeliveryError, EventKind
from airflow_business_calendar.alerts.incident import Incident, MessageRef, TaskRef
from airflow_business_calendar.alerts.observation import Observation
from airflow_business_calendar.alerts.store import KEY_PREFIX, read_incidents
from airflow_business_calendar.alerts.wording import summarize

__all__ = [
    "KEY_PREFIX",
    "AlertEvent",
    "Alerter",
    "Channel",
    "DeliveryError",
    "EventKind",
    "Incident",
    "MessageRef",
    "Observation",
    "TaskRef",
    "read_incidents",
    "summarize",
]
