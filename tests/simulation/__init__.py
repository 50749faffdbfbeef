"""Weeks of simulated time, through the real wait, alerts, Slack channel, recovery and ledger."""
