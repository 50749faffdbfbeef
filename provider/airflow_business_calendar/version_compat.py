"""What differs between the supported Airflow releases. Import from here whatever Airflow has moved.

It asks nothing of the common-compat provider, which managed services pin to releases that lack these names.
Each name loads on first use, so importing this module costs the scheduler nothing.
"""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow import __version__

if TYPE_CHECKING:
    from airflow.sdk import BaseHook as BaseHook
    from airflow.sdk.bases.branch import BaseBranchOperator as BaseBranchOperator
    from airflow.sdk.configuration import conf as conf
    from airflow.sdk.exceptions import AirflowException as AirflowException
    from airflow.sdk.exceptions import AirflowFailException as AirflowFailException
    from airflow.sdk.exceptions import AirflowNotFoundException as AirflowNotFoundException
    from airflow.sdk.exceptions import AirflowRescheduleException as AirflowRescheduleException
    from airflow.sdk.exceptions import AirflowSensorTimeout as AirflowSensorTimeout
    from airflow.sdk.exceptions import AirflowSkipException as AirflowSkipException
    from airflow.sdk.exceptions import AirflowTaskTimeout as AirflowTaskTimeout
    from airflow.sdk.exceptions import XComNotFound as XComNotFound
    from airflow.sdk.observability.stats import Stats as Stats

_RELEASE = tuple(map(int, __version__.split(".")[:2]))
AIRFLOW_V_3_1_PLUS = _RELEASE >= (3, 1)
AIRFLOW_V_3_2_PLUS = _RELEASE >= (3, 2)
AIRFLOW_V_3_3_PLUS = _RELEASE >= (3, 3)
AIRFLOW_V_3_4_PLUS = _RELEASE >= (3, 4)

# The modules that have held each name, newest first. Any other name is that of an exception.
_HOMES = {
    "BaseBranchOperator": ("airflow.sdk.bases.branch", "airflow.providers.standard.operators.branch"),
    "BaseHook": ("airflow.sdk", "airflow.hooks.base"),
    "Stats": ("airflow.sdk.observability.stats", "airflow.stats"),
    "conf": ("airflow.sdk.configuration", "airflow.configuration"),
}
_HOMES_OF_EXCEPTIONS = ("airflow.sdk.exceptions", "airflow.exceptions")


def _load(name: str) -> Any:
    if name.startswith("_"):  # Python itself asks for names such as __path__.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    *newer_homes, oldest_home = _HOMES.get(name, _HOMES_OF_EXCEPTIONS)
    for home in newer_homes:
        with suppress(ImportError, AttributeError):
            return getattr(import_module(home), name)
    return getattr(import_module(oldest_home), name)


if not TYPE_CHECKING:  # A type checker would take every misspelt name for one that loads.
    __getattr__ = _load
