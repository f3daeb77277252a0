import pytest

from codalta import Sex
from codalta.text.document import Segmenter
from codalta.text.patient import PatientReader
from tests.support.episodes import codes_of

SEGMENTER, READER = Segmenter(), PatientReader()


@pytest.mark.parametrize(
    ("text", "sex", "years", "is_baby", "is_mother"),
    [
        ("Varón de 81 años. Su hija de 50 años lo acompaña.", Sex.MALE, 81, False, False),
        ("Niña de 6 meses con fiebre.", Sex.FEMALE, 0.5, True, False),
        ("Gestante de 30 años. Nace un varón de 3 horas de vida.", Sex.FEMALE, 30, False, True),
        ("Recién nacido varón. Madre de 30 años, primigesta.", Sex.MALE, 0, True, False),
    ],
)
def test_the_patient_is_read_from_the_text(text, sex, years, is_baby, is_mother):
    patient = READER.read(SEGMENTER.segment(text))
    assert (patient.sex, patient.age_years, patient.is_baby, patient.is_mother) == (sex, years, is_baby, is_mother)


@pytest.mark.parametrize(("age", "status"), [(0.02, "excluded"), (31, "proposed")])
def test_the_senders_age_says_whose_the_obstetric_history_is(age, status):
    text = "Antecedentes obstétricos: hipotiroidismo.\nJuicio clínico: bronquitis aguda."
    assert codes_of(text, age_years=age)["E03.9"].status == status


def test_a_site_adds_wording_for_the_patient(tmp_path):
    (tmp_path / "signals.csv").write_text("signal;words\nFemale;dona\nlate-onset;en planta\n", "utf-8")
    assert PatientReader(tmp_path).read(SEGMENTER.segment("Dona con tos.")).sex is Sex.FEMALE


def test_a_babys_report_that_comes_with_its_mothers_age_is_still_the_babys():
    assert READER.read(SEGMENTER.segment("Recién nacido por cesárea."), age_years=40).is_baby
