"""Which days are open. ``holidays``, pandas and ``icalendar`` load only when first needed."""

from airflow_business_calendar.calendars.calendar import Calendar, WorkingDayCalendar, calendar_from_payload
from airflow_business_calendar.calendars.errors import CalendarRangeError, ExchangeCalendarError, UnknownCalendarError
from airflow_business_calendar.calendars.files import read_dates
from airflow_business_calendar.calendars.get_calendar import as_calendar, get_calendar
from airflow_business_calendar.calendars.ids import available_country_calendars, available_exchange_calendars
from airflow_business_calendar.calendars.search import CalendarInfo, describe_calendars
from airflow_business_calendar.calendars.source import NO_CALENDAR, Session

__all__ = [
    "NO_CALENDAR",
    "Calendar",
    "CalendarInfo",
    "CalendarRangeError",
    "ExchangeCalendarError",
    "Session",
    "UnknownCalendarError",
    "WorkingDayCalendar",
    "as_calendar",
    "available_country_calendars",
    "available_exchange_calendars",
    "calendar_from_payload",
    "describe_calendars",
    "get_calendar",
    "read_dates",
]
