"""Every patch of Airflow and every use of its private APIs, each with its reason."""
