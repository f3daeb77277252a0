from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.terminology.code_sets import CodeList, CodeRows, CodeSet

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)
CODE_SETS = st.lists(st.sampled_from(["A", "A40-C18", "I10", "I2", "!I21", "0-1", "S-T", "!B2"]), max_size=3)
CODES = [f"{initial}{number}.1" for initial in "TIAB0C" for number in range(10, 50, 2)] + ["I10", "I21"]


@QUICK
@given(st.lists(CODE_SETS.map(" ".join).map(CodeSet.parse), max_size=4), st.integers(0, len(CODES)))
def test_rows_and_codes_are_found_as_by_trying_each(sets, count):
    rows, codes = CodeRows((own, row) for row, own in enumerate(sets)), CODES[-count:]
    for code in codes:
        assert rows.of(code) == tuple(row for row, own in enumerate(sets) if code in own)
    for own in sets:
        assert CodeList(codes).within(own) == [code for code in codes if code in own]
