"""What an audit finds in one record. The report is model-written."""

import pytest

from codalta import Coder
from codalta.audit import Auditor, Fault
from codalta.codes import Kind, Report
from codalta.corpus import Label, LabelledDocument

REPORT = """\
Varón de 78 años.
Antecedentes personales: Hipotiroidismo. Gota. No diabetes mellitus. Alérgico a penicilina.
Antecedentes familiares: madre con cáncer de colon.
Enfermedad actual: ingresa de forma programada.
Diagnóstico principal: gonartrosis primaria derecha.
Otros diagnósticos: Fibrilación auricular permanente. Hipotiroidismo. Gota.
"""
TRUE = ("M17.11", "I48.21", "E03.9", "M10.9")


@pytest.fixture(scope="module")
def auditor():
    return Auditor(Coder.load())


@pytest.fixture
def audit(auditor):
    def findings(*codes, text=REPORT, in_use=()):
        labels = tuple(Label(code=code, kind=Kind.PROCEDURE if code[0] == "0" else Kind.DIAGNOSIS) for code in codes)
        record = LabelledDocument(id="1", text=text, labels=labels, principal=codes[0])
        found = auditor.audit(record, auditor.read([Report(text=text)])[0], in_use)
        return {(one.fault, one.code): one for one in found}

    return findings


def test_a_right_record_has_no_findings(audit):
    assert audit(*TRUE) == {}


def test_an_omitted_code_is_found_with_its_sentence(audit):
    [(key, finding)] = audit("M17.11", "E03.9", "M10.9").items()
    assert key == (Fault.OMITTED, "I48.21")
    assert "Fibrilación auricular permanente" in finding.evidence


@pytest.mark.parametrize(
    ("code", "cause", "words"),
    [("E11.9", "negated", "No diabetes mellitus"), ("C18.9", "relative", "madre con cáncer de colon")],
)
def test_a_denied_code_is_quoted_with_what_denies_it(audit, code, cause, words):
    [(key, finding)] = audit(*TRUE, code).items()
    assert (key, finding.why.cause) == ((Fault.UNSUPPORTED, code), cause)
    assert words in finding.evidence


@pytest.mark.parametrize("code", ["J45.909", "0DTJ4ZZ"])
def test_a_code_that_is_never_mentioned_has_no_quote(audit, code):
    finding = audit(*TRUE, code)[Fault.UNSUPPORTED, code]
    assert (finding.why.cause, finding.evidence) == ("not-found", "")


def test_the_wrong_side_is_unsupported_and_the_right_one_omitted(audit):
    findings = audit("M17.12", *TRUE[1:])
    assert set(findings) == {(Fault.UNSUPPORTED, "M17.12"), (Fault.OMITTED, "M17.11")}
    assert findings[Fault.UNSUPPORTED, "M17.12"].why.code == "M17.11"


def test_an_impossible_code_comes_first(audit):
    assert next(iter(audit("M17.11", "E03.9", "N80.03", "C56.1"))) in {(Fault.EDIT, "N80.03"), (Fault.EDIT, "C56.1")}


def test_two_codes_that_exclude_each_other_are_one_edit(audit):
    edits = [one for one in audit(*TRUE, "N18.2", "N18.4").values() if one.fault is Fault.EDIT]
    assert [{one.code, one.why.code} for one in edits] == [{"N18.2", "N18.4"}]


def test_an_older_editions_code_stands_for_its_successors(audit):
    assert audit("M17.11", "I48.2", "E03.9", "M10.9") == {}


@pytest.mark.parametrize("code", ["E03", "E03.97"])
def test_a_code_that_never_was_final_fails_an_edit(audit, code):
    assert set(audit("M17.11", "I48.21", code, "M10.9")) == {(Fault.EDIT, code)}


def test_an_allergy_is_missed_only_where_allergies_are_coded(audit):
    assert set(audit(*TRUE, in_use={"Z88"})) == {(Fault.OMITTED, "Z88.0")}


def test_a_cured_infection_is_missed_only_where_those_are_coded(audit):
    text = REPORT.replace("Gota. No", "Gota. Hepatitis A en la infancia, curada. No")
    assert audit(*TRUE, text=text) == {}
    assert set(audit(*TRUE, text=text, in_use={"Z86"})) == {(Fault.OMITTED, "Z86.19")}


def test_a_report_in_another_language_supports_and_denies_nothing(audit):
    text = "The patient was admitted with chest pain and was treated with aspirin. He has no history of diabetes. " * 5
    assert set(audit("I21.4", "I50", text=text)) == {(Fault.EDIT, "I50")}
