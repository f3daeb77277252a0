"""What a coder has asked to retract from a record, kept so that the request can be undone."""

from dataclasses import dataclass

from codalta_integrations.delivery import Restoration


@dataclass(frozen=True, kw_only=True, slots=True)
class Withdrawn:
    person: str
    # The resources on the FHIR server, and their codes.
    references: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    # Set once it is undone.
    restoration: Restoration | None = None
