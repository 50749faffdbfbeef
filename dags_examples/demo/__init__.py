"""The demo: a real Airflow, local stand-ins for S3 and Slack, and scenarios that run the example DAGs."""
