"""A patient's name stays out of a pack, even if every word of it is in the dictionary."""

from dataclasses import replace

import pytest

from codalta.training.discharges.corpus import read_corpus
from tests.support.history import discharges, readers

BODY = "\nJUICIO CLÍNICO:\nInfección por VIH. Camina con ayuda. TIROIDES PEREZOSO."


def wordings(texts, *, identified=False):
    reports = zip(discharges(len(texts)), texts, strict=True)
    named = [replace(each, text=text, patient=each.id if identified else None, labels=()) for each, text in reports]
    return " | ".join(read_corpus(named, readers(), 3).wordings).lower()


@pytest.mark.parametrize(
    "heading",
    [
        "CONSOLACIÓN PESCADOR CARPINTERO",
        "Hospital\nPESCADOR DEL CARPINTERO, CONSOLACIÓN. Planta tercera",
        "Hospital\nConsolación Pescador Carpintero",
        "consolación pescador carpintero",
    ],
)
def test_four_reports_of_one_patient_do_not_give_the_name(heading):
    found = wordings([f"{heading}{BODY} Día {day}." for day in range(4)])
    assert "ayuda" in found
    assert not any(word in found for word in ("consolación", "pescador", "carpintero"))


def test_words_in_capitals_enter_once_many_patients_share_them():
    assert "tiroides perezoso" in wordings([f"Informe{BODY} Día {day}." for day in range(10)], identified=True)
