"""What the pages in Airflow's UI show, worked out from plain values. No store is asked."""
