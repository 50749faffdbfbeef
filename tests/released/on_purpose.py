"""What a released manual shows, and today's code refuses or changes because users gain by it.

Each entry has its reason as a comment, and maps to words that CHANGELOG.md must have in its upgrade step.
"""

# The key is a part of a statement in COMMIT.txt that now raises.
STATEMENTS: dict[str, str] = {}

# The key is a problem as test_interface.py words it, such as "data_window: the default of timezone was 'UTC' and ...".
INTERFACE: dict[str, str] = {}
