import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind, Sex
from tests.support.episodes import codes_of, decide, proposed, shipped

DX = "Diagnósticos al alta: "
AP = "Antecedentes personales: "


# Each case gives everything that is proposed, and the rule that the first code must name.
@pytest.mark.parametrize(
    ("text", "codes", "rule"),
    [
        (AP + "su madre tuvo un cáncer de ovario.", "Z80.41", "family-history"),
        (AP + "embolia pulmonar en 2012. Gota.", "Z86.711 M10.9", "personal-history"),
        (AP + "cáncer de recto operado, libre de enfermedad.", "Z85.048", "personal-history"),
        (AP + "ictus en 2018 con afasia residual.", "I69.320", "sequela"),
        (AP + "esplenectomía en 1990.", "Z90.81", "earlier-operation"),
        (AP + "alérgica a sulfamidas y al látex.", "Z91.040 Z88.2", "allergy"),
        ("Tratamiento habitual: edoxabán de 60 mg en la cena.", "Z79.01", "long-term-use"),
        (DX + "Insuficiencia cardiaca. HTA.", "I11.0 I50.9", "hypertension-heart"),
        (DX + "ERC estadio 5. HTA.", "I12.0 N18.5", "hypertension-kidney"),
        (DX + "ICC. ERC estadio 4. HTA.", "I13.0 I50.9 N18.4", "hypertension-heart-kidney"),
        (DX + "DM2. ERC estadio 4. Polineuropatía.", "E11.22 E11.42 N18.4", "diabetes-with"),
        (AP + "DM1. " + DX + "Gastroparesia diabética.", "E10.43 K31.84", None),
        (DX + "Shock séptico.", "A41.9 R65.21", "severe-sepsis"),
        (DX + "Neumonía. Neumonía neumocócica. Tos. Fiebre.", "J13", "specificity"),
        (AP + "asma persistente leve. " + DX + "Crisis asmática.", "J45.31", "specificity"),
        (DX + "Fractura de rótula izquierda.", "S82.002A", "laterality"),
        (DX + "Fractura abierta de tibia y peroné derechos.", "S82.201B S82.401B", None),
        (DX + "Hematoma subdural traumático, sin pérdida de conocimiento.", "S06.5X0A", "specificity"),
        (DX + "Secuelas de ictus con hemiparesia derecha.", "I69.351", "sequela"),
        (DX + "Cáncer de pulmón, lóbulo superior izquierdo, T2.", "C34.12", "laterality"),
        ("Radiología: fractura de rótula derecha. " + DX + "Fractura de rótula.", "S82.001A", "site-from-tests"),
        (DX + "Hiperpotasemia secundaria a espironolactona.", "T50.0X5A E87.5", "adverse-effect"),
        (DX + "Sobreingesta de quetiapina con fines autolíticos.", "T43.592A", "poisoning"),
        ("Neonato de 12 días. " + DX + "Deshidratación.", "P74.1", "perinatal"),
        (DX + "Probable pielonefritis aguda.", "N10", "doubtful-at-discharge"),
        ("Procedimientos: PTR. " + DX + "Gonartrosis izquierda.", "0SRD0JZ M17.12", "laterality"),
        ("Procedimientos: PTR. " + DX + "Gonartrosis.", "0SR M17.9", None),
        ("Procedimientos: osteosíntesis. " + DX + "Fractura de clavícula izquierda.", "0PSB S42.002A", "fracture-site"),
        ("Evolución: precisa ventilación mecánica durante seis días.", "5A1955Z", "duration"),
        ("Procedimientos: ACTP con dos stents farmacoactivos en DA y CX.", "027135Z", "coronary-arteries"),
        ("Gestante de 30 semanas. " + DX + "Cistitis.", "O23.13 N30.90 Z3A.30", "obstetric-priority"),
        ("Gestante de 38 semanas. Parto eutócico. Nace un niño vivo.", "O80 Z37.0 Z3A.38 10E0XZZ", "normal-delivery"),
        ("Gestante de 38+1. Parto eutócico, feto muerto.", "Z37.1 Z3A.38 10E0XZZ", "outcome-of-delivery"),
        ("Recién nacido por cesárea. " + DX + "Prematuridad de 34 semanas. Va a neonatología.", "P07.37 Z38.01", None),
    ],
)
def test_proposes(text, codes, rule):
    assert proposed(text) == set(codes.split())
    assert rule is None or rule in codes_of(text)[codes.split()[0]].rules


@pytest.mark.parametrize(
    ("text", "code", "status", "reason"),
    [
        ("La paciente niega hemoptisis.", "R04.2", "excluded", '"niega"'),
        ("Se programa colecistectomía para el mes que viene.", "0FT4", "excluded", "planned"),
        (AP + "hermano con epilepsia.", "G40.909", "excluded", '"hermano"'),
        (AP + "asma en la infancia.", "J45.909", "excluded", "over before"),
        (AP + "apendicectomía en 1980.", "0DTJ", "excluded", "before this episode"),
        (DX + "Apendicitis aguda. Vómitos.", "R11.10", "excluded", "part of K35.80"),
        (DX + "Probable COVID-19 en un contacto estrecho.", "U07.1", "review", "only when confirmed"),
        ("Ingresa con sospecha de TEP. Se descarta TEP.", "I26.99", "excluded", "descarta"),
        ("Ecografía: esteatosis hepática. " + DX + "Gota.", "K76.0", "review", "a finding of a test"),
        (DX + "Diabetes tipo 1. Diabetes tipo 2.", "E10.9", "review", "Excludes1"),
        (DX + "Diabetes tipo 1. Diabetes tipo 2.", "E11.9", "review", "Excludes1"),
        ("Mujer de 70 años. " + DX + "Prostatitis aguda.", "N41.0", "review", "female"),
        ("Niño de 6 años. " + DX + "Catarata senil.", "H25.9", "review", "age"),
        (DX + "Infección de prótesis total de rodilla derecha.", "0SRC0", "excluded", "part of a diagnosis"),
        ("Puérpera, con parto eutócico hace diez días.", "10E0XZZ", "excluded", "hace diez días"),
    ],
)
def test_holds_back(text, code, status, reason):
    found = codes_of(text)[code]
    assert found.status == status
    assert reason in found.reason


