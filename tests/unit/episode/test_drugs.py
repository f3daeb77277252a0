"""Adverse effects, poisonings, underdosing and long-term use, by the table of drugs."""

import pytest

from tests.support.episodes import codes_of, packless_coder, proposed

AP = "Antecedentes personales: "
COURSE = "Evolución: "
DX = "\nDiagnósticos al alta: "
GOUT = DX + "Gota."


def starting(prefixes, text, **options):
    return {code for code in proposed(text, **options) if code.startswith(prefixes)}


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (DX + "Trombopenia por linezolid.", "D69.59 T36.8X5A"),
        (DX + "Hiponatremia 2.ª a Higrotona.", "E87.1 T50.2X5A"),
        (DX + "Hipotiroidismo por pembrolizumab.", "E03.2 T45.AX5A"),
        (DX + "Neutropenia postquimioterapia.", "D70.1 T45.1X5A"),
        (DX + "Hipopotasemia por furosemida y salbutamol.", "E87.6 T50.1X5A T48.6X5A"),
        (COURSE + "Nefrología atribuye la hiperpotasemia de ayer al ramipril." + GOUT, "E87.5 T46.4X5A M10.9"),
        (
            COURSE + "Presenta vómitos causados por la perfusión de fentanilo." + DX + "Apendicitis aguda.",
            "R11.10 T40.415A K35.80",
        ),
        ("Tratamiento habitual: torasemida." + DX + "Hipopotasemia por el diurético.", "E87.6 T50.1X5A"),
        ("Tratamiento habitual: torasemida y eplerenona." + DX + "Hipopotasemia por diuréticos.", "E87.6 T50.2X5A"),
    ],
)
def test_an_adverse_effect_is_coded_with_its_drug(text, codes):
    assert proposed(text) == set(codes.split())


@pytest.mark.parametrize(
    ("sentence", "blameless"),
    [
        ("Presenta hiperpotasemia por enalapril.", "Presenta hiperpotasemia y se cambia el atenolol por enalapril."),
        ("Presenta trombopenia inducida por heparina.", "Presenta trombopenia, no inducida por heparina."),
        ("Presenta un síncope por QT.", "Presenta un síncope por QT largo."),
        ("Presenta hipoglucemia por insulina.", "Presenta hipoglucemia por ayuno y se baja la insulina."),
    ],
)
def test_a_drug_that_is_not_blamed_gets_no_code(sentence, blameless):
    assert starting("T", COURSE + sentence + GOUT)
    assert not starting("T", COURSE + blameless + GOUT)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (DX + "Sobredosis de Lyrica.", "T42.6X1A"),
        (DX + "Sobreingesta de Orfidal y venlafaxina con fines autolíticos.", "T42.4X2A T43.212A"),
        (DX + "Sobredosis de bisoprolol, de intención indeterminada.", "T44.7X4A"),
        (AP + "ideas autolíticas." + DX + "Sobredosis involuntaria de morfina.", "T40.2X1A"),
        (DX + "Sobredosis de amlodipino. Hipotensión por amlodipino.", "T46.1X1A"),
        (DX + "Intoxicación por digoxina.", "T46.0X5A"),
    ],
)
def test_a_poisoning_has_one_intent(text, codes):
    assert starting("T", text) == set(codes.split())


@pytest.mark.parametrize(
    ("sentence", "codes"),
    [
        ("Dejó de tomar el Eutirox por su cuenta.", "T38.1X6A Z91.128"),
        ("Lleva un mes sin tomar el enalapril porque no puede pagarlo.", "T46.4X6A Z91.120"),
        ("Olvidó el Keppra.", "T42.6X6A Z91.138"),
        ("Lleva dos días sin tomar el enalapril por indicación de su médico.", ""),
        ("No toma enalapril.", ""),
    ],
)
def test_underdosing_is_the_patients_own_doing(sentence, codes):
    assert starting(("T", "Z91"), "Enfermedad actual: " + sentence + GOUT) == set(codes.split())


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Tratamiento habitual: Trajenta, Abasaglar y Dacortin." + GOUT, "Z79.84 Z79.4 Z79.52"),
        ("Tratamiento habitual: prednisona durante 5 días, Xarelto." + GOUT, "Z79.01"),
        (AP + "eccema con crema de corticoide. Resistencia a la insulina." + GOUT, ""),
        (GOUT + "\nTratamiento: Adiro de forma indefinida. Prednisona en descenso.", "Z79.82"),
        (AP + "TVP en 2017, tratada con Sintrom 6 meses. Completó 5 años de tamoxifeno." + GOUT, ""),
        (AP + "toma Sintrom desde hace 6 meses." + GOUT, "Z79.01"),
        (GOUT + "\nTratamiento: tinzaparina durante 6 meses.", "Z79.01"),
        (GOUT + "\nTratamiento: enoxaparina 10 días.", ""),
    ],
)
def test_only_long_term_use_is_coded(text, codes):
    assert starting("Z79", text) == set(codes.split())


def test_an_allergy_follows_the_class_of_the_drug():
    assert starting("Z", AP + "alérgico a Enantyum y a ertapenem." + GOUT) == {"Z88.6", "Z88.1"}


def test_the_effect_shows_its_drug_as_evidence():
    found = codes_of(DX + "Pancitopenia inducida por valproato.")["D61.811"]
    assert [evidence.text for evidence in found.evidence] == ["Pancitopenia", "valproato"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("drugs", "words;adverse;long term\nzzzumab|linezolid;T45.1X5A;\n"),
        ("substances", "use;words;gives\nadverse;zzzumab|linezolid;T45.1X5A\n"),
    ],
)
def test_a_site_adds_drugs_and_overrules_shipped_ones(tmp_path, name, content):
    (tmp_path / f"{name}.csv").write_text(content, "utf-8")
    coder = packless_coder(tmp_path)
    for drug in ("zzzumab", "linezolid"):
        assert starting("T", DX + f"Hiponatremia por {drug}.", coder=coder) == {"T45.1X5A"}
