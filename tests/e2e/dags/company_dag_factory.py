"""An Airflow DAG from dag-factory's YAML, which the test writes beside the company's calendars."""

import os
from pathlib import Path

from dagfactory import load_yaml_dags

folder = Path(os.environ["COMPANY_FOLDER"])
os.environ["AIRFLOW__BUSINESS_CALENDAR__CALENDARS_FILE"] = str(folder / "calendars.yaml")
load_yaml_dags(globals(), config_filepath=str(folder / "dags.yaml"), defaults_config_path=str(folder))
