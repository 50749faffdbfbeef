"""Imports a DAG file outside Airflow's DAG processor, for which Airflow has no public API.

Airflow is imported only when a function is called, since ``--help`` loads this module too.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

_DATES = ("start_date", "end_date")

NaiveDates = dict[str, dict[str, datetime]]
"""By DAG id, the naive datetimes that a file gave, each under the name of its place."""


class ImportedFile(NamedTuple):
    dags: list[Any]
    refused: list[Any]
    """The DAGs that the file builds and a cluster policy then refuses."""
    tracebacks: list[str]
    naive_dates: NaiveDates


def files_in(folder: Path) -> list[Path]:
    """The files that may hold a DAG, without those that ``.airflowignore`` hides."""
    from airflow.utils import file

    if hasattr(file, "list_py_file_paths"):  # before Airflow 3.4
        return sorted(map(Path, file.list_py_file_paths(str(folder), safe_mode=False)))
    # Each importer lists its own kind of file, such as YAML. A zip file is listed by its members.
    bag, root = _bag([]), folder.resolve()
    found = [Path(repr(definition)) for _, definition in bag._find_definitions(root, safe_mode=False)]
    found += map(Path, bag.import_errors)
    files = (next(filter(Path.exists, (path, *path.parents))) for path in found)
    return sorted({folder / path.relative_to(root) for path in files})


def import_file(path: Path) -> ImportedFile:
    from airflow.configuration import conf

    refused: list[Any] = []
    bag = _bag(refused)
    with _noting_naive_dates() as naive_dates:
        dags = bag.process_file(str(path.resolve()), safe_mode=conf.getboolean("core", "dag_discovery_safe_mode"))
    for dag in dags:
        for task in dag.tasks:
            given = getattr(task, "_BaseOperator__init_kwargs", {})  # A task too keeps no other trace of a naive date.
            naive_dates.setdefault(dag.dag_id, {}).update(_naive(given, f"{{}} of the task {task.task_id!r}"))
    return ImportedFile(dags, refused, list(bag.import_errors.values()), naive_dates)


def allow_reading_the_database() -> None:
    """Outside a task, Airflow leaves out the connections and variables there unless told, as by its own commands."""
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")


def variables_and_connections() -> dict[str, Any]:
    """A template's ``var`` and ``conn``, which Airflow otherwise builds only for a running task."""
    from airflow.sdk.execution_time.context import ConnectionAccessor, VariableAccessor

    variables = {"json": VariableAccessor(deserialize_json=True), "value": VariableAccessor(deserialize_json=False)}
    return {"var": variables, "conn": ConnectionAccessor()}


def _bag(refused: list[Any]) -> Any:
    """An empty ``DagBag`` that adds to ``refused`` what a cluster policy turns down. Airflow's own drops that."""
    from airflow.exceptions import AirflowClusterPolicyError, AirflowClusterPolicyViolation

    try:
        from airflow.dag_processing.dagbag import DagBag
    except ImportError:  # before Airflow 3.2
        from airflow.models.dagbag import DagBag  # type: ignore[attr-defined,no-redef,unused-ignore]

    class Bag(DagBag):  # type: ignore[misc,unused-ignore]
        def bag_dag(self, dag: Any) -> None:
            try:
                super().bag_dag(dag)
            except (AirflowClusterPolicyError, AirflowClusterPolicyViolation):
                refused.append(dag)
                raise

    return Bag(collect_dags=False)


@contextmanager
def _noting_naive_dates() -> Iterator[NaiveDates]:
    """A DAG gives its dates a zone as it is made and keeps no trace of that, so they are seen just before."""
    from airflow.sdk import DAG

    found: NaiveDates = {}
    finish = DAG.__attrs_post_init__

    def note_and_finish(dag: Any) -> None:
        own = {name: value for name in _DATES if (value := getattr(dag, name)) is not dag.default_args.get(name)}
        found[dag.dag_id] = _naive(own, "{}") | _naive(dag.default_args, "{} in default_args")
        finish(dag)  # type: ignore[no-untyped-call]

    DAG.__attrs_post_init__ = note_and_finish  # type: ignore[method-assign]
    try:
        yield found
    finally:
        DAG.__attrs_post_init__ = finish  # type: ignore[method-assign]


def _naive(arguments: Mapping[str, Any], place: str) -> dict[str, datetime]:
    return {
        place.format(name): value
        for name in _DATES
        if isinstance(value := arguments.get(name), datetime) and value.utcoffset() is None
    }
