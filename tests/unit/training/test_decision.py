from dataclasses import replace
from pathlib import Path

import pytest

from codalta import Coder, Kind
from codalta.corpus import Label, LabelledDocument, read_reports
from codalta.episode.decision_model import DecisionModel
from codalta.errors import InputError
from codalta.pack import Pack, fingerprint
from codalta.training.decision import fit_decision
from codalta.training.decision.adapting import Adaptation
from codalta.training.teaching import read_teaching

CORPUS = Path(__file__).parents[3] / "models/corpus"
TEXT = "Antecedentes: hipotiroidismo. {}\nExploración: soplo sistólico.\nJuicio clínico: Gota."


@pytest.fixture(scope="module")
def pack():
    return Pack.load(network=False)


def proposed(coder, text):
    return {code.code for code in coder.code(text).proposed if code.kind is Kind.DIAGNOSIS}


def test_a_hospitals_corrections_change_what_is_proposed(pack):
    coder = Coder(pack, method="lexicon")
    labels = tuple(Label(code=code, kind=Kind.DIAGNOSIS) for code in ("M10.9", "R01.1"))
    signed = [LabelledDocument(id=str(n), text=TEXT.format(f"Camina {n} km."), labels=labels) for n in range(30)]
    adapted = DecisionModel.from_files(Adaptation(coder, signed).decision().to_files())
    assert proposed(coder, TEXT.format("")) == {"M10.9", "E03.9"}
    assert proposed(Coder(replace(pack, decision=adapted), method="lexicon"), TEXT.format("")) == {"M10.9", "R01.1"}


def test_a_hospitals_principal_diagnoses_and_markers_are_learned(pack):
    def roles(coder):
        codes = coder.code(text.format(0)).proposed
        return next(code.code for code in codes if code.principal), {code.code for code in codes if code.poa == "N"}

    text = "Camina {} km.\nJuicio clínico: Erisipela. Pancreatitis aguda. Hiponatremia."
    marked = {"A46": "S", "K85.90": "S", "E87.1": "N"}
    labels = tuple(Label(code=code, kind=Kind.DIAGNOSIS, poa=poa) for code, poa in marked.items())
    signed = [LabelledDocument(id=str(n), text=text.format(n), labels=labels, principal="K85.90") for n in range(30)]
    coder = Coder(pack, method="lexicon")
    assert roles(coder) == ("A46", set())
    assert roles(Coder(replace(pack, decision=Adaptation(coder, signed).decision()), method="lexicon")) == (
        "K85.90",
        {"E87.1"},
    )


def test_a_decision_is_fitted_on_labelled_reports_and_holds_for_others(pack):
    taught = [report for report in read_reports(CORPUS / "reports/decide") if report.id.startswith("s")][::3]
    knowing = replace(pack.manifest, fitted_on=tuple(fingerprint(report.text) for report in taught))
    with pytest.raises(InputError, match="fitted on every teaching document"):
        fit_decision(replace(pack, manifest=knowing), taught[:5], lambda *_: None)
    pack = replace(pack, manifest=replace(pack.manifest, fitted_on=()))
    coder = Coder(replace(pack, decision=fit_decision(pack, taught, lambda *_: None)), method="lexicon")
    unseen = [report for report in read_reports(CORPUS / "reports/dev") if report.id.startswith("s")]
    given = [(code, report.stay) for report in unseen for code in proposed(coder, report.text)]
    leading = [
        code.code == one.stay.principal for one in unseen for code in coder.code(one.text).codes if code.principal
    ]
    assert sum(leading) > 0.5 * len(unseen)
    assert len(given) > 1.5 * len(unseen)
    assert sum(code.startswith(stay.never) for code, stay in given) < 0.15 * len(given)


def test_the_corpus_is_sound_and_its_parts_share_no_text(pack):
    catalogue = Coder(pack, method="lexicon").catalogue
    reports = [report for part in sorted((CORPUS / "reports").glob("*/")) for report in read_reports(part)]
    assert len({report.text for report in reports}) == len({report.id for report in reports}) == len(reports) > 1000
    for report in reports:
        assert all(catalogue.is_final(code, Kind.DIAGNOSIS) for code in report.stay.diagnoses), report.id
        assert all(catalogue.is_final(code, Kind.PROCEDURE) for code in report.stay.procedures), report.id
        assert all(0 <= start < end <= len(report.text) for one in report.mentions for start, end in one.spans)


def test_labels_without_their_texts_are_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"no text has the id .*; name its file with --cases"):
        read_teaching(CORPUS, {})
