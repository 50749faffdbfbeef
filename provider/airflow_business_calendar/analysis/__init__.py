"""What the command line and the pages have to say, as plain values. No Airflow import, and no formatting library."""
