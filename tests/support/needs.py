"""What a test does when a server or program is absent, and the line that then ends the run."""

import os

import pytest

SKIPPED = "Skipped: needs "


def missing(what):
    """Skip, naming what to install. CI installs everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"needs {what}, which .ci/run installs", pytrace=False)
    pytest.skip(f"needs {what}")


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    if lacking := sorted({reason.removeprefix(SKIPPED) for reason in reasons}, key=str.lower):
        terminalreporter.write_line(f"Skipped for lack of: {', '.join(lacking)}. See docs/development.md.")
