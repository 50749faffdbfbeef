"""Check that the package resolves under each of Airflow's official constraints, and changes no installed package.

It installs nothing. A stock Airflow is resolved under the constraints. The package is then resolved on top of exactly
those versions, with no extra and with all of them.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
OFFICIAL = ("3.0.6", "3.2.1", "3.3.1")
STOCK_EXTRAS = "aiobotocore,amazon,celery,fab,postgres,slack"


def resolve(uv: str, requirements: list[str], constraints: Path) -> set[str]:
    command = [uv, "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python-version", "3.12"]
    command += ["--constraint", str(constraints)]
    with tempfile.NamedTemporaryFile("w", suffix=".in") as file:
        file.write("\n".join(requirements))
        file.flush()
        result = subprocess.run([*command, file.name], stdout=subprocess.PIPE, text=True, check=True)
    return set(result.stdout.splitlines())


def main(uv: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
    for version in OFFICIAL:
        official = ROOT / ".ci" / "constraints" / f"airflow-{version}.txt"
        stock = resolve(uv, [f"apache-airflow[{STOCK_EXTRAS}]=={version}"], official)
        for name, ours in (("no extra", project["dependencies"]), ("every extra", project["dependencies"] + extras)):
            # The stock versions are pinned, so this fails if the package needs any of them changed.
            added = resolve(uv, [*stock, *ours], official) - stock
            print(f"Airflow {version}, {name}: adds {len(added)} packages, and changes none of {len(stock)}")


if __name__ == "__main__":
    main(sys.argv[1])
