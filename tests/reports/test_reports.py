"""Model-written, model-labelled discharge reports. The rules were mended on them, so they guard and do not measure.

The decision is a fitted model, so what it must find is tested by its rate. No false code is allowed in any.
"""

import json
from pathlib import Path

import pytest

from codalta import Coder, Report

FOLDER = Path(__file__).parent
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def proposed():
    codings = Coder.load().code_batch([Report(text=(FOLDER / f"{name}.txt").read_text("utf-8")) for name in EXPECTED])
    return {name: coding.proposed for name, coding in zip(EXPECTED, codings, strict=True)}


def starting(codes, *prefixes):
    return [code for code in codes if code.code.startswith(prefixes)]


@pytest.mark.parametrize("name", EXPECTED)
def test_no_false_code_is_proposed(proposed, name):
    assert proposed[name]
    assert [code.code for code in starting(proposed[name], *EXPECTED[name]["absent"])] == []


def test_nearly_every_required_code_is_proposed(proposed):
    required = [(name, prefix) for name, expected in EXPECTED.items() for prefix in expected["present"]]
    missed = [(name, prefix) for name, prefix in required if not starting(proposed[name], prefix)]
    assert len(missed) <= 0.04 * len(required), missed


def test_nearly_every_principal_diagnosis_is_right(proposed):
    wrong = [
        name
        for name, expected in EXPECTED.items()
        if not any(code.principal for code in starting(proposed[name], *expected["principal"]))
    ]
    assert len(wrong) <= 0.06 * len(EXPECTED), wrong


def test_present_on_admission_is_nearly_always_right(proposed):
    agree = [
        code.poa == marker
        for name, expected in EXPECTED.items()
        for prefix, marker in expected.get("poa", {}).items()
        for code in starting(proposed[name], prefix)
    ]
    assert sum(agree) >= 0.92 * len(agree) > 0