def test_a_tentative_operation_is_not_proposed():
    assert proposed("Evolución: esplenectomía el martes.") == {"07TP"}
    assert proposed("Evolución: esplenectomía solo si hubiera otro brote.") == set()


def test_a_doubt_is_not_coded_in_outpatient_care():
    found = codes_of(DX + "Probable pielonefritis aguda.", inpatient=False)["N10"]
    assert (found.status, found.poa, found.principal) == ("review", None, False)


def test_what_the_sender_says_of_the_patient_overrules_the_text():
    assert proposed("Mujer de 70 años. " + DX + "Prostatitis aguda.", sex=Sex.MALE) == {"N41.0"}
    assert proposed("Varón de 70 años. " + DX + "Catarata senil.", age_years=4) == set()


@pytest.mark.parametrize(
    ("text", "principal"),
    [
        (DX + "Erisipela. Gota.", "A46"),
        (AP + "HTA. Diagnóstico principal: insuficiencia cardiaca.", "I11.0"),
        (DX + "Ascitis por cirrosis.", "K74.60"),
        (DX + "Pielonefritis aguda con sepsis.", "A41.9"),
        (DX + "Caída casual. Fractura de clavícula derecha.", "S42.001A"),
        (DX + "Demencia tipo Alzheimer.", "G30.9"),
        ("Varón que ingresa por una pancreatitis aguda y tiene gota.", "K85.90"),
        ("Tiene una cistitis y una erisipela, que motiva el ingreso.", "A46"),
        ("Tiene reflujo gastroesofágico. Se concluye que es una probable erisipela.", "A46"),
        (DX + "Proceso que no está en el vocabulario. Gota.", None),
        (AP + "Gota. Asma. Evolución: buena.", None),
    ],
)
def test_principal(text, principal):
    assert [code.code for code in decide(text).codes if code.principal] == ([principal] if principal else [])


def test_present_on_admission():
    codes = codes_of(
        AP + "Gota. Exfumador. Evolución: al cuarto día presenta una ITU. " + DX + "Erisipela. Hiponatremia. ITU."
    )
    markers = {code: found.poa for code, found in codes.items() if found.status == "proposed"}
    assert markers == {"A46": "S", "M10.9": "S", "Z87.891": "E", "N39.0": "N", "E87.1": "S"}


def test_a_combination_shows_both_conditions():
    found = codes_of(AP + "HTA. " + DX + "Insuficiencia cardiaca.")["I11.0"]
    assert [evidence.text for evidence in found.evidence] == ["HTA", "Insuficiencia cardiaca"]


def test_the_title_is_the_codes_and_not_the_reports_name_for_it():
    codes = codes_of(DX + "Erisipela. Síndrome de Brugada.")
    assert (codes["A46"].title, codes["I49.8"].title) == ("Erisipela", "Otras arritmias cardiacas especificadas")


@pytest.mark.parametrize("text", ["", " \n", "The patient was admitted with pneumonia and has a history of HTA."])
def test_an_empty_or_foreign_text_proposes_nothing(text):
    decision = decide(text)
    assert decision.codes == ()
    assert decision.review_reason


PIECES = [
    *(DX, AP, "\n\n", ". ", ", ", " y ", " con ", " por ", "no ", "probable ", "madre con ", " derecha", " en 2010"),
    *("HTA", "DM2", "ICC", "ERC", "neumonía", "ictus", "fractura de fémur", "cáncer de mama", "osteosíntesis", "PTC"),
    *("gestante de 39 semanas", "parto eutócico", "recién nacido", "alergia a penicilina", "ventilación mecánica ² h"),
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=3, max_size=25))
def test_whatever_is_proposed_is_reportable_and_has_evidence(pieces):
    text = "Se trata de un paciente que " + " ".join(pieces)
    codes = decide(text).codes
    assert sum(code.principal for code in codes) <= 1
    assert len({(code.code, code.kind) for code in codes}) == len(codes)
    for code in codes:
        assert code.evidence
        assert all(one.text == " ".join(text[start:end] for start, end in one.spans) for one in code.evidence)
        assert (code.reason is None) == (code.status == "proposed")
        if code.status == "proposed" and code.kind is Kind.DIAGNOSIS:
            assert shipped().catalogue.is_final(code.code, code.kind)


@pytest.mark.parametrize(
    ("text", "stays", "goes"),
    [
        (AP + "ERC estadio 2. " + DX + "ERC estadio 4.", {"N18.4"}, {"N18.2"}),
        (DX + "ERC estadio 2. ERC estadio 4.", set(), {"N18.2", "N18.4"}),
    ],
)
def test_of_two_stages_the_better_documented_stays(text, stays, goes):
    codes = codes_of(text)
    assert {code for code, found in codes.items() if found.status == "proposed"} == stays
    assert {code for code, found in codes.items() if "one-stage-or-type" in found.rules} == goes


def test_a_drug_taken_in_self_harm_is_no_adverse_effect_too():
    text = DX + "Intoxicación por paracetamol con fines autolíticos. Hepatitis tóxica por paracetamol."
    assert {code for code in proposed(text) if code.startswith("T39")} == {"T39.1X2A"}
