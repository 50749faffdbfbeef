"""Which hours exist in S3, and which are overdue."""

from airflow_business_calendar.partitions.report import CompletenessReport, PartitionCheckError, hour_ranges

__all__ = ["CompletenessReport", "PartitionCheckError", "hour_ranges"]
