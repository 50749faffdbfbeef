from tests.alerts.support import waits  # noqa: F401
