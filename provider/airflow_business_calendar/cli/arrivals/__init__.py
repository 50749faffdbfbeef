"""When a source really delivers, and what to advise from that. No Airflow import."""
