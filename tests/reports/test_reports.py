"""Model-written, model-labelled discharge reports. The rules were mended on them, so they guard and do not measure."""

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


@pytest.mark.parametrize("name", EXPECTED)
def test_report(proposed, name):
    expected, codes = EXPECTED[name], proposed[name]
    assert [code.code for code in codes if code.code.startswith(tuple(expected["absent"]))] == []
    assert [prefix for prefix in expected["present"] if not any(code.code.startswith(prefix) for code in codes)] == []
    assert [code.code.startswith(tuple(expected["principal"])) for code in codes if code.principal] == [True]


def test_present_on_admission_is_never_wrong_and_mostly_given(proposed):
    pairs = [
        (code.poa, marker)
        for name, expected in EXPECTED.items()
        for prefix, marker in expected.get("poa", {}).items()
        for code in proposed[name]
        if code.code.startswith(prefix)
    ]
    assert [pair for pair in pairs if pair[0] not in (pair[1], None)] == []
    assert sum(given == marker for given, marker in pairs) >= 0.75 * len(pairs) > 0
