"""The manual's Python samples run, its links lead somewhere, and its reference is complete."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import airflow_business_calendar

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=name_of)
def test_samples_run(page, tmp_path):
    (tmp_path / "closures.csv").write_text("2026-12-28\n")
    namespace = {"__name__": "sample", "__file__": str(tmp_path / "dag.py")}
    for sample in samples(page):
        exec(compile(sample, page.name, "exec"), namespace)
    assert any(name in namespace for name in airflow_business_calendar.__all__)


@pytest.mark.parametrize("shell", [["bash"], ["bash", "-eo", "pipefail"]], ids=" ".join)
@pytest.mark.parametrize(
    ("with_data", "without_data", "passes"),
    [
        ("true", f"echo '{airflow_business_calendar.MissingHoursError.__name__}: 0 of 1 days' >&2; false", True),
        ("true", "true", False),
        ("true", "echo 'PartitionCheckError: access denied'; false", False),
        ("false", "echo 'MissingHoursError: 0 of 1 days'; false", False),
    ],
)
def test_the_ci_recipe_passes_only_if_one_run_loads_and_the_gate_holds_back_the_other(
    shell, with_data, without_data, passes, tmp_path
):
    blocks = re.findall(
        r"^```bash\n(.*?)^```", (ROOT / "docs" / "gate.md").read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    [recipe] = (block for block in blocks if "airflow dags test" in block)
    airflow = f'airflow() {{ case "$*" in *03-09*) {with_data};; *03-10*) {without_data};; esac; }}\n'
    ended = subprocess.run([*shell, "-c", airflow + recipe], env=os.environ | {"TMPDIR": str(tmp_path)}, check=False)
    assert (ended.returncode == 0) is passes


def anchors(page):
    """The anchor that GitHub gives each heading."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_source_points_only_to_pages_and_headings_that_exist():
    sources = [*(ROOT / "provider").rglob("*.py"), *(ROOT / "dags_examples").rglob("*.py")]
    links = {link for file in sources for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert links
    assert [link for link in sorted(links) if not leads_somewhere(ROOT / "README.md", link)] == []


def test_the_readme_leads_to_every_page():
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/migration.md"))
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in (ROOT / "docs").rglob("*.md")]
    assert [page for page in pages if not re.search(rf"\((docs/)?{page}[#)]", text)] == []


def test_the_manual_and_the_changelog_name_this_version():
    version = airflow_business_calendar.__version__
    assert set(re.findall(r"calendar-([\d.]+)-py3", (ROOT / "docs" / "deployment.md").read_text("utf-8"))) == {version}
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == version


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in airflow_business_calendar.__all__ if not re.search(rf"`{name}\b", reference)] == []
