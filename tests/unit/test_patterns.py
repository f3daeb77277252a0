"""No regular expression in the source may take more than linear time: most of them read text from outside."""

import ast
import importlib
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta import Coder
from tests.support.backtracking import Matcher, is_linear, literal_runs

ROOT = Path(__file__).parents[2]
ANCHORED = {"match", "fullmatch"}
SCANNING = {"search", "finditer", "findall", "split", "sub", "subn"}


def _held(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _held(item)


def _patterns_of(path, name):
    """Each pattern, and whether it is only ever tried at the start of a text."""
    source = path.read_text("utf-8")
    if not re.search(r"^import re$", source, re.MULTILINE):
        return
    calls = [
        (ast.unparse(node.func.value), node.func.attr, node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ANCHORED | SCANNING
    ]
    names = vars(importlib.import_module(name))
    for owner, method, call in calls:
        if owner == "re":
            # A pattern that is built from local values cannot be had here.
            with suppress(NameError):
                yield re.compile(eval(ast.unparse(call.args[0]), dict(names))), method in ANCHORED
    for variable, value in names.items():
        own = {method for owner, method, _ in calls if owner.startswith(variable)}
        methods = own or {method for owner, method, _ in calls if owner not in names} or SCANNING
        yield from ((pattern, methods <= ANCHORED) for pattern in _held(value) if variable != "__builtins__")


def _patterns():
    for root in ("models", "integrations", "worker"):
        for path in sorted((ROOT / root).rglob("*.py")):
            name = ".".join(path.relative_to(ROOT / root).with_suffix("").parts)
            with suppress(ModuleNotFoundError):  # Training's modules need the train extra.
                for pattern, anchored in _patterns_of(path, name):
                    if (matcher := Matcher(pattern)).unbounded:
                        yield pytest.param(matcher, anchored, id=f"{name}:{pattern.pattern[:30]!r}")


PATTERNS = list(_patterns())


def check(matcher, anchored):
    alphabet = matcher.alphabet()
    pieces = st.lists(st.sampled_from(alphabet + literal_runs(matcher.pattern)), max_size=2).map("".join)

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(pieces, pieces.filter(bool), st.sampled_from(["", "\0", "1", "a"]))
    def pumped(before, unit, after):
        assert is_linear(matcher, before, unit, after, anchored=anchored)

    for unit in alphabet:
        assert is_linear(matcher, "", unit, "\0", anchored=anchored), unit
    pumped()


@pytest.mark.parametrize(("matcher", "anchored"), PATTERNS)
def test_a_pattern_takes_linear_time(matcher, anchored):
    check(matcher, anchored)


def test_the_patterns_are_found():
    assert len(PATTERNS) > 40


@pytest.mark.parametrize(
    ("pattern", "anchored"), [(r"(?:[a-z]+|\d)+", True), (r"\s*,", False), (r"\d+\d+x", True), (r"<.*?>", False)]
)
def test_the_check_finds_a_pattern_that_backtracks(pattern, anchored):
    with pytest.raises(AssertionError):
        check(Matcher(re.compile(pattern)), anchored)


@pytest.mark.parametrize(
    "word", ["Hidroclorotiazidaamilorida50mg" * 3, "QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVphYmNkZWZnaGlqa2w" * 40]
)
def test_a_long_word_with_digits_is_read(word):
    coding = Coder.load(method="lexicon").code(f"Juicio clínico: neumonía. Tratamiento: {'a' * 60}{word} cada día.")
    assert [code.code for code in coding.proposed] == ["J18.9"]
