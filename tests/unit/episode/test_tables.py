import re

import pytest

from codalta.codes import Kind
from codalta.episode.tables import DATA
from codalta.errors import InputError
from codalta.files.tables import read_table
from codalta.terminology.catalogue import Catalogue
from tests.support.episodes import packless_coder, proposed

CATALOGUE = Catalogue.load()


def is_final(code):
    return CATALOGUE.is_final(code, Kind.DIAGNOSIS)


@pytest.mark.parametrize("path", sorted(DATA.glob("*.tsv")), ids=lambda path: path.stem)
def test_every_code_in_a_shipped_table_exists(path):
    unknown = []
    for row in read_table(path, []):
        ends = re.split(r"[\s!-]+", " ".join(row[column] for column in ("codes", "first", "second", "yieldsto")))
        unknown += [code for code in ends if len(code) > 2 and not any(CATALOGUE.knows(code, kind) for kind in Kind)]
        unknown += [code for use in ("adverse", "longterm", "allergy") if (code := row[use]) and not is_final(code)]
        gives = row["gives"]
        is_known = is_final(gives) or CATALOGUE.knows(gives, Kind.PROCEDURE)
        if gives and not gives.startswith(".") and not is_known:
            unknown.append(gives)
    assert unknown == []


def test_a_site_extends_the_rules_without_code(tmp_path):
    (tmp_path / "conversions.csv").write_text("Occasion;Codes;Gives\nFamily;i21;z82.41\n", "utf-8")
    (tmp_path / "symptoms.tsv").write_text("codes\tyields to\nR51\tJ18\n", "utf-8")
    text = "Antecedentes familiares: padre con IAM. Diagnósticos: Neumonía. Cefalea."
    assert proposed(text) == {"Z82.49", "J18.9", "R51.9"}
    assert proposed(text, coder=packless_coder(tmp_path)) == {"Z82.41", "J18.9"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("conversions", "occasion,codes,gives\nsoon,I21,I25.2", "occasion is 'soon'"),
        ("conversions", "occasion,codes,gives\npast,I21,I25.99", "I25.99 is not a diagnosis"),
        ("combinations", "rule,first,gives\nmine,,I11.0", "first needs at least one code"),
        ("symptoms", "codes,yields to\nR51,J18..J19?", "J18..J19\\? is not a code or a range"),
        ("symptoms", "codes,yields to\nR51,J19-J12", "J19-J12 runs backwards"),
        ("symptoms", "codes,yields to\ncefalea,J18", "CEFALEA is not a code"),
        ("signals", "signal,words\nfamily,madre", "signal is 'family'"),
        ("qualifiers", "kind,words,adds\ndiagnosis,zurdo,", "words and adds are both needed"),
        ("switched_off", "rule\ndiabetes", "diabetes is not a rule of the shipped combinations"),
        ("switched_off", "rule,gives\ndiabetes-with,I10", "no row of diabetes-with gives I10"),
        ("drugs", "words,adverse\nzzz,T99.9", "T99.9 is not a diagnosis"),
    ],
)
def test_a_mistake_names_file_and_line(tmp_path, name, content, message):
    (tmp_path / f"{name}.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=f"{name}.csv, line 2: {message}"):
        packless_coder(tmp_path)


HEART = "Diagnósticos: Insuficiencia cardiaca. HTA. DM2. ERC estadio 4. Polineuropatía."


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        ("rule\n", "I13.0 I50.9 N18.4 E11.22 E11.42"),
        ("Rule\nHypertension heart\nhypertension-heart-kidney\n", "I12.9 I50.9 N18.4 E11.22 E11.42"),
        ("rule;gives\ndiabetes-with;.42\n", "I13.0 I50.9 N18.4 E11.22 G62.9"),
    ],
)
def test_a_site_switches_off_a_shipped_combination(tmp_path, content, codes):
    (tmp_path / "switched_off.csv").write_text(content, "utf-8")
    assert proposed(HEART, coder=packless_coder(tmp_path)) == set(codes.split())


def test_a_site_keeps_its_own_rows_of_a_rule_that_it_switches_off(tmp_path):
    (tmp_path / "switched_off.csv").write_text("rule\ndiabetes-with\n", "utf-8")
    (tmp_path / "combinations.csv").write_text("rule,first,second,gives\ndiabetes-with,E11,N18,.22\n", "utf-8")
    assert proposed(HEART, coder=packless_coder(tmp_path)) == {"I13.0", "I50.9", "N18.4", "E11.22", "G62.9"}
