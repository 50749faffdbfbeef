"""What differs between the supported Airflow releases."""

from airflow import __version__

AIRFLOW_V_3_1_PLUS = tuple(map(int, __version__.split(".")[:2])) >= (3, 1)
