"""Business-day schedules, a gate that waits for complete data, and one alert for each outage, for Apache Airflow.

Names load on first use, so this module imports where Airflow is not installed and costs a DAG file nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import (
        NO_CALENDAR,
        Calendar,
        CalendarRangeError,
        ExchangeCalendarError,
        UnknownCalendarError,
        WorkingDayCalendar,
        available_country_calendars,
        available_exchange_calendars,
        get_calendar,
        load_calendars,
        read_dates,
    )
    from airflow_business_calendar.clock import Window
    from airflow_business_calendar.deadlines import BusinessDeadline
    from airflow_business_calendar.due import Due
    from airflow_business_calendar.feeds import (
        CompletenessReport,
        Feed,
        Manifest,
        Partition,
        PartitionCheckError,
        Table,
        check_partitions,
    )
    from airflow_business_calendar.macros import (
        add_business_days,
        business_date,
        business_period,
        data_window,
        previous_business_day,
    )
    from airflow_business_calendar.monitor.recovery_dag import recovery_dag
    from airflow_business_calendar.notifications.notify import Notify
    from airflow_business_calendar.notifications.slack import MissingHoursSlackNotifier
    from airflow_business_calendar.operators.branch import BranchWorkingDayOperator
    from airflow_business_calendar.operators.partition_check import PartitionCheckOperator
    from airflow_business_calendar.rules import (
        BUSINESS_DAY_RULES,
        PRESET_ALIASES,
        PRESET_LOOKUP,
        Count,
        Frequency,
        Kind,
        Period,
        RetailPeriods,
        ScheduleRule,
        Scope,
        StartDay,
        Substitution,
        Weekday,
        between,
        build_rules,
        business_days_after,
        business_days_before,
        calendar_days_after,
        calendar_days_before,
        each_holiday,
        every_nth_business_day,
        nth_business_day,
        nth_business_day_from_end,
        on_dates,
        period_for,
        resolve_rules,
        roll,
        rrule,
        run_at,
        simple_rule,
        verbose_rule,
        weekday_after,
        weekday_before,
    )
    from airflow_business_calendar.schedule import market_close, market_open
    from airflow_business_calendar.sensors.completeness import MissingHoursError, PartitionCompletenessSensor
    from airflow_business_calendar.sensors.upstream import upstream_run
    from airflow_business_calendar.sensors.working_day import WorkingDaySensor
    from airflow_business_calendar.timetables.calendar import CalendarTimetable

__all__ = [
    "BUSINESS_DAY_RULES",
    "NO_CALENDAR",
    "PRESET_ALIASES",
    "PRESET_LOOKUP",
    "BranchWorkingDayOperator",
    "BusinessDeadline",
    "Calendar",
    "CalendarRangeError",
    "CalendarTimetable",
    "CompletenessReport",
    "Count",
    "Due",
    "ExchangeCalendarError",
    "Feed",
    "Frequency",
    "Kind",
    "Manifest",
    "MissingHoursError",
    "MissingHoursSlackNotifier",
    "Notify",
    "Partition",
    "PartitionCheckError",
    "PartitionCheckOperator",
    "PartitionCompletenessSensor",
    "Period",
    "RetailPeriods",
    "ScheduleRule",
    "Scope",
    "StartDay",
    "Substitution",
    "Table",
    "UnknownCalendarError",
    "Weekday",
    "Window",
    "WorkingDayCalendar",
    "WorkingDaySensor",
    "add_business_days",
    "available_country_calendars",
    "available_exchange_calendars",
    "between",
    "build_rules",
    "business_date",
    "business_days_after",
    "business_days_before",
    "business_period",
    "calendar_days_after",
    "calendar_days_before",
    "check_partitions",
    "data_window",
    "each_holiday",
    "every_nth_business_day",
    "get_calendar",
    "load_calendars",
    "market_close",
    "market_open",
    "nth_business_day",
    "nth_business_day_from_end",
    "on_dates",
    "period_for",
    "previous_business_day",
    "read_dates",
    "recovery_dag",
    "resolve_rules",
    "roll",
    "rrule",
    "run_at",
    "simple_rule",
    "upstream_run",
    "verbose_rule",
    "weekday_after",
    "weekday_before",
]

_EXPORTS = {
    "calendars": [
        "NO_CALENDAR",
        "Calendar",
        "CalendarRangeError",
        "ExchangeCalendarError",
        "UnknownCalendarError",
        "WorkingDayCalendar",
        "available_country_calendars",
        "available_exchange_calendars",
        "get_calendar",
        "load_calendars",
        "read_dates",
    ],
    "clock": ["Window"],
    "deadlines": ["BusinessDeadline"],
    "due": ["Due"],
    "macros": ["add_business_days", "business_date", "business_period", "data_window", "previous_business_day"],
    "notifications.notify": ["Notify"],
    "notifications.slack": ["MissingHoursSlackNotifier"],
    "operators.branch": ["BranchWorkingDayOperator"],
    "operators.partition_check": ["PartitionCheckOperator"],
    "feeds": [
        "CompletenessReport",
        "Feed",
        "Manifest",
        "Partition",
        "PartitionCheckError",
        "Table",
        "check_partitions",
    ],
    "monitor.recovery_dag": ["recovery_dag"],
    "rules": [
        "BUSINESS_DAY_RULES",
        "PRESET_ALIASES",
        "PRESET_LOOKUP",
        "Count",
        "Frequency",
        "Kind",
        "Period",
        "RetailPeriods",
        "ScheduleRule",
        "Scope",
        "StartDay",
        "Substitution",
        "Weekday",
        "between",
        "build_rules",
        "business_days_after",
        "business_days_before",
        "calendar_days_after",
        "calendar_days_before",
        "each_holiday",
        "every_nth_business_day",
        "nth_business_day",
        "nth_business_day_from_end",
        "on_dates",
        "period_for",
        "resolve_rules",
        "roll",
        "rrule",
        "run_at",
        "simple_rule",
        "verbose_rule",
        "weekday_after",
        "weekday_before",
    ],
    "schedule": ["market_close", "market_open"],
    "sensors.completeness": ["MissingHoursError", "PartitionCompletenessSensor"],
    "sensors.upstream": ["upstream_run"],
    "sensors.working_day": ["WorkingDaySensor"],
    "timetables.calendar": ["CalendarTimetable"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
