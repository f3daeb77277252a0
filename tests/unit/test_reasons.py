from string import Formatter

import pytest

from codalta.reasons import Cause, Reason

VALUES = {"cue": 'se "descarta"\n{0}', "code": "J18.9", "edition": "CIE-10-ES 2026"}


def filled(cause):
    """With just the fields that its English has."""
    blank = Reason(cause, **{name: f"{{{name}}}" for name in VALUES}).words()
    return Reason(cause, **{name: VALUES[name] for _, name, _, _ in Formatter().parse(blank) if name})


@pytest.mark.parametrize("cause", [cause for cause in Cause if cause is not Cause.AS_RECORDED])
def test_a_reason_has_words_in_both_languages_and_is_recovered_from_its_english(cause):
    reason = filled(cause)
    assert Reason.from_english(reason.words()) == reason
    assert reason.words("spanish") != reason.words()
    assert all(value in reason.words("spanish") for value in (reason.cue, reason.code, reason.edition) if value)


def test_a_sentence_that_fits_no_cause_is_kept():
    assert Reason.from_english("later an open question").words() == "later an open question"
