"""What to say about missing hours, and when to stay quiet."""

from airflow_business_calendar.alerts.alerter import Alerter, Channel, DeliveryError, MessageGoneError
from airflow_business_calendar.alerts.incident import Gate, Post
from airflow_business_calendar.alerts.ledger import Ledger
from airflow_business_calendar.alerts.markup import Message, parse_mention
from airflow_business_calendar.alerts.records import Store

__all__ = [
    "Alerter",
    "Channel",
    "DeliveryError",
    "Gate",
    "Ledger",
    "Message",
    "MessageGoneError",
    "Post",
    "Store",
    "parse_mention",
]
