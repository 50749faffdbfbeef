"""Which days are open. ``holidays``, pandas and ``icalendar`` load only when first needed."""

from airflow_business_calendar.calendars.calendar import (
    Calendar,
    WorkingDayCalendar,
    calendar_from_payload,
    how_to_extend,
)
from airflow_business_calendar.calendars.company import load_calendars
from airflow_business_calendar.calendars.doubts import (
    Closure,
    DisputedDay,
    closed_make_up_days,
    disputed_days,
    long_closures,
)
from airflow_business_calendar.calendars.files import read_dates
from airflow_business_calendar.calendars.get_calendar import as_calendar, get_calendar
from airflow_business_calendar.calendars.ids import available_country_calendars, available_exchange_calendars
from airflow_business_calendar.calendars.search import CalendarInfo, describe_calendars
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE
from airflow_business_calendar.calendars.source import (
    NO_CALENDAR,
    CalendarRangeError,
    ExchangeCalendarError,
    Session,
    UnknownCalendarError,
)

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
    "how_to_extend",
    "load_calendars",
    "long_closures",
    "read_dates",
]
