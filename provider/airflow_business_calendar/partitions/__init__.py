"""Which hours exist in S3, and which are overdue."""

from airflow_business_calendar.partitions.check import check_partitions
from airflow_business_calendar.partitions.inventory import HourSurvey, survey_hours
from airflow_business_calendar.partitions.listing import Lister
from airflow_business_calendar.partitions.report import CompletenessReport, PartitionCheckError, hour_ranges
from airflow_business_calendar.partitions.spec import PartitionSpec

__all__ = [
    "CompletenessReport",
    "HourSurvey",
    "Lister",
    "PartitionCheckError",
    "PartitionSpec",
    "check_partitions",
    "hour_ranges",
    "survey_hours",
]
