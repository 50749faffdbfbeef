# TRANSITION
from airflow_business_calendar.schedule.run_times import RunTimes


def Firings(days, times):
    return RunTimes(days, times, times._clock)
