"""A stay's notes coded together. The notes are model-written."""

from dataclasses import replace
from pathlib import Path

import pytest

from codalta import InputError, Report, Status
from codalta.codes import NoteKind
from codalta.corpus import read_stays
from codalta.stays import joined, split
from tests.support.episodes import shipped

DEV = Path(__file__).parents[3] / "models/corpus/stays/dev"


def stay(**texts):
    """Each name starts with the note's kind."""
    notes = [Report(text=text, kind=NoteKind(name.partition("_")[0]), name=name) for name, text in texts.items()]
    return {code.code: code for code in shipped().code_stay(notes).codes}


def proposed(codes):
    return {name for name, code in codes.items() if code.status is Status.PROPOSED}


def principal(codes):
    return [name for name, code in codes.items() if code.principal]


def notes_of(code):
    return {evidence.note for evidence in code.evidence}


def test_one_note_is_coded_as_it_is_alone():
    report = Report(text="AP: HTA. No diabetes.\nJuicio clínico: probable neumonía. Insuficiencia cardiaca.", name="a")
    assert split(shipped().code_stay([report]), ["a"]) == {"a": shipped().code(report)}


def test_two_discharge_reports_give_the_last_ones_principal_diagnosis_and_the_codes_of_both():
    codes = stay(
        discharge_icu="Diagnósticos: Insuficiencia renal aguda. Hipopotasemia.",
        discharge_ward="Diagnóstico principal: pielonefritis aguda.",
    )
    assert (principal(codes), proposed(codes)) == (["N10"], {"N10", "N17.9", "E87.6"})
    assert notes_of(codes["N17.9"]) == {"discharge_icu"}


def test_the_specific_code_replaces_the_vague_one_as_principal_diagnosis():
    codes = stay(
        transfer="Diagnósticos: neumonía neumocócica.", discharge="Diagnóstico principal: neumonía. Otros: gota."
    )
    assert (principal(codes), codes["J18.9"].reason) == (["J13"], "replaced by J13")
    assert notes_of(codes["J13"]) == {"transfer", "discharge"}


def test_the_operation_note_gives_the_procedure_its_axes():
    codes = stay(
        operation="Procedimiento: colecistectomía laparoscópica.",
        discharge="Diagnóstico: colelitiasis.\nProcedimientos: colecistectomía.",
    )
    assert {name for name in proposed(codes) if name.startswith("0")} == {"0FT44ZZ"}


def test_a_step_that_only_the_final_report_names_takes_the_operations_approach():
    codes = stay(
        operation="Procedimiento: quistectomía de ovario derecho por laparoscopia.",
        discharge="Diagnóstico: torsión de ovario derecho.\nProcedimientos: detorsión de ovario derecho.",
    )
    assert {name for name in proposed(codes) if name.startswith("0")} == {"0UB04ZZ", "0US04ZZ"}


def test_an_endoscopy_is_part_of_the_biopsy_that_another_note_names():
    codes = stay(
        operation="Se realiza colonoscopia.", discharge="Procedimientos: biopsia endoscópica de colon sigmoide."
    )
    assert (codes["0DJD8ZZ"].status, codes["0DJD8ZZ"].reason) == (Status.REVIEW, "part of 0DBN8ZX")


def test_pathology_says_what_a_mass_is_and_its_other_findings_wait():
    codes = stay(
        discharge="Diagnóstico principal: nódulo pulmonar solitario.",
        pathology="Diagnóstico: adenocarcinoma de pulmón. Enfisema.",
    )
    assert (principal(codes), proposed(codes)) == (["C34.90"], {"C34.90"})
    assert codes["J43.9"].status is Status.REVIEW


@pytest.mark.parametrize("first", ["Juicio clínico: pancreatitis aguda.", "JC: Gota. Probable pancreatitis aguda."])
def test_a_working_diagnosis_that_the_final_report_drops_is_not_proposed(first):
    codes = stay(other=first, discharge="Diagnóstico principal: pielonefritis aguda.")
    assert (principal(codes), codes["K85.90"].status) == (["N10"], Status.REVIEW)


