"""Airflow's moved names are the ones that this Airflow's own code uses."""

import inspect
import re

import pytest
from airflow.sdk.bases import sensor

from airflow_business_calendar import version_compat


@pytest.mark.parametrize("name", re.findall(r"import \w+ as (\w+)", inspect.getsource(version_compat)))
def test_every_name_loads(name):
    assert getattr(version_compat, name) is not None


@pytest.mark.parametrize("name", ["AirflowFailException", "AirflowRescheduleException", "AirflowSkipException"])
def test_an_exception_is_the_one_that_airflows_sensors_raise(name):
    assert getattr(version_compat, name) is getattr(sensor, name)


def test_an_unknown_name_is_an_import_error():
    with pytest.raises(ImportError):
        from airflow_business_calendar.version_compat import AirflowSkipExeption  # noqa: F401
