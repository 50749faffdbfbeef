"""Names that Airflow's public SDK does not export."""

from typing import TYPE_CHECKING

from airflow.sdk.definitions.asset import AssetRef  # to send events to an outlet that is only a reference
from airflow.sdk.definitions.mappedoperator import MappedOperator  # to tell a mapped gate from a plain one
from airflow.sdk.execution_time import macros as airflow_macros  # to render a gate's templates outside a run
from airflow.sdk.execution_time.xcom import XCom  # to read a gate's report in a DAG's callback, which has no task

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS

# To hide the secrets that Airflow knows of in text that does not go through its log.
if TYPE_CHECKING or AIRFLOW_V_3_1_PLUS:
    from airflow.sdk._shared.secrets_masker import redact
else:
    from airflow.sdk.execution_time.secrets_masker import redact

__all__ = ["AssetRef", "MappedOperator", "XCom", "airflow_macros", "redact"]
