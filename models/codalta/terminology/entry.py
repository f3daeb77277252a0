"""What a catalogue says about one code."""

from dataclasses import dataclass
from enum import StrEnum

from codalta.codes import Kind


class Marker(StrEnum):
    FEMALE = "female"
    MALE = "male"
    PERINATAL = "perinatal"
    PAEDIATRIC = "paediatric"
    OBSTETRIC = "obstetric"
    ADULT = "adult"
    MANIFESTATION = "manifestation"
    NOT_PRINCIPAL = "not-principal"
    POA_EXEMPT = "poa-exempt"


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """A code of the bundled edition, final or not, with its official English wording."""

    code: str
    kind: Kind
    title: str
    inclusion_terms: tuple[str, ...] = ()
    # These notes include those inherited from the levels above.
    excludes1: tuple[str, ...] = ()
    code_first: tuple[str, ...] = ()
    excludes2: tuple[str, ...] = ()
    use_additional: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (self.title, *self.inclusion_terms)
