"""What ``airflow providers`` shows about this package."""

from typing import Any

from airflow_business_calendar import __version__

_PACKAGE = "airflow_business_calendar"


def get_provider_info() -> dict[str, Any]:
    def modules(*names: str) -> list[dict[str, Any]]:
        return [{"integration-name": "Business calendar", "python-modules": [f"{_PACKAGE}.{name}" for name in names]}]

    # No "plugins" key: the entry point registers the plugin, and declaring both logs "already registered".
    return {
        "package-name": "airflow-provider-business-calendar",
        "name": "Business calendar",
        "description": "Business-day schedules, a gate that waits for complete data, and one alert for each outage.",
        "versions": [__version__],
        "sensors": modules("sensors.completeness", "sensors.working_day"),
        "operators": modules("operators.branch", "operators.partition_check"),
        "triggers": modules("triggers.completeness"),
        "notifications": [
            f"{_PACKAGE}.notifications.slack.MissingHoursSlackNotifier",
            f"{_PACKAGE}.notifications.notify.Notify",
        ],
        "cli": [f"{_PACKAGE}.cli.get_cli_commands"],
        "config": {
            "business_calendar": {
                "description": "Settings of the business calendar provider.",
                "options": {
                    "calendars_file": {
                        "description": "The YAML file of the company's calendars, which ids such as company:BANK read.",
                        "version_added": None,
                        "type": "string",
                        "example": "/opt/airflow/dags/calendars.yaml",
                        "default": None,
                    },
                    "cache_folder": {
                        "description": (
                            "Where the holiday libraries' answers are kept between processes: an absolute path, or "
                            "off. If it is not set, airflow-business-calendar in the user's cache folder."
                        ),
                        "version_added": None,
                        "type": "string",
                        "example": "off",
                        "default": None,
                    },
                },
            },
        },
    }
