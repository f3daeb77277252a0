import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from codalta.codes import Kind, Span
from codalta.corpus import Label
from codalta.errors import InputError
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.documents import FUSIONS, DischargeModel
from codalta.ranking.documents.fusion import FREQUENCY_EDGES, Borda
from codalta.ranking.documents.shortlist import UNRANKED, Votes
from codalta.training.discharges.fit import HistoryOptions, fit_history
from codalta.training.discharges.splits import choose, hold_out, patient_numbers, validation_rounds
from tests.support.history import discharges, no_base, readers


def fit(documents, base=no_base, **options):
    model, _ = fit_history(list(documents), readers(), base, HistoryOptions(**options))
    return DischargeModel.from_files(model.to_files())


def rank(model, texts, base=no_base):
    documents = [readers().segment(text) for text in texts]
    return model.rank(documents, base(documents), readers().negated)


def accepted(ranked):
    return {code.code for code in ranked if code.accepted}


def base_that_reads(words):
    def found(document):
        for word, code in words.items():
            if (start := document.text.find(word)) >= 0:
                spans = (Span(start, start + len(word)),)
                mention = Mention(code=code, kind=Kind.DIAGNOSIS, spans=spans, score=0.9, stage="lexicon")
                yield RankedCode(
                    code=code,
                    kind=mention.kind,
                    confidence=0.9,
                    accepted=True,
                    mentions=(mention,),
                    stages=("lexicon",),
                )

    return lambda documents: [tuple(found(document)) for document in documents]


@pytest.fixture(scope="module")
def model():
    return fit(discharges(200))


@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_fusion_codes_unseen_reports(fusion, monkeypatch):
    monkeypatch.setattr("codalta.training.discharges.fit.FUSIONS", [fusion])
    unseen = list(discharges(40, seed=1))
    results = rank(fit(discharges(150), rankers=("svm",)), [report.text for report in unseen])
    pairs = [(accepted(ranked), {label.code for label in d.labels}) for ranked, d in zip(results, unseen, strict=True)]
    assert sum(given == true for given, true in pairs) >= 30


def test_negated_and_relatives_diseases_are_not_accepted(model):
    text = (
        "ANTECEDENTES FAMILIARES:\nMadre con diabetes mellitus.\n"
        "JUICIO CLÍNICO:\nTiroides perezoso. No hipertensión arterial."
    )
    (ranked,) = rank(model, [text])
    assert accepted(ranked) == {"E03.9"}
    assert text[slice(*ranked[0].mentions[0].spans[0])] == "Tiroides perezoso"
    assert [code.confidence for code in ranked] == sorted((code.confidence for code in ranked), reverse=True)


@pytest.mark.parametrize("text", ["", "...", "Nothing known here"])
def test_text_without_known_phrases_gets_nothing(model, text):
    assert accepted(*rank(model, [text])) == set()


def test_a_code_without_evidence_is_never_accepted():
    def certain(documents):
        code = RankedCode(code="Z00.00", kind=Kind.DIAGNOSIS, confidence=1, accepted=True, mentions=(), stages=())
        return [(code,) for _ in documents]

    always = Label(code="Z00.00", kind=Kind.DIAGNOSIS)
    model = fit((replace(d, labels=(*d.labels, always)) for d in discharges(80)), certain, rankers=())
    (ranked,) = rank(model, [next(discharges(1, seed=1)).text], certain)
    suggestion = next(code for code in ranked if code.code == "Z00.00")
    assert suggestion.confidence > 0.9
    assert (suggestion.mentions, suggestion.accepted) == ((), False)


def test_fusion_learns_how_far_to_trust_the_base():
    """Each report gains a rare word. The base knows its code, which is seen once and so cannot be learnt."""
    words = {f"zq{number:03}x": f"Q{number // 10:02}.{number % 10}" for number in range(161)}
    base, plain, labelled = base_that_reads(words), [], []
    for document, (word, code) in zip(discharges(160), words.items(), strict=False):
        plain.append(replace(document, text=f"{document.text}{word}."))
        labelled.append(replace(plain[-1], labels=(*document.labels, Label(code=code, kind=Kind.DIAGNOSIS))))
    text = next(discharges(1, seed=1)).text + "zq160x."

    (trusting,) = rank(fit(labelled, base, rankers=()), [text], base)
    (wary,) = rank(fit(plain, base, rankers=()), [text], base)
    assert accepted(trusting) - accepted(wary) == {"Q16.0"}
    assert next(code for code in trusting if code.code == "Q16.0").stages == ("lexicon", "history")


