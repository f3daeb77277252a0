"""What a document should have on a FHIR server."""

from dataclasses import dataclass
from typing import Self

from codalta_integrations.delivery import DeliveredCode, Delivery, Restoration, Withdrawal, stay_key
from codalta_integrations.fhir.client.lookup import Subject
from codalta_integrations.fhir.elements import Json
from codalta_integrations.fhir.outbound import resources
from codalta_integrations.fhir.outbound.resources import CodeSystems, Stay
from codalta_integrations.submission import Identifier, Reference


@dataclass(frozen=True, kw_only=True, slots=True)
class Content:
    """A text and its codes, for one stay."""

    delivery: Delivery
    stay: Stay
    systems: CodeSystems

    @property
    def text(self) -> Json:
        return resources.text_document(self.delivery, self.stay)

    def codes(self, text: str) -> list[tuple[DeliveredCode, Json]]:
        """Each code with its resource, whose evidence points into the DocumentReference `text`."""
        delivery = self.delivery
        return [
            (item, resources.coded_resource(item, delivery, self.stay, text, self.systems)) for item in delivery.items
        ]


@dataclass(frozen=True, kw_only=True, slots=True)
class Intent:
    """With `content`, exactly that is to be in force. Without, nothing is, unless `keep` is set."""

    tag: str
    content: Content | None = None
    # Leave what stands for the right patient as it is.
    keep: bool = False
    # The Patient whom the document is about, if known. What stands for any other goes, even if a coder confirmed it.
    patient: str | None = None
    withdrawal: Withdrawal | None = None
    restoration: Restoration | None = None

    @classmethod
    def to_write(cls, delivery: Delivery, subject: Subject, systems: CodeSystems) -> Self:
        visit = subject.encounter or (subject.visit.key if subject.visit else None)
        bare = (Reference(identifiers=(Identifier(value=number),)).key for number in subject.numbers)
        stay = Stay(
            key=stay_key(subject.patient, visit, delivery.key),
            other_keys=tuple(stay_key(subject.patient, each, delivery.key) for each in bare),
            patient={"reference": subject.patient},
            encounter={"reference": subject.encounter} if subject.encounter else None,
        )
        return cls(
            tag=resources.document_tag(delivery.key),
            content=Content(delivery=delivery, stay=stay, systems=systems),
            patient=subject.patient,
            withdrawal=delivery.withdrawal,
            restoration=delivery.restoration,
        )

    @property
    def device(self) -> Json:
        """The Device that acts. A retraction's names no pack."""
        return resources.device(self.content.delivery.coding.pack if self.content else None)
