"""What the command line and the pages have to say, as plain values. Only ``loading`` imports Airflow."""
