"""The page's words for the service's and the library's English keys."""

from functools import cache
from pathlib import Path

from codalta.codes import Code, NoteKind, Sex
from codalta.files.tables import read_table
from codalta.reasons import Cause
from codalta.terminology.entry import Marker
from codalta_integrations.attachments.errors import Unreadable
from codalta_integrations.attachments.notes import Note, notes_of
from codalta_integrations.visits import DischargeKind
from codalta_worker.domain.audit import AuditAction
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import Dismissal, JobReason
from codalta_worker.domain.worksheet import Gap, LineStatus

SEXES = {Sex.FEMALE: "Mujer", Sex.MALE: "Hombre"}
POA = {"S": "sí", "N": "no", "D": "documentación insuficiente", "I": "clínicamente indeterminado", "E": "exento"}
NOTE_KINDS = {
    NoteKind.DISCHARGE: "Informe",
    NoteKind.TRANSFER: "Informe de traslado",
    NoteKind.OPERATION: "Informe quirúrgico",
    NoteKind.PATHOLOGY: "Anatomía patológica",
    NoteKind.OTHER: "Nota",
}
DISCHARGE_KINDS = {
    DischargeKind.HOME: "a domicilio",
    DischargeKind.TRANSFER: "traslado a otro hospital",
    DischargeKind.VOLUNTARY: "voluntaria",
    DischargeKind.DEATH: "éxitus",
    DischargeKind.CARE_HOME: "a un centro sociosanitario",
    DischargeKind.OTHER: "otro destino",
}
LINE_STATUSES = {
    LineStatus.OUTDATED: "Decidir de nuevo",
    LineStatus.ACCEPTED: "Aceptado",
    LineStatus.PROPOSED: "Propuesto",
    LineStatus.REVIEW: "Dudoso",
    LineStatus.REJECTED: "Rechazado",
    LineStatus.EXCLUDED: "Excluido",
}
GAPS = {
    Gap.OUTDATED: "hay que decidir de nuevo {code}, porque los informes han cambiado",
    Gap.INCOMPLETE: "hay que completar o rechazar {code}",
    Gap.POA: "falta el POA de {code}",
    Gap.PRINCIPAL: "falta el diagnóstico principal",
}
MARKERS = {
    Marker.FEMALE: "Solo mujeres",
    Marker.MALE: "Solo hombres",
    Marker.PERINATAL: "Perinatal",
    Marker.PAEDIATRIC: "Pediátrico",
    Marker.OBSTETRIC: "Obstétrico",
    Marker.ADULT: "De adulto",
    Marker.MANIFESTATION: "Manifestación",
    Marker.NOT_PRINCIPAL: "No puede ser principal",
    Marker.POA_EXEMPT: "Exento de POA",
}
DOCUMENT_STATUSES = {
    DocumentStatus.ANNOUNCED: "Anunciado, sin texto",
    DocumentStatus.DRAFT: "Borrador sin firma del médico",
    DocumentStatus.CURRENT: "Vigente",
    DocumentStatus.ADDENDUM: "Adenda de otro informe",
    DocumentStatus.PARTIAL: "Corregido en parte",
    DocumentStatus.ORPHAN: "Adenda sin informe",
    DocumentStatus.MERGED: "Otro número de un informe ya recibido",
    DocumentStatus.UNCLEAR: "No se sabe a qué informe se refiere",
    DocumentStatus.REPLACED: "Sustituido por otro informe",
    DocumentStatus.CANCELLED: "Anulado",
}
REASONS: dict[str, str] = {
    Unreadable.SCANNED: "Es una imagen escaneada que no se ha podido leer",
    Unreadable.ENCRYPTED: "El archivo está cifrado",
    Unreadable.CORRUPT: "El archivo está dañado",
    Unreadable.UNSUPPORTED: "Formato de archivo no admitido",
    Unreadable.EMPTY: "No contiene texto",
    Unreadable.TOO_LARGE: "Es demasiado grande",
    Unreadable.TIMEOUT: "El archivo tarda demasiado en leerse",
    Unreadable.ELSEWHERE: "El informe no viene en el mensaje, o no se puede leer ni está en el servidor FHIR",
    Unreadable.GARBLED: "El texto ha perdido sus acentos",
    JobReason.NAMESAKE: "Su número puede ser el de otro informe",
    JobReason.PARTIAL: "Corrige solo una parte del informe; hay que reenviarlo entero",
    JobReason.NO_PARENT: "Es una adenda, y falta su informe",
    JobReason.PURGED: "Su texto se ha purgado: hay que reenviarlo",
    JobReason.NO_MATCH: "No se encuentra el paciente o el episodio",
    JobReason.AMBIGUOUS: "Coinciden varios pacientes o episodios",
    JobReason.UNAVAILABLE: "El servidor FHIR o el receptor HL7 no responde",
    JobReason.REJECTED: "El servidor FHIR o el receptor HL7 lo rechaza",
    JobReason.ERROR: "Error al procesarlo",
    JobReason.CRASHED: "Su proceso se interrumpió",
    JobReason.UNSIGNED: "Se escribirá al firmarlo",
    JobReason.NO_REPORT: "Se codificará con el informe de alta",
}
DISMISSALS: dict[str, str] = {
    Dismissal.ASKED_AGAIN: "Se ha pedido que lo envíen de nuevo",
    Dismissal.DUPLICATE: "Está duplicado",
    Dismissal.NOT_A_REPORT: "No es un informe que haya que codificar",
    Dismissal.WRONG_PATIENT: "Es de otro paciente",
    Dismissal.CODED_ELSEWHERE: "Se ha codificado fuera de Codalta",
    Dismissal.TEST: "Es una prueba",
}
NOTES = {
    Note.RECOGNISED: "El texto se ha leído de una imagen escaneada: compárelo con el original.",
    Note.UNREAD_ATTACHMENT: "El informe traía un adjunto que no se ha podido leer.",
}
AUDIT_ACTIONS = {
    AuditAction.LIST: "Consulta la lista",
    AuditAction.VIEW: "Consulta",
    AuditAction.FETCH: "Consulta por la API",
    AuditAction.ACCEPT: "Acepta",
    AuditAction.REJECT: "Rechaza",
    AuditAction.ADD: "Añade",
    AuditAction.REPLACE: "Sustituye",
    AuditAction.PRINCIPAL: "Elige el principal",
    AuditAction.POA: "Indica el POA",
    AuditAction.MOVE: "Ordena",
    AuditAction.TIMES: "Indica las veces",
    AuditAction.QUOTE: "Añade evidencia",
    AuditAction.UNQUOTE: "Quita evidencia",
    AuditAction.UNDO: "Deshace",
    AuditAction.OVERRIDE: "Mantiene pese al aviso",
    AuditAction.SIGN: "Firma",
    AuditAction.REOPEN: "Reabre",
    AuditAction.WITHDRAW: "Pide retirar",
    AuditAction.RESTORE: "Deshace la retirada",
    AuditAction.RETRY: "Reintenta",
    AuditAction.BY_HAND: "Pasa a codificación manual",
    AuditAction.NOT_BY_HAND: "Deshace el paso a codificación manual",
    AuditAction.DISMISS: "Descarta",
    AuditAction.ORIGINAL: "Consulta el original",
    AuditAction.NEW_TEXT: "Recibe un texto nuevo",
    AuditAction.NOTE_GONE: "Pierde un informe",
    AuditAction.CANCELLED: "Recibe su anulación",
    AuditAction.REPLACED: "Recibe otro informe en su lugar",
    AuditAction.EXPORT: "Exporta",
}


@cache
def rule_names() -> dict[str, str]:
    rows = read_table(Path(__file__).with_name("rule_names.tsv"), ("rule", "name"))
    return {row["rule"]: row["name"] for row in rows}


def audit_detail(action: AuditAction, detail: str) -> str:
    """Two details are stored as English keys."""
    if action is AuditAction.DISMISS:
        return DISMISSALS[detail]
    return "Se ha corregido el paciente" if (action, detail) == (AuditAction.REOPEN, "another patient") else detail


def age(years: float) -> str:
    for count, unit in ((years, "años"), (12 * years, "meses")):
        if count >= 2:
            return f"{int(count)} {unit}"
    days = round(365.25 * years)
    return "1 día" if days == 1 else f"{days} días"


def reading_notes(text: str) -> list[str]:
    return [NOTES[note] for note in notes_of(text)]


def explain(code: Code) -> str:
    """Why a code is not proposed, and the other rules that touched it, the last first."""
    said = code.why.cause.rule if code.why and code.why.cause is not Cause.AS_RECORDED else None
    rules = [rule_names().get(rule, f"Regla «{rule}»") for rule in reversed(code.rules) if rule != said]
    return " · ".join([code.why.words("spanish"), *rules] if code.why else rules)
