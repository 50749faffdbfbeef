"""The ``business-calendar`` command. Every ``airflow`` command imports this package, so it imports nothing."""
