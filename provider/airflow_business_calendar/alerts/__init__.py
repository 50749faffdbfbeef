"""Who has been told what, and what to say next, in no channel's format.

``grouping`` adds a check's ``Observation`` to the ``Incident`` of its outage. ``decision`` says what each recipient has
yet to hear, and ``wording`` how to put it. The ``Alerter`` takes these steps on a ``SharedRecord``, and hands each
``AlertEvent`` to a ``Channel``.
"""

from airflow_business_calendar.alerts.alerter import Alerter, Channel, DeliveryError, read_incidents
from airflow_business_calendar.alerts.grouping import Observation
from airflow_business_calendar.alerts.lookups import Lookups

__all__ = ["Alerter", "Channel", "DeliveryError", "Lookups", "Observation", "read_incidents"]
