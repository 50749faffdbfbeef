# TRANSITION
from airflow_business_calendar.analysis.plan import CalendarPlan, DagDetails, Plan

__all__ = ["CalendarPlan", "DagDetails", "Plan"]
