"""The index of names and the cascade's decision."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind, Span
from codalta.mentions.neural.entities import Entity
from codalta.mentions.neural.linking import Link
from codalta.mentions.neural.names import NameIndex, Names, Resemblance
from codalta.mentions.neural.stages import LinkedEntity
from codalta.ranking.cascade import Thresholds, cascade, simple_ner
from codalta.text.spelling import roots

NAMES = Names.build(
    [
        ("N13.30", "Unspecified hydronephrosis"),
        ("N13.2", "Hydronephrosis with renal and ureteral calculous obstruction"),
        ("K75.0", "Abscess of liver"),
        ("J85.2", "Abscess of lung (without pneumonia)"),
    ]
)


def nearest(phrase, names=NAMES):
    index = NameIndex(names, {roots("hígado")[0]: {roots("liver")[0]: 0.9}})
    return index.codes[index.compare([roots(phrase)], [[]], 1)[0][0]].tolist()


@pytest.mark.parametrize(
    ("phrase", "codes"),
    [("hidronefrosis", ["N13.30"]), ("absceso del hígado", ["K75.0"]), ("zzzz", []), ("de la", [])],
)
def test_spanish_finds_english_titles_by_cognates_and_translations(phrase, codes):
    assert nearest(phrase) == codes


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("abñ", min_size=1, max_size=9), unique=True), st.text("abñ", min_size=4, max_size=9))
def test_roots_resemble_each_other_by_the_trigrams_that_they_share(known, root):
    def dice(*pair):
        one, other = ({f"^^{own}$"[start : start + 3] for start in range(len(own) + 1)} for own in pair)
        return 2 * len(one & other) / (len(one) + len(other))

    expected = sorted((share - 0.3) / 0.7 for other in known if (share := dice(root, other)) >= 0.55)
    assert Resemblance(known, {}).alike(root)[1].tolist() == pytest.approx(expected[-12:])


def test_added_names_join_the_old_ones():
    extended = Names.build([("L29.9", "Picor")], NAMES)
    assert (nearest("picor", extended), nearest("hidronefrosis", extended)) == (["L29.9"], ["N13.30"])


def decided(classifier, similarity, stage_three=0.6, **options):
    entity = Entity(kind=Kind.DIAGNOSIS, spans=(Span(0, 3),), tagged=False, tag_probability=0, grid_probability=0.9)
    links = [
        Link(code="SEEN", classifier=classifier, similarity=0, belief=0, signals={}),
        Link(code="UNSEEN", classifier=0, similarity=similarity, belief=0, signals={}),
    ]
    thresholds = {Kind.DIAGNOSIS: Thresholds(classifier=0.5, similarity=stage_three)}
    return [
        (code.code, *code.stages) for code in cascade([LinkedEntity(entity=entity, links=links)], thresholds, **options)
    ]


def test_the_cascade_asks_similarity_only_when_the_classifier_is_unsure():
    assert decided(0.6, 0.9) == [("SEEN", "classifier")]
    assert decided(0.4, 0.9) == [("UNSEEN", "similarity")]
    assert decided(0.4, 0.5) == []
    assert decided(0.4, 0.9, stage_three=None) == []
    assert decided(0.9, 0.9, detector=simple_ner) == []
