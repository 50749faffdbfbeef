"""Business-day schedules, a gate that waits for complete data, and one alert for each outage, for Apache Airflow.

Names load on first use, so this module imports where Airflow is not installed and costs a DAG file nothing.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# The public names. Type checkers read these imports, and so does ``_modules_of_names``.
if TYPE_CHECKING:
    from airflow_business_calendar.calendars import get_calendar as get_calendar
    from airflow_business_calendar.calendars.calendar import Calendar as Calendar
    from airflow_business_calendar.calendars.calendar import WorkingDayCalendar as WorkingDayCalendar
    from airflow_business_calendar.calendars.company import load_calendars as load_calendars
    from airflow_business_calendar.calendars.files import read_dates as read_dates
    from airflow_business_calendar.calendars.ids import available_country_calendars as available_country_calendars
    from airflow_business_calendar.calendars.ids import available_exchange_calendars as available_exchange_calendars
    from airflow_business_calendar.calendars.source import NO_CALENDAR as NO_CALENDAR
    from airflow_business_calendar.calendars.source import CalendarRangeError as CalendarRangeError
    from airflow_business_calendar.calendars.source import ExchangeCalendarError as ExchangeCalendarError
    from airflow_business_calendar.calendars.source import UnknownCalendarError as UnknownCalendarError
    from airflow_business_calendar.clock import Window as Window
    from airflow_business_calendar.deadlines import BusinessDeadline as BusinessDeadline
    from airflow_business_calendar.due import Due as Due
    from airflow_business_calendar.feeds import CompletenessReport as CompletenessReport
    from airflow_business_calendar.feeds import Feed as Feed
    from airflow_business_calendar.feeds import Manifest as Manifest
    from airflow_business_calendar.feeds import Partition as Partition
    from airflow_business_calendar.feeds import PartitionCheckError as PartitionCheckError
    from airflow_business_calendar.feeds import Table as Table
    from airflow_business_calendar.feeds import check_partitions as check_partitions
    from airflow_business_calendar.macros import add_business_days as add_business_days
    from airflow_business_calendar.macros import business_date as business_date
    from airflow_business_calendar.macros import business_period as business_period
    from airflow_business_calendar.macros import data_window as data_window
    from airflow_business_calendar.macros import previous_business_day as previous_business_day
    from airflow_business_calendar.monitor.monitor_dag import monitor_dag as monitor_dag
    from airflow_business_calendar.monitor.recovery_dag import recovery_dag as recovery_dag
    from airflow_business_calendar.notifications.notify import Notify as Notify
    from airflow_business_calendar.notifications.slack import MissingHoursSlackNotifier as MissingHoursSlackNotifier
    from airflow_business_calendar.operators.branch import BranchWorkingDayOperator as BranchWorkingDayOperator
    from airflow_business_calendar.operators.partition_check import PartitionCheckOperator as PartitionCheckOperator
    from airflow_business_calendar.rules.builders import between as between
    from airflow_business_calendar.rules.builders import build_rules as build_rules
    from airflow_business_calendar.rules.builders import business_days_after as business_days_after
    from airflow_business_calendar.rules.builders import business_days_before as business_days_before
    from airflow_business_calendar.rules.builders import calendar_days_after as calendar_days_after
    from airflow_business_calendar.rules.builders import calendar_days_before as calendar_days_before
    from airflow_business_calendar.rules.builders import each_holiday as each_holiday
    from airflow_business_calendar.rules.builders import every_nth_business_day as every_nth_business_day
    from airflow_business_calendar.rules.builders import roll as roll
    from airflow_business_calendar.rules.builders import rrule as rrule
    from airflow_business_calendar.rules.builders import run_at as run_at
    from airflow_business_calendar.rules.builders import weekday_after as weekday_after
    from airflow_business_calendar.rules.builders import weekday_before as weekday_before
    from airflow_business_calendar.rules.dict_builders import BUSINESS_DAY_RULES as BUSINESS_DAY_RULES
    from airflow_business_calendar.rules.dict_builders import PRESET_ALIASES as PRESET_ALIASES
    from airflow_business_calendar.rules.dict_builders import PRESET_LOOKUP as PRESET_LOOKUP
    from airflow_business_calendar.rules.dict_builders import nth_business_day as nth_business_day
    from airflow_business_calendar.rules.dict_builders import nth_business_day_from_end as nth_business_day_from_end
    from airflow_business_calendar.rules.dict_builders import on_dates as on_dates
    from airflow_business_calendar.rules.dict_builders import simple_rule as simple_rule
    from airflow_business_calendar.rules.dict_builders import verbose_rule as verbose_rule
    from airflow_business_calendar.rules.periods import Period as Period
    from airflow_business_calendar.rules.periods import RetailPeriods as RetailPeriods
    from airflow_business_calendar.rules.periods import period_for as period_for
    from airflow_business_calendar.rules.rule import ScheduleRule as ScheduleRule
    from airflow_business_calendar.rules.selected_days import resolve_rules as resolve_rules
    from airflow_business_calendar.rules.vocabulary import Count as Count
    from airflow_business_calendar.rules.vocabulary import Frequency as Frequency
    from airflow_business_calendar.rules.vocabulary import Kind as Kind
    from airflow_business_calendar.rules.vocabulary import Scope as Scope
    from airflow_business_calendar.rules.vocabulary import StartDay as StartDay
    from airflow_business_calendar.rules.vocabulary import Substitution as Substitution
    from airflow_business_calendar.rules.vocabulary import Weekday as Weekday
    from airflow_business_calendar.sensors.completeness import MissingHoursError as MissingHoursError
    from airflow_business_calendar.sensors.completeness import (
        PartitionCompletenessSensor as PartitionCompletenessSensor,
    )
    from airflow_business_calendar.sensors.upstream import upstream_run as upstream_run
    from airflow_business_calendar.sensors.working_day import WorkingDaySensor as WorkingDaySensor
    from airflow_business_calendar.times_of_day import market_close as market_close
    from airflow_business_calendar.times_of_day import market_open as market_open
    from airflow_business_calendar.timetables.calendar import CalendarTimetable as CalendarTimetable


def _modules_of_names() -> dict[str, str]:
    nodes = ast.walk(ast.parse(Path(__file__).read_bytes()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.name: str(node.module) for node in imports for name in node.names if name.asname}


_MODULE_OF = _modules_of_names()

if not TYPE_CHECKING:  # A type checker would take every misspelt name for one that loads.
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
