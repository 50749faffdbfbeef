"""Imports DAG files as Airflow's DAG processor does, but without a database.

``timetables`` and ``tasks`` then turn their DAGs into plain values for the other tools. Those load Airflow.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.airflow_internals.dag_files import NaiveDates, files_in, import_file
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.tools.plans.saved import PlanSet, installed_libraries


class DagFile(NamedTuple):
    path: Path
    dags: list[Any]
    error: str | None
    naive_dates: NaiveDates
    duplicates: Mapping[str, str]
    """The ids that this file repeats, or that an earlier one took, each with a sentence that says so."""
    refused: list[Any]
    """The DAGs that the file builds and a cluster policy then refuses. ``error`` says why."""

    @property
    def problems(self) -> list[str]:
        """Why Airflow would not get all of its DAGs."""
        return [*([f"It fails to import: {self.error}"] if self.error else []), *self.duplicates.values()]


def load_dag(path: Path, dag_id: str | None) -> Any:
    """The DAG with this id in a file or folder or, without an id, the only one there."""
    files = list(read_dag_files([path]))
    dags = {dag.dag_id: dag for file in files for dag in file.dags}
    for file in files:
        for repeated, problem in file.duplicates.items():
            if dag_id in (None, repeated):
                raise ValueError(problem)
    if dag_id in dags:
        return dags[dag_id]
    if broken := next((file for file in files if file.error), None):
        raise ValueError(f"{broken.path} fails to import: {broken.error}")
    if not dags:
        raise ValueError(f"Airflow finds no DAG in {path}.")
    if dag_id is None and len(dags) == 1:
        return dags.popitem()[1]
    problem = "several DAGs" if dag_id is None else f"no DAG {dag_id!r}"
    raise ValueError(f"{path} has {problem}. Give --dag-id with one of {', '.join(sorted(dags))}.")


def read_dag_files(paths: list[Path]) -> Iterator[DagFile]:
    """Each file among ``paths``, and each in those folders that ``.airflowignore`` does not hide."""
    for path in paths:
        if not path.exists():
            raise ValueError(f"there is no DAG file or folder {str(path)!r}.")
    from airflow import settings

    # A DAG file imports its helpers from its own folder, or from the top of the DAGs folder.
    folders = [str((path if path.is_dir() else path.parent).resolve()) for path in paths]
    sys.path += [folder for folder in dict.fromkeys([*folders, settings.DAGS_FOLDER]) if folder not in sys.path]
    files = [file for path in paths for file in (files_in(path) if path.is_dir() else [path])]
    file_by_id: dict[str, Path] = {}
    for file in {file.resolve(): file for file in files}.values():
        yield _read(file, file_by_id)


@contextmanager
def own_imports(path: Path) -> Iterator[None]:
    """Within the block, helper modules come from beside ``path``, and afterwards they are forgotten.

    Two versions of a DAGs folder have helpers of the same names, and Python would give both the one that it met first.
    """
    folder = (path if path.is_dir() else path.parent).resolve()
    modules = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        added = [name for name in sys.modules if name not in modules]
        helpers = {name for name in added if "." not in name and _lies_in(folder, sys.modules[name])}
        for name in added:
            if name.partition(".")[0] in helpers:
                del sys.modules[name]
        sys.path.remove(str(folder))


def _lies_in(folder: Path, module: object) -> bool:
    """Whether a module or a package lies directly in ``folder``."""
    attributes = getattr(module, "__dict__", {})
    places = attributes.get("__path__") or filter(None, [attributes.get("__file__")])
    return any(Path(place).parent == folder for place in places)


def _read(path: Path, file_by_id: dict[str, Path]) -> DagFile:
    """``file_by_id`` has the ids that earlier files took, and gets those of this one."""
    dags, refused, tracebacks, naive_dates = import_file(path)
    error = "; ".join(_summarize_traceback(trace, path) for trace in tracebacks)
    duplicates = {}
    for dag in dags:
        if first_file := file_by_id.get(dag.dag_id):
            where = f"twice in {path}" if first_file == path else f"in both {first_file} and {path}"
            problem = f"The dag_id {dag.dag_id!r} is {where}, and Airflow keeps only one. Rename the other."
            duplicates[dag.dag_id] = problem
        file_by_id.setdefault(dag.dag_id, path)
    return DagFile(path, sorted(dags, key=lambda dag: dag.dag_id), error or None, naive_dates, duplicates, refused)


def _summarize_traceback(trace: str, path: Path) -> str:
    """A traceback as its exception, without secrets, and the file's line that led to it."""
    lines = re.findall(rf'File "{re.escape(str(path.resolve()))}", line (\d+)', trace)
    after_frames = re.split(r'^  File ".*\n(?:    .*\n)*', trace, flags=re.MULTILINE)[-1]
    return " ".join(safe_text(after_frames).split()) + (f" (line {lines[-1]})" if lines else "")


def load_plans(paths: list[Path], now: datetime) -> PlanSet:
    """The plan of every DAG in some files. A file that fails is among the errors, and the others are still read."""
    from airflow_business_calendar.tools.loading.timetables import plan_of

    found = PlanSet({}, [], installed_libraries())
    for file in read_dag_files(paths):
        problems = file.problems
        for dag in (dag for dag in file.dags if dag.dag_id not in found.plans):
            try:
                found.plans[dag.dag_id] = plan = plan_of(dag, now)
                plan.file = str(file.path)
            except ValueError as error:
                problems.append(str(error))
        found.errors.extend({"file": str(file.path), "message": safe_text(problem)} for problem in problems)
    if not (found.plans or found.errors):
        raise ValueError(f"Airflow finds no DAG in {', '.join(map(str, paths))}.")
    return found
