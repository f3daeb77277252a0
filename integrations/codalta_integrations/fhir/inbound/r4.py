"""The elements of FHIR R4 that intake reads, and no others, so that a fault elsewhere does not lose a report."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from codalta_integrations.submission import Series

_ORDER_SERIES = {"PLAC": Series.PLACER, "FILL": Series.FILLER}


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


def _name() -> Any:
    """A field for an id or a reference. These are stored and compared, so they must be short and printable."""
    return Field(default="", max_length=1024, pattern=r"^[^\x00-\x1f]*$")


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class CodeableConcept(Element):
    coding: tuple[Coding, ...] = Field(default=(), max_length=20)
    text: str = ""

    @property
    def names(self) -> list[str]:
        return [self.text, *(name for coding in self.coding for name in (coding.code, coding.display))]


class Identifier(Element):
    system: str = _name()
    value: str = _name()
    type: CodeableConcept = CodeableConcept()

    @property
    def name(self) -> str:
        """The identifier as a document id. Without a system, its type tells a placer's number from a filler's."""
        types = () if self.system else self.type.names
        series = next((_ORDER_SERIES[each] for each in types if each in _ORDER_SERIES), Series.DOCUMENT)
        return series.name_of(f"{self.system}|{self.value}") if self.value else ""


class Reference(Element):
    reference: str = _name()
    identifier: Identifier = Identifier()


class Meta(Element):
    version_id: str = _name()
    last_updated: str = ""
    tag: tuple[Coding, ...] = ()
    security: tuple[Coding, ...] = ()


class Resource(Element):
    id: str = _name()
    meta: Meta = Meta()


class Patient(Resource):
    identifier: tuple[Identifier, ...] = Field(default=(), max_length=100)
    gender: str = ""
    birth_date: str = ""


class Encounter(Resource):
    identifier: tuple[Identifier, ...] = Field(default=(), max_length=100)
    kind: Coding = Field(default=Coding(), alias="class")


class SentEncounter(Encounter):
    status: str = ""
    subject: Reference = Reference()


class PatientLink(Element):
    type: str = ""
    other: Reference = Reference()


class SentPatient(Patient):
    link: tuple[PatientLink, ...] = Field(default=(), max_length=100)


class Period(Element):
    start: str = ""
    end: str = ""


class Hospitalization(Element):
    discharge_disposition: CodeableConcept = CodeableConcept()


class EncounterCourse(Element):
    """The elements of an Encounter that coding can do without."""

    status: str = ""
    period: Period = Period()
    service_type: CodeableConcept = CodeableConcept()
    hospitalization: Hospitalization = Hospitalization()


class Attachment(Element):
    """An Attachment or a Binary, which have the same elements."""

    content_type: str = _name()
    data: str = ""
    url: str = Field(default="", max_length=4096)


class DocumentContent(Element):
    attachment: Attachment = Attachment()


class RelatesTo(Element):
    code: str = ""
    target: Reference = Reference()
    target_reference: Reference = Reference()
    target_identifier: Identifier = Identifier()


class DocumentContext(Element):
    encounter: tuple[Reference, ...] = ()


class DocumentResource(Resource):
    status: str = ""
    type: CodeableConcept = CodeableConcept()
    category: tuple[CodeableConcept, ...] = ()
    subject: Reference = Reference()
    date: str = ""
    relates_to: tuple[RelatesTo, ...] = ()
    contained: tuple[dict[str, Any], ...] = ()


class DocumentReference(DocumentResource):
    master_identifier: Identifier = Identifier()
    identifier: tuple[Identifier, ...] = ()
    doc_status: str = ""
    content: tuple[DocumentContent, ...] = ()
    context: DocumentContext = DocumentContext()


class Narrative(Element):
    div: str = ""


class SectionEntry(Element):
    reference: str = ""
    display: str = ""


class Statement(Element):
    """A Condition or a Procedure that a section lists."""

    resource_type: str = ""
    code: CodeableConcept = CodeableConcept()
    status: str = ""
    clinical_status: CodeableConcept = CodeableConcept()
    verification_status: CodeableConcept = CodeableConcept()


class CompositionSection(Element):
    title: str = ""
    code: CodeableConcept = CodeableConcept()
    text: Narrative = Narrative()
    entry: tuple[SectionEntry, ...] = ()
    section: tuple["CompositionSection", ...] = ()


class Composition(DocumentResource):
    identifier: Identifier = Identifier()
    encounter: Reference = Reference()
    text: Narrative = Narrative()
    section: tuple[CompositionSection, ...] = ()


class BundleRequest(Element):
    method: str = ""
    url: str = _name()


class BundleEntry(Element):
    full_url: str = _name()
    resource: dict[str, Any] = {}
    request: BundleRequest = BundleRequest()


class Bundle(Resource):
    type: str = ""
    identifier: Identifier = Identifier()
    timestamp: str = ""
    entry: tuple[BundleEntry, ...] = ()


class Parameter(Element):
    name: str = ""
    value_code: str = ""
    value_reference: Reference = Reference()
    part: tuple["Parameter", ...] = ()


class NotificationEvent(Element):
    focus: Reference = Reference()


class SubscriptionStatus(Element):
    """R4B's SubscriptionStatus, or the Parameters resource that R4's backport sends in its place."""

    type: str = ""
    notification_event: tuple[NotificationEvent, ...] = ()
    parameter: tuple[Parameter, ...] = ()

    @property
    def purpose(self) -> str:
        return next((each.value_code for each in self.parameter if each.name == "type"), self.type)

    @property
    def foci(self) -> list[str]:
        parts = [part.value_reference for each in self.parameter for part in each.part if part.name == "focus"]
        return [focus.reference for focus in (*parts, *(e.focus for e in self.notification_event)) if focus.reference]
