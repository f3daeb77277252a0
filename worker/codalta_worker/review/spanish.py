"""The page's words for the service's and the library's English keys."""

import re
from collections.abc import Container
from functools import cache
from pathlib import Path

from codalta.codes import Code, Sex
from codalta.files.tables import read_table
from codalta_integrations.obstacles import Obstacle
from codalta_worker.lifecycle import Life
from codalta_worker.review.sheet import Gap, Standing
from codalta_worker.review.verdicts import Deed
from codalta_worker.states import Reason

SEXES = {Sex.FEMALE: "Mujer", Sex.MALE: "Hombre"}
POA = {"S": "sí", "N": "no", "D": "documentación insuficiente", "I": "clínicamente indeterminado", "E": "exento"}
STANDINGS = {
    Standing.OUTDATED: "Decidir de nuevo",
    Standing.ACCEPTED: "Aceptado",
    Standing.PROPOSED: "Propuesto",
    Standing.REVIEW: "Dudoso",
    Standing.REJECTED: "Rechazado",
    Standing.EXCLUDED: "Excluido",
}
GAPS = {
    Gap.OUTDATED: "hay que decidir de nuevo {code}, porque el informe ha cambiado",
    Gap.INCOMPLETE: "hay que completar o rechazar {code}",
    Gap.POA: "falta el POA de {code}",
    Gap.PRINCIPAL: "falta el diagnóstico principal",
}
LIVES = {
    Life.ANNOUNCED: "Anunciado, sin texto",
    Life.DRAFT: "Borrador sin firma del médico",
    Life.CURRENT: "Vigente",
    Life.ADDENDUM: "Adenda de otro informe",
    Life.ORPHAN: "Adenda sin informe",
    Life.MERGED: "Otro número de un informe ya recibido",
    Life.UNCLEAR: "No se sabe a qué informe se refiere",
    Life.REPLACED: "Sustituido por otro informe",
    Life.CANCELLED: "Anulado",
}
REASONS: dict[str, str] = {
    Obstacle.SCANNED: "Es una imagen escaneada, sin texto",
    Obstacle.ENCRYPTED: "El archivo está cifrado",
    Obstacle.CORRUPT: "El archivo está dañado",
    Obstacle.UNSUPPORTED: "Formato de archivo no admitido",
    Obstacle.EMPTY: "No contiene texto",
    Obstacle.TOO_LARGE: "Es demasiado grande",
    Obstacle.TIMEOUT: "El archivo tarda demasiado en leerse",
    Obstacle.ELSEWHERE: "El archivo está fuera del servidor FHIR",
    Reason.NAMESAKE: "Su número puede ser el de otro informe",
    Reason.NO_PARENT: "Es una adenda, y falta su informe",
    Reason.PURGED: "Su texto se ha purgado: hay que reenviarlo",
    Reason.NO_MATCH: "No se encuentra el paciente o el episodio",
    Reason.AMBIGUOUS: "Coinciden varios pacientes o episodios",
    Reason.UNAVAILABLE: "El servidor FHIR no responde",
    Reason.REJECTED: "El servidor FHIR lo rechaza",
    Reason.ERROR: "Error al procesarlo",
    Reason.CRASHED: "Su proceso se interrumpió",
    Reason.UNSIGNED: "Se escribirá al firmarlo",
}
DEEDS = {
    Deed.LIST: "Consulta la lista",
    Deed.VIEW: "Consulta",
    Deed.FETCH: "Consulta por la API",
    Deed.ACCEPT: "Acepta",
    Deed.REJECT: "Rechaza",
    Deed.ADD: "Añade",
    Deed.REPLACE: "Sustituye",
    Deed.PRINCIPAL: "Elige el principal",
    Deed.POA: "Indica el POA",
    Deed.SIGN: "Firma",
    Deed.REOPEN: "Reabre",
    Deed.WITHDRAW: "Pide retirar",
    Deed.RETRY: "Reintenta",
    Deed.NEW_TEXT: "Recibe un texto nuevo",
    Deed.EXPORT: "Exporta",
}


@cache
def rule_names() -> dict[str, str]:
    rows = read_table(Path(__file__).with_name("rule_names.tsv"), ("rule", "name"))
    return {row["rule"]: row["name"] for row in rows}


def explain(code: Code, text: str, others: Container[str]) -> str:
    """The rules that touched a code, the last first. A hospital's own rule goes by the name that it was given.

    The English reason is not translated. It only lends words that the report has, and codes that the document has.
    """
    rules = [rule_names().get(rule, f"Regla «{rule}»") for rule in reversed(code.rules)]
    reason = code.reason or ""
    cues = [f"«{cue}»" for cue in re.findall(r'"(.+)"', reason, re.DOTALL) if cue in text]
    cited = [f"véase {word}" for word in reason.split() if word != code.code and word in others]
    because = f" ({', '.join(cues + cited)})" if cues or cited else ""
    return " · ".join(rules) + because
