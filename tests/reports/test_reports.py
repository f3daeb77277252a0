"""Model-written, model-labelled discharge reports. The rules were mended on them, so they guard and do not measure."""

import json
from pathlib import Path

import pytest

from codalta import Coder

FOLDER = Path(__file__).parent
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def coder():
    return Coder.load()


@pytest.mark.parametrize("name", EXPECTED)
def test_report(coder, name):
    expected, codes = EXPECTED[name], coder.code((FOLDER / f"{name}.txt").read_text("utf-8")).proposed
    assert [code.code for code in codes if code.code.startswith(tuple(expected["absent"]))] == []
    assert [prefix for prefix in expected["present"] if not any(code.code.startswith(prefix) for code in codes)] == []
    assert [code.code.startswith(tuple(expected["principal"])) for code in codes if code.principal] == [True]
    for prefix, marker in expected.get("poa", {}).items():
        # Abstaining is allowed. A wrong marker is not.
        assert {code.poa for code in codes if code.code.startswith(prefix)} <= {marker, None}