def test_a_later_denial_holds_a_diagnosis_back_and_an_earlier_one_does_not():
    said, denied = "Diagnósticos: Pielonefritis aguda. Neumonía.", "Se descarta neumonía."
    assert stay(transfer=said, discharge=f"{denied}\nDiagnóstico: gota.")["J18.9"].status is Status.REVIEW
    assert stay(discharge=said, other=denied)["J18.9"].status is Status.REVIEW
    assert stay(other=denied, discharge=said)["J18.9"].status is Status.PROPOSED


def test_a_presumed_link_holds_across_notes_and_quotes_both():
    codes = stay(other="Antecedentes: HTA.", discharge="Diagnóstico principal: insuficiencia cardiaca.")
    assert (principal(codes), proposed(codes)) == (["I11.0"], {"I11.0", "I50.9"})
    assert notes_of(codes["I11.0"]) == {"other", "discharge"}


def test_the_admission_note_shows_what_was_present_on_admission():
    final = "Evolución: al tercer día presenta hiponatremia.\nDiagnóstico principal: pielonefritis aguda."
    assert stay(other="Acude por fiebre.", discharge=final)["E87.1"].poa == "N"
    code = stay(other="Juicio clínico: Pielonefritis aguda. Hiponatremia.", discharge=final)["E87.1"]
    assert (code.poa, notes_of(code)) == ("S", {"other", "discharge"})


def test_a_complication_that_a_transfer_saw_arise_keeps_its_marker():
    codes = stay(
        transfer="Evolución: al tercer día presenta hiponatremia.",
        discharge="Diagnósticos: Pielonefritis aguda. Hiponatremia.",
    )
    assert codes["E87.1"].poa == "N"


def test_of_two_stages_the_final_reports_stays():
    codes = stay(transfer="Diagnósticos: ERC estadio 4.", discharge="Diagnósticos: Gota. ERC estadio 2.")
    assert (codes["N18.2"].status, codes["N18.4"].status) == (Status.PROPOSED, Status.REVIEW)


def test_a_note_takes_the_patients_sex_from_the_final_report():
    codes = stay(transfer="Diagnósticos: hiperplasia benigna de próstata.", discharge="Mujer de 60 años. JC: gota.")
    assert codes["N40.0"].reason == "the code does not apply to a female patient"


def test_whole_stays_quote_their_notes_exactly_and_survive_being_stored_by_note():
    for notes, _ in read_stays(DEV):
        coding, texts = shipped().code_stay(notes), {note.name: note.text for note in notes}
        assert sum(code.principal for code in coding.codes) <= 1
        for evidence in (evidence for code in coding.codes for evidence in code.evidence):
            assert evidence.text == " ".join(texts[evidence.note][start:end] for start, end in evidence.spans)

        def decisions(coding):
            return {replace(code, evidence=frozenset(code.evidence)) for code in coding.codes}

        assert decisions(joined(split(coding, list(texts)))) == decisions(coding)


@pytest.mark.parametrize("notes", [[], [Report(text="Gota.", name="a")] * 2])
def test_a_stay_needs_notes_with_different_names(notes):
    with pytest.raises(InputError, match="different name"):
        shipped().code_stay(notes)


@pytest.mark.parametrize(("heading", "is_status"), [("Evolución", False), ("Antecedentes personales", True)])
def test_the_stent_of_this_stay_leaves_no_status(heading, is_status):
    codes = stay(
        operation="Procedimientos: angioplastia con stent farmacoactivo en la descendente anterior.",
        discharge=f"{heading}: portador de stent coronario.\nJuicio clínico: angina inestable.",
    )
    assert "027034Z" in proposed(codes)
    assert (codes["Z95.5"].status is Status.PROPOSED) == is_status
