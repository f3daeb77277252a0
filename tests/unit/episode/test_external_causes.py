"""How an injury happened: each case gives all the external causes that are proposed."""

import pytest

from codalta.episode.columns import Occasion
from tests.support.episodes import proposed, shipped

FRACTURE, WOUND, BURN = "Fractura de rótula derecha.", "Herida en mano derecha.", "Quemadura de segundo grado en mano."


@pytest.mark.parametrize(
    ("account", "injury", "expected"),
    [
        ("motorista que colisiona contra un turismo.", FRACTURE, "V23.49XA"),
        ("ciclista atropellado por un camión.", FRACTURE, "V14.4XXA"),
        ("es atropellada por una moto.", FRACTURE, "V02.10XA"),
        ("copiloto de un coche que sufre salida de vía.", FRACTURE, "V48.6XXA"),
        ("accidente de tráfico.", FRACTURE, "V89.2XXA"),
        ("agredido a patadas, cae al suelo desde su propia altura.", FRACTURE, "Y04.0XXA"),
        ("le cae una viga encima.", FRACTURE, "W20.8XXA"),
        ("cae desde el tejado.", FRACTURE, "W13.2XXA"),
        ("se precipita por el balcón.", FRACTURE + " Intento autolítico.", "X80.XXXA"),
        ("resbala y cae.", "Fractura de rótula derecha en fase de consolidación.", "W01.0XXD"),
        ("le muerde un gato.", WOUND, "W55.01XA"),
        ("se corta con un cuchillo.", WOUND, "W26.0XXA"),
        ("se corta con un cuchillo con intención autolítica.", WOUND, "X78.1XXA"),
        ("con ideación autolítica crónica, se corta con un cuchillo al cocinar.", WOUND, "W26.0XXA"),
        ("le salta aceite hirviendo.", BURN, "X10.2XXA"),
        # Words that tell of no accident of this patient's, or of no cause of this injury.
        ("niega agresión.", FRACTURE, ""),
        ("episodios de agresión a sus cuidadores.", FRACTURE, ""),
        ("su marido tuvo un accidente de moto.", FRACTURE, ""),
        ("caída del hematocrito.", FRACTURE, ""),
        ("mordedura de lengua.", WOUND, ""),
        ("su hija llama al 112.", BURN, ""),
        ("ciclista aficionado, se cae de una escalera de mano.", FRACTURE, "W11.XXXA"),
    ],
)
def test_external_causes(account, injury, expected):
    codes = proposed(f"Enfermedad actual: {account}\nDiagnósticos al alta: {injury}")
    assert any(code[0] in "ST" for code in codes)
    assert {code for code in codes if code[0] in "VWXY"} == set(expected.split())


def test_every_cause_that_an_injury_can_lead_to_is_a_final_code():
    table, catalogue = shipped().rulebook.tables.conversions[Occasion.CAUSE], shipped().catalogue
    pending, reached = ["S61.411A", "T23.201A", "T18.128A"], set()
    while pending:
        found = {row.gives for row in table.of(pending.pop())} - reached
        reached |= found
        pending += found
    assert len(reached) > 50
    assert [code for code in reached if not catalogue.is_final(code, Occasion.CAUSE.kind)] == []
