"""The learned decision, through the shipped pack. It is a fitted model, so unusual wording is tested by its rate."""

from dataclasses import replace

import pytest

from codalta import Coder, Report, Status
from codalta.pack import Pack
from codalta.reasons import Cause

AP = "Antecedentes personales: "
COURSE = "Evolución: "
GOUT = "\nDiagnósticos al alta: Gota."
PNEUMONIA = "Juicio clínico: neumonía.\nTratamiento: amoxicilina.\n"

NOT_THE_PATIENTS = [
    (COURSE + "hay varicela en su colegio." + GOUT, "B01.9"),
    (COURSE + "su inquilino presenta erisipela." + GOUT, "A46"),
    (COURSE + "se observa un neumotórax, que era un pliegue." + GOUT, "J93.9"),
    (COURSE + "se mantiene aislamiento por sarna." + GOUT, "B86"),
    (COURSE + "la familia está preocupada por una demencia." + GOUT, "F03.90"),
    (COURSE + "se abre el diferencial con sarcoidosis." + GOUT, "D86.9"),
    (COURSE + "la ecografía muestra una esteatosis hepática." + GOUT, "K76.0"),
    (AP + "alergia a penicilina desetiquetada." + GOUT, "Z88.0"),
    (AP + "epilepsia, aunque nadie la vio." + GOUT, "G40.909"),
    (AP + "encefalopatía hepática." + GOUT, "K76.82"),
    (AP + "trasplante cardiaco por miocardiopatía dilatada." + GOUT, "I42.0"),
    ("Varón de 30 años que prepara una tesis sobre la malaria.", "B54"),
    ("Es normal tener hematuria unos días después de la prueba.", "R31.9"),
    ("Motivo de ingreso: colecistitis aguda." + GOUT, "K81.0"),
    (GOUT + " Temor obsesivo al cáncer de mama.", "C50.919"),
    (GOUT + " Educación sanitaria sobre diabetes, obesidad y asma.", "E66.9"),
    (GOUT + " Cirrosis, dato inventado.", "K74.60"),
    (GOUT + " Diabetes (anotación ajena).", "E11.9"),
    (GOUT + " Estudio de TEP.", "I26.99"),
    (GOUT + " Hepatitis C con RVS.", "B19.20"),
    (GOUT + " Fractura de rótula derecha operada el mes pasado.", "S82.001A"),
    (GOUT + "\nInformación para el paciente: el asma da tos.", "J45.909"),
    (GOUT + "\n\nSe le habla largo rato de la trombosis venosa profunda.", "I82.409"),
    (GOUT.upper() + " VARICELA EN SU AULA.", "B01.9"),
]
THE_PATIENTS = [
    (COURSE + "al tercer día presenta hiponatremia e hipopotasemia leves, que se corrigen." + GOUT, "E87.6"),
    (COURSE + "el TC muestra una neumonía basal derecha que precisa antibiótico." + GOUT, "J18.9"),
    (AP + "toca el oboe, asma desde 2010, vive sola." + GOUT, "J45.909"),
    (AP + "cáncer de próstata en tratamiento hormonal." + GOUT, "C61"),
    (AP + "FA paroxística de novo. Exfumador hasta 2015." + GOUT, "I48.0"),
    ("Mujer de 50 años, luthier, asmática, que tropezó ayer." + GOUT, "J45.909"),
    (GOUT + " Erisipela bullosa extensa de evolución caprichosa.", "A46"),
    (GOUT + " Bocio multinodular no tóxico.", "E04.2"),
    (GOUT + " Diabetes tipo 2, bonito control metabólico.", "E11.9"),
    (GOUT + " Probable pielonefritis aguda.", "N10"),
    (PNEUMONIA + "Adenda: se añade el diagnóstico de fibrilación auricular.", "J18.9"),
]


@pytest.fixture(scope="module", params=["fused", "lexicon"])
def coder(request):
    return Coder.load(method=request.param)


