"""What a test does when a server or program is absent."""

import os

import pytest


def missing(what):
    """Skip, naming what to install. CI installs everything, so there it is a failure."""
    message = f"needs {what}, which .ci/run installs"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
