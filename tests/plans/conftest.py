from tests.cli.conftest import cli, dag_file  # noqa: F401
