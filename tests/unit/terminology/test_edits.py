import pytest

from codalta.codes import Kind, Sex
from codalta.files.tables import read_table
from codalta.terminology import edits
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.edits import Reported, check
from codalta.text.patient import Patient

CATALOGUE = Catalogue.load()
OLD_MAN = Patient(sex=Sex.MALE, age_years=81)


def failures(codes, patient=None):
    """`*` marks the principal diagnosis, and `/` comes before a POA marker."""
    reported = []
    for written in codes.split():
        code, _, poa = written.partition("/")
        kind = Kind.PROCEDURE if code[0].isdigit() else Kind.DIAGNOSIS
        reported.append(Reported(code.rstrip("*"), kind, code.endswith("*"), poa or None))
    found = check(reported, patient or Patient(), CATALOGUE)
    return [" ".join(filter(None, (one.code, one.severity, one.why.cause, one.why.code))) for one in found]


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("I13.0*/S I50.23/S N18.4/S E11.22/S Z79.4/E 0FT44ZZ", []),
        ("i50 0FT", ["I50 impossible not-final", "0FT impossible not-final"]),
        ("U99", ["U99 impossible not-in-edition"]),
        ("G30.9 F02.80*", ["F02.80 impossible manifestation-as-principal"]),
        ("G30.9* F02.80", []),
        ("F02.80 Z79.4", ["F02.80 doubtful no-underlying-cause"]),
        ("W19.XXXA*", ["W19.XXXA impossible unacceptable-principal"]),
        ("R65.21*", ["R65.21 impossible unacceptable-principal"]),
        ("T38.0X5A*", ["T38.0X5A impossible unacceptable-principal"]),
        ("T36.95XA*", ["T36.95XA impossible unacceptable-principal"]),
        ("T36.5X1A*", []),
        ("I50.9* I11.0", ["I50.9 doubtful code-first I11.0"]),
        ("I11.0* I50.9", []),
        ("R73.9 E11.9", ["R73.9 doubtful excludes1 E11.9"]),
        ("N18.2 N18.4", ["N18.2 doubtful two-stages N18.4", "N18.4 doubtful two-stages N18.2"]),
        ("O14.13 O23.42", ["O14.13 doubtful two-stages O23.42", "O23.42 doubtful two-stages O14.13"]),
        ("I10 I11.9", ["I10 doubtful two-types I11.9", "I11.9 doubtful two-types I10"]),
        ("E11.22 E11.42", []),
        ("Z95.0/S I10/E", ["Z95.0 doubtful poa-exempt", "I10 doubtful not-poa-exempt"]),
        ("S72.141A/S S72.142D/E", []),
    ],
)
def test_the_edits(codes, expected):
    assert failures(codes) == expected


def test_sex_and_age_are_checked_where_they_are_known():
    assert failures("O80 0UT90ZZ P22.1", OLD_MAN) == [
        "O80 impossible not-for-male",
        "O80 impossible age-conflict",
        "0UT90ZZ impossible not-for-male",
        "P22.1 doubtful age-conflict",
    ]
    assert failures("N40.0", OLD_MAN) == failures("O80 0UT90ZZ") == []
    assert failures("N40.0", Patient(sex=Sex.FEMALE)) == ["N40.0 impossible not-for-female"]


def test_every_alternative_names_codes_of_the_edition():
    rows = read_table(edits.ALTERNATIVES, ("alternatives",))
    codes = [code for row in rows for code in row["alternatives"].replace("|", " ").replace("-", " ").split()]
    assert codes
    assert [code for code in codes if not CATALOGUE.knows(code, Kind.DIAGNOSIS)] == []
