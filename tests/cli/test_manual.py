"""The manual shows what the commands really print. With UPDATE_MANUAL=1, this rewrites its samples and its picture."""

import os
import re
from pathlib import Path

from PIL import Image

from airflow_business_calendar.analysis.findings import CODES
from tests.cli.export import NOW, eventful, upload
from tests.test_docs import samples

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
SESSION = re.compile(r"^(\$ business-calendar ((?:.*\\\n)*.*)\n)(?:(?!\$ |```).*\n)*(?=(\$?))", re.MULTILINE)


def test_the_samples_are_real(cli, s3, tmp_path, monkeypatch):
    upload(s3, eventful())
    monkeypatch.chdir(tmp_path)
    Path("dags").mkdir()
    Path("dags/export.py").write_text(samples(PAGE)[0])

    def real(session):
        prompt, line, another_follows = session.groups()
        result = cli(line.replace("\\\n", ""), "--now", NOW)
        assert result.err == ""
        return prompt + result.out + "\n" * bool(another_follows)

    expected, count = SESSION.subn(real, PAGE.read_text(encoding="utf-8"))
    if os.environ.get("UPDATE_MANUAL"):
        PAGE.write_text(expected, encoding="utf-8")
        Image.open("arrivals.png").convert("RGB").quantize(128).save(PAGE.parent / "images/arrivals.png", optimize=True)
    assert count >= 6
    assert PAGE.read_text(encoding="utf-8") == expected


def test_every_code_is_listed():
    assert tuple(re.findall(r"^\| `(\w+(?:-\w+)+)` \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)) == CODES


def test_the_readme_quotes_these_samples():
    readme = (PAGE.parents[1] / "README.md").read_text(encoding="utf-8")
    sessions = re.findall(r"^```console\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    excerpts = [excerpt for session in sessions for excerpt in session.split("...\n") if excerpt]
    assert excerpts
    assert [excerpt for excerpt in excerpts if excerpt not in PAGE.read_text(encoding="utf-8")] == []
