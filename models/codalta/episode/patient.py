"""The patient's sex and age: as the sending system gives them, or else as the report first states them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from codalta.codes import Report, Sex
from codalta.episode.phrases import Phrases
from codalta.episode.rule_rows import Signal
from codalta.text.document import Document
from codalta.text.sections import Section
from codalta.text.sentences import Sentence

_YEARS = {"ano": 1.0, "a": 1.0, "mes": 1 / 12, "semana": 1 / 52, "dia": 1 / 365, "hora": 1 / 8760}
_PERSON = (
    r"paciente|varon|hombre|mujer|nin[oa]|lactante|neonato|adolescente|joven|ancian[oa]|escolar|preescolar|senora?"
)
_NUMBER = r"(?P<number>\d{1,3})"
_UNIT = r"(?P<unit>ano|mes|semana|dia|hora)(?:e?s)?\b"
_AGES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\b(?:(?:{_PERSON})(?: [a-z]+){{0,2}}? de|edad(?: de)?) {_NUMBER} {_UNIT}(?! de (?:gest|evol))",
        rf"\b(?:gestante|\w+gesta|\w+ipara|puerpera|varon|mujer|hombre)(?: de)? {_NUMBER} ?(?P<unit>ano|a)s?\b",
        rf"\b{_NUMBER} {_UNIT} de (?:vida|edad)\b(?! gest)",
    )
)
_SOMEONE_ELSE = re.compile(r"\b(?:madre|padre|herman[oa]s?|hij[oa]s?|su (?:mujer|marido)|donante|feto)\b")
_BIRTH = re.compile(r"\b(?:nace|naciendo|nacio|nacimiento|extrae|parto|cesarea)\b")
_NEWBORN_YEARS = 29 / 365


@dataclass(frozen=True, kw_only=True, slots=True)
class Patient:
    sex: Sex | None
    age_years: float | None

    @property
    def is_newborn(self) -> bool:
        return self.age_years is not None and self.age_years < _NEWBORN_YEARS


def read_patient(report: Report, document: Document, signals: Mapping[Signal, Phrases]) -> Patient:
    sentences = [sentence for sentence in document.sentences if sentence.section is not Section.FAMILY_HISTORY]
    age = report.age_years if report.age_years is not None else next(_ages(sentences, signals), None)
    return Patient(sex=report.sex or next(_sexes(sentences, signals, age), None), age_years=age)


def _ages(sentences: list[Sentence], signals: Mapping[Signal, Phrases]) -> Iterator[float]:
    # A mother's report tells of her baby too, but of her first.
    mother_seen = False
    for sentence in sentences:
        line = " ".join(sentence.folded)
        for match in filter(None, (pattern.search(line) for pattern in _AGES)):
            years = int(match["number"]) * _YEARS[match["unit"]]
            weeks_pregnant = match["unit"] == "semana" and int(match["number"]) > 12
            if not (weeks_pregnant or _SOMEONE_ELSE.search(line, 0, match.start()) or (mother_seen and years < 1)):
                yield years
        baby = signals[Signal.NEWBORN].find(sentence.words)
        mother = signals[Signal.PREGNANT].find(sentence.words) or signals[Signal.PUERPERAL].find(sentence.words)
        if baby and not mother_seen and (mother is None or baby < mother):
            yield _stated_days(line) / 365
        mother_seen = mother_seen or (mother is not None and not _SOMEONE_ELSE.search(line))


def _stated_days(line: str) -> int:
    match = re.search(r"\bde (\d{1,2}) dias\b", line)
    return int(match[1]) if match else 0


def _sexes(sentences: list[Sentence], signals: Mapping[Signal, Phrases], age: float | None) -> Iterator[Sex]:
    kinds = [(Signal.FEMALE, Sex.FEMALE), (Signal.MALE, Sex.MALE)]
    if age is None or age > 10:
        kinds += [(Signal.PREGNANT, Sex.FEMALE), (Signal.PUERPERAL, Sex.FEMALE)]
    for sentence in sentences:
        found = [(span, sex) for signal, sex in kinds if (span := signals[signal].find(sentence.words))]
        if found:
            span, sex = min(found)
            earlier = " ".join(word.folded for word in sentence.words if word.end <= span.end)
            is_baby = _BIRTH.search(earlier) and not (age is not None and age < 1)
            if not (_SOMEONE_ELSE.search(earlier) or is_baby):
                yield sex
