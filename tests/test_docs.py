"""The manual's Python samples run, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import pytest

import airflow_business_calendar

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
def test_samples_run(page, tmp_path):
    (tmp_path / "closures.csv").write_text("2026-12-28\n")
    namespace = {"__name__": "sample", "__file__": str(tmp_path / "dag.py")}
    for sample in samples(page):
        exec(compile(sample, page.name, "exec"), namespace)
    assert any(name in namespace for name in airflow_business_calendar.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in airflow_business_calendar.__all__ if not re.search(rf"`{name}\b", reference)] == []
