"""Which days are open. ``holidays``, pandas and ``icalendar`` load only when first needed."""

from airflow_business_calendar.calendars.calendar import Calendar, WorkingDayCalendar, calendar_from_payload
from airflow_business_calendar.calendars.company import load_calendars
from airflow_business_calendar.calendars.disputes import DisputedDay, disputed_days
from airflow_business_calendar.calendars.errors import CalendarRangeError, ExchangeCalendarError, UnknownCalendarError
from airflow_business_calendar.calendars.files import read_dates
from airflow_business_calendar.calendars.get_calendar import as_calendar, get_calendar
from airflow_business_calendar.calendars.ids import available_country_calendars, available_exchange_calendars
from airflow_business_calendar.calendars.own_closures import Closure, closed_make_up_days, long_closures
from airflow_business_calendar.calendars.search import CalendarInfo, describe_calendars
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE
from airflow_business_calendar.calendars.source import NO_CALENDAR, Session

__all__ = [
    "CALENDARS_FILE_VARIABLE",
    "NO_CALENDAR",
    "Calendar",
    "CalendarInfo",
    "CalendarRangeError",
    "Closure",
    "DisputedDay",
    "ExchangeCalendarError",
    "Session",
    "UnknownCalendarError",
    "WorkingDayCalendar",
    "as_calendar",
    "available_country_calendars",
    "available_exchange_calendars",
    "calendar_from_payload",
    "closed_make_up_days",
    "describe_calendars",
    "disputed_days",
    "get_calendar",
    "load_calendars",
    "long_closures",
    "read_dates",
]
