"""The runs of a schedule, from flags or from a DAG file. Only ``dag_files`` and ``foreign`` import Airflow."""
