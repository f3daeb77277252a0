"""A run on a machine that lacks programs says which, and CI never passes that way."""

import os
import subprocess
import sys

from tests.support.manual import ROOT

TESTS = """
from tests.support.needs import missing

def test_a(): missing("redis-server")
def test_b(): missing("chromium")
def test_c(): missing("redis-server")
def test_d(): pass
"""


def run(folder, ci):
    (folder / "test_some.py").write_text(TESTS)
    env = os.environ | {"CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.support.needs"]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout.splitlines()


def test_one_line_names_all_that_is_lacking(tmp_path):
    *_, lacking, totals = run(tmp_path, ci="")
    assert lacking.startswith("Skipped for lack of: chromium, redis-server.")
    assert totals.startswith("1 passed, 3 skipped")


def test_in_ci_a_lack_is_a_failure(tmp_path):
    assert run(tmp_path, ci="true")[-1].startswith("3 failed, 1 passed")
