from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Evidence, Kind
from codalta.mentions.lexicon import MAX_GAP, Lexicon, LexiconEntry, OwnCounts, Usage, phrase_key
from codalta.text.document import Segmenter
from codalta.text.words import split_words

segment = Segmenter().segment
KEYS = {
    code: phrase_key(split_words(phrase))
    for code, phrase in {"R10.9": "dolor abdominal", "R07.9": "dolor torácico", "I85.00": "varices del esófago"}.items()
}
LEXICON = Lexicon(
    phrases={
        key: LexiconEntry(matched=2, codes={code: Usage(kind=Kind.DIAGNOSIS, meant=1, coded=2)})
        for code, key in KEYS.items()
    }
)


def found(text, own=None):
    return {mention.code: [text[a:b] for a, b in mention.spans] for mention in LEXICON.find(segment(text), own)}


def test_evidence_may_overlap_and_have_gaps():
    assert found("Refiere DOLOR abdominal y toracico.") == {
        "R10.9": ["DOLOR abdominal"],
        "R07.9": ["DOLOR", "toracico"],
    }


def test_words_match_in_any_order_within_one_sentence():
    assert found("Esófago con varices.") == {"I85.00": ["Esófago con varices"]}
    assert found("Esófago normal. Varices en las piernas.") == {}


def test_the_gap_has_a_limit():
    assert found(f"Dolor {'muy ' * MAX_GAP}abdominal")
    assert not found(f"Dolor {'muy ' * (MAX_GAP + 1)}abdominal")


def test_a_training_document_does_not_vouch_for_itself():
    own = OwnCounts(meant=frozenset({(KEYS["R10.9"], "R10.9")}), codes=frozenset({"R10.9", "R07.9"}))
    [mention] = LEXICON.find(segment("Dolor abdominal y torácico."), own)
    assert (mention.code, mention.signals["lexicon.matched"]) == ("R07.9", 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["dolor", "ABDOMINAL", "tora\u0301cico", "de", "😀", "ﬁ", ",", ".", "\r\n", "x"])))
def test_spans_select_exactly_the_words_of_the_key(words):
    text = " ".join(words)
    for mention in LEXICON.find(segment(text)):
        assert phrase_key(split_words(Evidence.quote(text, mention.spans).text)) == KEYS[mention.code]
