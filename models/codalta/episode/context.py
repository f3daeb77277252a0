"""The assert step: reads who the patient is, and then what the report says of any of its mentions."""

from pathlib import Path

from codalta.assertion.context import Contexts
from codalta.assertion.cues import read_cues
from codalta.assertion.scanning import Scanner
from codalta.codes import Sex, Span
from codalta.text.document import Document
from codalta.text.patient import PatientReader


class ContextReader:
    """`site` is a hospital's folder, whose cues add to the shipped ones or overrule them."""

    def __init__(self, site: Path | None = None) -> None:
        self._scanner = Scanner(read_cues(site))
        self.patients = PatientReader(site)

    def read(self, document: Document, sex: Sex | None = None, age_years: float | None = None) -> Contexts:
        """`sex` and `age_years` are the sending system's."""
        return Contexts(document, self._scanner, self.patients.read(document, sex, age_years))

    def negated_spans(self, document: Document) -> tuple[Span, ...]:
        return self.read(document).negated_spans()
