"""What can be wrong with a DAG's schedule. No Airflow import."""
