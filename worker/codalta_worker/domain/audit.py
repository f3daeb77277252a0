"""Who acts on the review page, and the actions that the audit trail records."""

from dataclasses import dataclass
from enum import StrEnum


class AuditAction(StrEnum):
    LIST = "list"
    VIEW = "view"
    FETCH = "fetch"
    ACCEPT = "accept"
    REJECT = "reject"
    ADD = "add"
    REPLACE = "replace"
    PRINCIPAL = "principal"
    POA = "poa"
    MOVE = "move"
    TIMES = "times"
    QUOTE = "quote"
    UNQUOTE = "unquote"
    UNDO = "undo"
    OVERRIDE = "override"
    SIGN = "sign"
    REOPEN = "reopen"
    WITHDRAW = "withdraw"
    RESTORE = "restore"
    RETRY = "retry"
    BY_HAND = "by_hand"
    NOT_BY_HAND = "not_by_hand"
    DISMISS = "dismiss"
    ORIGINAL = "original"
    NEW_TEXT = "new_text"
    NOTE_GONE = "note_gone"
    CANCELLED = "cancelled"
    REPLACED = "replaced"
    EXPORT = "export"


@dataclass(frozen=True, kw_only=True, slots=True)
class Person:
    name: str
    # Unique and stable, unlike a name.
    account: str


TOKEN_HOLDER = Person(name="Token de la API", account="api-token")
SERVICE = Person(name="Codalta", account="service")
