"""The guidelines' chapters: each case gives all that is proposed."""

import pytest

from codalta.codes import Kind
from codalta.episode.tables import DATA
from codalta.files.tables import read_table
from tests.support.episodes import decide

AP = "Antecedentes personales: "
COURSE = "Evolución: "
DX = "\nDiagnósticos al alta: "
BIRTH = "Gestante de 39 semanas.\n" + COURSE + "Parto eutócico. Nace una niña viva. "

CASES = {
    "sequelae": [
        (AP + "hemorragia cerebral en 2014, que le dejó afasia y hemiparesia derecha.", "I69.120 I69.151"),
        (AP + "zurdo. Ictus en 2018 con hemiparesia izquierda residual.", "I69.352"),
        (AP + "ictus en 2018. Secuela: disartria.", "I69.322"),
        (AP + "ictus en 2018 con disfagia residual.", "I69.391 R13.10"),
        (AP + "ictus en 2018, sin secuelas.", "Z86.73"),
    ],
    "figures": [
        (DX + "Obesidad mórbida (IMC 46,5).", "E66.01 Z68.42"),
        ("Exploración: índice de masa corporal de 31." + DX + "Obesidad.", "E66.9 Z68.31"),
        ("Exploración: IMC 31." + DX + "Gota.", "M10.9"),
        ("Niño de 9 años." + DX + "Obesidad (IMC 31).", "E66.9"),
        ("Analítica: etanol 2,1 g/l." + DX + "Intoxicación etílica. Dependencia de alcohol.", "F10.229 Y90.7"),
    ],
    "injuries": [
        (
            "Enfermedad actual: tropieza con un bordillo y cae." + DX + "Fractura de rótula derecha.",
            "S82.001A W10.1XXA",
        ),
        (
            "Enfermedad actual: se cayó ayer de la cama." + DX + "Fractura pertrocantérea izquierda.",
            "S72.142A W06.XXXA",
        ),
        (DX + "Hematoma subdural traumático con pérdida breve de conciencia.", "S06.5X1A"),
    ],
    "drugs": [
        ("No toma AINE, por miedo." + DX + "Gota.", "M10.9"),
        ("No toma el alopurinol, por miedo." + DX + "Gota.", "M10.9 T50.4X6A Z91.128"),
        ("Estimado colega, su paciente está bien. Tomará aspirina de forma indefinida.", "Z79.82"),
        ("Sin ideación autolítica." + DX + "Intoxicación por opioides.", "T40.2X1A"),
        (COURSE + "mejoría de la gota por la colchicina.", "M10.9"),
        (AP + "rinitis alérgica a algo, ebastina e ibuprofeno.", "J30.9"),
        ("Por error toma doble dosis de digoxina." + DX + "Intoxicación digitálica.", "T46.0X1A"),
        ("Por error se anotó doble dosis de digoxina." + DX + "Intoxicación digitálica.", "T46.0X5A"),
    ],
    "addenda": [
        (DX + "Gota.\n\nAdenda: la resonancia describe otra alteración. Se añade a los diagnósticos.", "M10.9"),
        (DX + "Gota. Anemia.\n\nAdenda: donde dice anemia debe decir anemia ferropénica.", "M10.9 D50.9"),
        (DX + "Gota.\nPlan: reposo.\n\nAdenda: se precisa el diagnóstico:\n- Hipotiroidismo", "M10.9 E03.9"),
    ],
    "sides": [
        (DX + "Fractura de rótula D.", "S82.001A"),
        (DX + "Gonartrosis grado I.", "M17.9"),
        (DX + "Celulitis de ambas piernas.", "L03.115 L03.116"),
    ],
    "sepsis": [
        (DX + "Shock séptico por neumonía neumocócica.", "A40.3 J13 R65.21"),
        (DX + "Sepsis. Fracaso renal agudo secundario a la sepsis.", "A41.9 N17.9 R65.20"),
        (DX + "Sepsis. Fracaso renal agudo.", "A41.9 N17.9"),
    ],
    "diabetes": [
        (AP + "DM2. ERC estadio 4, no diabética." + DX + "ERC estadio 4.", "E11.9 N18.4"),
        (AP + "DM2. HTA. ERC estadio 4 por nefroangiosclerosis.", "E11.9 I12.9 N18.4"),
        (AP + "DM2." + DX + "Hipoglucemia.", "E11.649"),
    ],
    "neoplasms": [
        (AP + "leucemia mieloide aguda en 2019, en remisión.", "C92.01"),
        (DX + "Cáncer de páncreas con ascitis tumoral.", "C25.9 R18.0"),
        ("Biopsia: adenocarcinoma." + DX + "Neoplasia de colon.", "C18.9"),
        ("Biopsia: sin adenocarcinoma." + DX + "Neoplasia de colon.", ""),
        (DX + "Recidiva local de cáncer de recto operado en 2020.", "C20"),
        (DX + "Cáncer de páncreas estadio IV con afectación ósea, hepática y cerebral.", "C25.9 C79.51 C78.7 C79.31"),
        (DX + "Cáncer de páncreas estadio IV, sin afectación ósea.", "C25.9"),
        (DX + "Cáncer de páncreas con afectación peritoneal.", "C25.9"),
        (DX + "Cáncer de pulmón estadio IV con progresión pulmonar.", "C34.90"),
        (DX + "Cáncer de próstata estadio IV con afectación renal por uropatía.", "C61"),
        (DX + "Linfoma folicular con metástasis hepáticas.", "C82.90"),
        (DX + "Fractura patológica de fémur derecho por mieloma múltiple.", "M84.551A C90.00"),
        (
            AP + "cáncer de recto operado en 2015." + DX + "Metástasis hepáticas de cáncer de recto resecado.",
            "C78.7 Z85.048",
        ),
        (AP + "cáncer de mama operado en 2023, actualmente con letrozol.", "C50.919 Z79.811"),
        (AP + "cáncer de mama operado en 2005, con tamoxifeno 5 años.", "Z85.3"),
        (AP + "cáncer de colon operado en 2010, actualmente con omeprazol.", "Z85.038"),
        ("Ingresa para el segundo ciclo de BEP." + DX + "Cáncer de ovario.", "C56.9 Z51.11"),
        ("Ingresa para radioterapia." + DX + "Cáncer de ovario.", "C56.9 Z51.0"),
        ("Ingresa para cirugía tras la quimioterapia." + DX + "Cáncer de ovario.", "C56.9"),
    ],
    "complications": [
        (DX + "Íleo paralítico como complicación de la cirugía.", "K56.0 K91.89"),
        (DX + "Íleo paralítico.", "K56.0"),
        (DX + "Neumonía asociada a ventilación mecánica. Neumonía por Pseudomonas.", "J95.851 B96.5"),
    ],
    "births": [
        (BIRTH + "En el puerperio presenta una cistitis.", "N30.90 O86.22 Z37.0 Z3A.39"),
        ("Primípara de 40+1 semanas. Parto eutócico. Nace un varón vivo.", "O80 Z37.0 Z3A.40"),
        ("Mujer de 50 años que acude con su hija embarazada de 30 semanas." + DX + "Asma.", "J45.909"),
        ("Recién nacido de nueve días de vida, nacido por cesárea." + DX + "Hipoglucemia.", "P70.4"),
        (
            "Recién nacido.\nMadre de 31 años. Epilepsia en tratamiento.\nTraslado desde otro centro."
            + DX
            + "Hipoglucemia.",
            "P70.4",
        ),
        ("Recién nacido.\nMadre de 31 años. Nace con hipotiroidismo.\nTraslado desde otro centro.", "E03.9"),
        ("Varón con buen EG." + DX + "Asma.", "J45.909"),
        ("Paciente con buen EG." + DX + "Asma.", "J45.909"),
        ("UCI neonatal. Nacida en este hospital por cesárea." + DX + "Hipoglucemia.", "Z38.01 P70.4"),
        ("Recién nacido trasladado desde otro hospital." + DX + "Hipoglucemia.", "P70.4"),
        (
            "Neonatología. Recién nacido por cesárea, PRN 1.840 g." + DX + "Prematuridad de 33 semanas.",
            "Z38.01 P07.36 P07.17",
        ),
    ],
    "status": [
        ("Procedimientos: colecistectomía laparoscópica." + DX + "Gota. Colecistectomizada.", "M10.9"),
        (AP + "cardiopatía isquémica con stent en 2015.", "I25.10 Z95.5"),
        (COURSE + "se anota no RCP." + DX + "Gota.", "Z66 M10.9"),
        (AP + "portador de sonda vesical, ya retirada.", ""),
        (AP + "portador de marcapasos, sonda retirada en 2020.", "Z95.0"),
        ("Alergias:\n- Amoxicilina.\n\nLo que tenía\n- Gota con paracetamol." + DX + "Gota.", "Z88.0 M10.9"),
        (COURSE + "presenta una neumonía, que se trata." + DX + "Gota. Neumonía resuelta.", "M10.9 J18.9"),
        (DX + "HBP con nicturia.", "N40.1 R35.1"),
        (DX + "Insuficiencia cardiaca agudizada en un paciente con ERC.", "I50.9 N18.9"),
    ],
}


@pytest.mark.parametrize(("text", "expected"), [case for cases in CASES.values() for case in cases])
def test_proposes(text, expected):
    assert {code.code for code in decide(text).proposed if code.kind is Kind.DIAGNOSIS} == set(expected.split())


@pytest.mark.parametrize(
    ("text", "status"),
    [("Ecografía: quiste renal simple." + DX + "Gota.", "excluded"), (DX + "Quiste renal.", "proposed")],
)
def test_a_chance_finding_is_coded_only_as_a_diagnosis(text, status):
    assert [code.status for code in decide(text).codes if code.code == "N28.1"] == [status]


def test_a_carcinoma_in_situ_gives_no_malignant_code():
    assert not any(code.code.startswith("C") for code in decide(DX + "Carcinoma de mama in situ.").proposed)
    assert any(code.code.startswith("C") for code in decide(DX + "Carcinoma de mama in situ e infiltrante.").proposed)


def test_each_combination_cites_a_section_of_the_guidelines():
    rows = read_table(DATA / "combinations.tsv", ["rule", "section"])
    assert [row["rule"] for row in rows if not row["section"].startswith("I.")] == []