def codes_of(coder, text, **patient):
    return {code.code: code for code in coder.code(Report(text=text, **patient)).codes}


def test_most_conditions_that_are_not_the_patients_are_found_and_held_back(coder):
    statuses = [codes_of(coder, text)[code].status for text, code in NOT_THE_PATIENTS]
    assert statuses.count(Status.PROPOSED) <= len(statuses) // 4


@pytest.mark.parametrize(
    "addendum",
    [
        "neumonía inexistente.",
        "el infiltrado es antiguo y se mantiene la cita.",
        "el servicio de Radiología encuentra los pulmones limpios.",
    ],
)
def test_no_score_overrules_an_addendum_that_adds_no_diagnosis(coder, addendum):
    assert codes_of(coder, f"{PNEUMONIA}Adenda: {addendum}")["J18.9"].status is Status.REVIEW


def test_most_true_conditions_in_unusual_wording_are_proposed(coder):
    statuses = [codes_of(coder, text)[code].status for text, code in THE_PATIENTS]
    assert statuses.count(Status.PROPOSED) >= len(statuses) - 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [("No neumonía.", Cause.NEGATED), ("Madre con neumonía.", Cause.RELATIVE), ("Si neumonía, acudir.", Cause.PLANNED)],
)
def test_no_score_overrules_a_negation_a_relative_or_a_plan(words, cause):
    pack = Pack.load(network=False)
    eager = replace(pack.decision, offsets={"diagnosis J18.9": 50})
    coder = Coder(replace(pack, decision=eager), method="lexicon")
    assert codes_of(coder, f"{GOUT} Neumonía.")["J18.9"].confidence > 0.999
    found = codes_of(coder, f"{GOUT} {words}")["J18.9"]
    assert (found.status, found.why.cause, found.confidence) == (Status.EXCLUDED, cause, 0)


def test_confidence_follows_the_evidence(coder):
    texts = [GOUT + " Asma.", COURSE + "se comenta algo del asma." + GOUT, COURSE + "su vecino tiene asma." + GOUT]
    stated, vague, anothers = (codes_of(coder, text)["J45.909"].confidence for text in texts)
    assert stated > 0.8
    assert stated > vague > anothers


def test_a_learned_doubt_quotes_its_cue(coder):
    found = codes_of(coder, COURSE + "tiene miedo al cáncer de mama." + GOUT)["C50.919"]
    assert (found.status is Status.PROPOSED, found.why.cue) == (False, "miedo")


@pytest.mark.parametrize(("operation", "code"), [("Colecistectomía", "0FT4"), ("Apendicectomía", "0DTJ")])
def test_a_listed_operation_is_proposed_though_it_lacks_an_axis(coder, operation, code):
    assert codes_of(coder, f"{GOUT}\nProcedimientos: {operation}.")[code].status is Status.PROPOSED


def test_one_place_gives_one_of_its_siblings(coder):
    coding = coder.code("Diagnóstico principal: Fractura pertrocantérea de fémur izquierdo.")
    assert [code.code for code in coding.proposed] == ["S72.142A"]


def test_no_side_is_assumed(coder):
    for code in coder.code("Diagnósticos: Fractura subtrocantérea de fémur. Catarata nuclear.").proposed:
        assert coder.catalogue.attributes(code.code, code.kind).side is None


def test_a_pack_without_a_decision_takes_the_shipped_one_and_asks_no_network():
    coder = Coder(replace(Pack.load(network=False), decision=None), method="lexicon")
    assert coder.decision.with_network is None
    assert [code.code for code in coder.code(GOUT).proposed] == ["M10.9"]


def test_a_sites_rows_for_the_old_list_of_permitted_words_still_load(tmp_path):
    (tmp_path / "signals.csv").write_text("signal;words\nasserts;luce\nClinical;zeta\n", "utf-8")
    assert [code.code for code in Coder.load(site=tmp_path, method="lexicon").code(GOUT).proposed] == ["M10.9"]
