import pytest

from codalta_integrations.attachments.boxes import with_boxes_read
from codalta_integrations.attachments.tables import table_text

AP, AF = "Antecedentes personales", "Antecedentes familiares"

# Rows end at "/" and cells at "|". In the expected text, lines end at "/".
TABLES = {
    f"{AP}|{AF}/HTA.|Cáncer./Gota.|Asma.": f"{AP}/HTA./Gota./{AF}/Cáncer./Asma.",
    f"{AP}|{AF}/HTA|Asma/Evolución|Diagnóstico/Buena|Gota": f"{AP}/HTA/{AF}/Asma/Evolución/Buena/Diagnóstico/Gota",
    f"{AP}|{AF}/HTA|Asma/Evolución/Buena": f"{AP}/HTA/{AF}/Asma/Evolución/Buena",
    f"{AF}|Vida diaria/Cáncer|Camina/Asma|Lee": f"{AF}/Cáncer/Asma/Vida diaria/Camina/Lee",
    f"{AF}|Cáncer/Diagnóstico|Gota": f"{AF}:/Cáncer/Diagnóstico:/Gota",
    f"{AF}|Cáncer|Diagnóstico|Gota": f"{AF}:/Cáncer/Diagnóstico:/Gota",
    "Asma|Obesidad|Gota/No|N|Sí": "Asma: No/Obesidad: No/Gota: Sí",
    "Asma|Gota/|X": "☐ Asma/Gota: Sí",
    "Tabaco|Asma|Gota/Exfumador|No|No": "Tabaco: Exfumador/Asma: No/Gota: No",
    "Asma|No/Gota|Sí": "Asma: No/Gota: Sí",
    "Asma|No|Gota|Sí": "Asma: No/Gota: Sí",
    "Enfermedad|Sí|No/Asma||X/Gota|X|/EPOC||": "Enfermedad/Asma: No/Gota: Sí/☐ EPOC",
    "|Sí|No||Sí|No/Asma|☐|☒|Gota|☒|☐": "Asma: No/Gota: Sí",
    "Sí|No|/|X|Asma/X||Gota": "Asma: No/Gota: Sí",
    "|Personales|Familiares/Diabetes|No|Sí": "Personales/Diabetes: No/Familiares/Diabetes: Sí",
    "Parentesco|Diagnóstico/Padre|Cáncer": "(parentesco, diagnóstico)/Padre Cáncer",
    "Diagnóstico|Estado/Neumonía|Descartada/Gota|Activa": "Diagnóstico:/Estado/Neumonía: Descartada/Gota Activa",
    "☐|Asma|☒|Gota": "☐ Asma/☒ Gota",
    "Asma|☐ Sí|☒ No": "Asma: No",
    "Asma|Sí|☐|No|☒": "Asma: No",
}


@pytest.mark.parametrize("table", TABLES)
def test_a_cell_stays_with_its_heading_or_question(table):
    text = with_boxes_read(table_text([row.split("|") for row in table.split("/")]))
    assert "/".join(filter(None, text.splitlines())) == TABLES[table]


BOXES = {
    "HTA: Sí [X] No [ ]": "HTA: Sí",
    "HTA: ☐ Sí ☑ No": "HTA: No",
    "HTA: ( ) Sí ( ) No": "☐ HTA",
    "HTA: ☐ Sí": "☐ HTA",
    "Asma: Sí ☐ No ☒ Gota: Sí ☒ No ☐": "Asma: No/Gota: Sí",
    "Asma ☐ Sí ☒ No Gota ☒ Sí ☐ No": "Asma: No/Gota: Sí",
    "☐ Sí ☒ No Asma": "Asma: No",
    "Antecedentes: □ Asma ☒ Gota": "Antecedentes:/☐ Asma/☒ Gota",
    "Antecedentes: Asma ☐ Gota ☒": "Antecedentes:/☐ Asma/☒ Gota",
    "☐ No fumador ☒ Gota": "☐ No fumador/☒ Gota",
    "❑ Gota": "❑ Gota",
    "❑ Asma ☒ Gota": "☐ Asma/☒ Gota",
}


@pytest.mark.parametrize("line", BOXES)
def test_each_box_is_read_with_its_own_label(line):
    assert with_boxes_read(line).replace("\n", "/") == BOXES[line]