def test_a_kind_without_labels_is_left_to_the_base():
    mention = Mention(code="0DTJ4ZZ", kind=Kind.PROCEDURE, spans=(Span(0, 8),), score=0.8, stage="lexicon")
    operation = RankedCode(
        code=mention.code, kind=mention.kind, confidence=0.8, accepted=True, mentions=(mention,), stages=("lexicon",)
    )

    def base(documents):
        return [(operation,) for _ in documents]

    documents = [
        replace(d, labels=tuple(label for label in d.labels if label.kind is Kind.DIAGNOSIS)) for d in discharges(80)
    ]
    model = fit(documents, base, rankers=())
    (ranked,) = rank(model, ["JUICIO CLÍNICO:\nTiroides perezoso."], base)
    assert [code for code in ranked if code.kind is Kind.PROCEDURE] == [operation]
    assert accepted(ranked) == {"E03.9", "0DTJ4ZZ"}
    assert model.to_files() == fit(documents, rankers=()).to_files()


def test_same_history_gives_the_same_bytes(model):
    assert fit(discharges(200)).to_files() == model.to_files()


def test_serving_imports_nothing_slow():
    script = "import sys, codalta.ranking.documents; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    slow = {"codalta.training", "faker", "lightgbm", "scipy.special", "simplemma", "sklearn", "torch"}
    assert not slow.intersection(loaded)


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (list(discharges(30)), "at least 20 patients; there are 15"),
        ([replace(d, text=f"x{n}") for n, d in enumerate(discharges(60))], "too few words in common"),
        ([replace(d, text=f"Buen estado general, cama {d.id}00.") for d in discharges(60)], "no phrase of the reports"),
    ],
)
def test_a_history_that_can_teach_nothing_is_refused(documents, message):
    with pytest.raises(InputError, match=message):
        fit(documents, rankers=())


def test_unknown_ranker_is_named():
    with pytest.raises(InputError, match=r"no ranker is called bert; there are svm, mlp"):
        HistoryOptions(rankers=("bert",))


def test_borda_on_a_worked_example():
    trust = np.zeros((2, len(FREQUENCY_EDGES) + 1, 2))
    trust[0, 1], trust[0, 4] = (0.5, 0.1), (0.2, 0.8)
    votes = Votes(
        is_procedure=np.array([False, False]),
        frequency=np.array([1, 20]),
        length=np.array([3, 3]),
        scores=np.zeros((2, 2)),
        positions=np.array([[0, UNRANKED], [1, 0]]),
        features=np.zeros((2, 0)),
    )
    assert Borda(trust=trust).score(votes) == pytest.approx([0.5, 0.2 * 0.85 + 0.8])


def test_only_members_that_help_are_chosen():
    gains = {"anchor": 0.4, "good": 0.05, "noise": 0.001, "harm": -0.1, "late": 0.01}
    chosen = choose(("anchor",), list(gains)[1:], lambda members: sum(map(gains.get, members)))
    assert chosen == ("anchor", "good", "late")


def test_splits_keep_a_patients_reports_and_copies_together():
    documents = list(discharges(100))
    documents.append(replace(documents[0], id="copy", patient=None))
    training, held = hold_out(documents, 0.2)
    assert 18 <= len(held) <= 23
    assert not {d.patient for d in training} & {d.patient for d in held}
    patients = patient_numbers(documents)
    assert patients[0] == patients[1] == patients[-1] != patients[2]
    rounds = validation_rounds(patients)
    assert sorted(np.concatenate([scored for _, scored in rounds])) == list(range(101))
    assert not any(set(patients[fitted]) & set(patients[scored]) for fitted, scored in rounds)


def test_copies_with_other_line_ends_are_one_patients():
    first, other = (replace(document, patient=None) for document in discharges(2))
    copy = replace(first, id="copy", text=first.text.replace("\n", "\r\n"))
    assert patient_numbers([first, other, copy]).tolist() == [0, 1, 0]


def test_a_large_history_is_validated_once():
    ((fitted, scored),) = validation_rounds(np.arange(13_000))
    assert (len(fitted), len(scored)) == (12_000, 1000)
