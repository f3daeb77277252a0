"""The patient's sex and age, and whether a baby or a mother: from the sending system, or else from the text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from codalta.codes import Sex, Span
from codalta.files.tables import column_key, read_with_site
from codalta.text import WORDS
from codalta.text.document import Document
from codalta.text.phrases import Phrases
from codalta.text.quantities import ages_in, newborns_age
from codalta.text.sections import Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold

_SOMEONE_ELSE = re.compile(rf"\b{WORDS.any_of('someone else')}\b")
_BIRTH = re.compile(rf"\b{WORDS.any_of('birth')}\b")
_INTRODUCED = re.compile("|".join(rf"\b(?P<{role}>{WORDS.any_of(role)})\b" for role in ("baby", "mother", "adult")))
# A report says who its patient is within this many characters.
_INTRODUCTION = 600
_NEWBORN_YEARS = 29 / 365


class PatientSignal(StrEnum):
    """Wording that says who the patient is. Its phrases are in signals.tsv."""

    FEMALE = "female"
    MALE = "male"
    NEWBORN = "newborn"
    PREGNANT = "pregnant"
    PUERPERAL = "puerperal"


@dataclass(frozen=True, kw_only=True, slots=True)
class Patient:
    sex: Sex | None = None
    age_years: float | None = None
    # A baby's report tells of its mother's pregnancy, and a mother's of her baby. Neither gets the other's codes.
    is_baby: bool = False
    is_mother: bool = False

    @property
    def is_newborn(self) -> bool:
        return self.age_years is not None and self.age_years < _NEWBORN_YEARS


class PatientReader:
    def __init__(self, site: Path | None = None) -> None:
        # A site's table holds the coding rules' signals too. Its names are checked where those are read.
        phrases: dict[str, list[str]] = defaultdict(list)
        for row in read_with_site(Path(__file__).with_name("signals.tsv"), ["signal", "words"], site):
            phrases[column_key(row["signal"])] += row["words"].split("|")
        self.signals = {signal: Phrases(phrases[signal]) for signal in PatientSignal}

    def read(self, document: Document, sex: Sex | None = None, age_years: float | None = None) -> Patient:
        """`sex` and `age_years` are the sending system's, and overrule the text."""
        sentences = [sentence for sentence in document.sentences if sentence.section is not Section.FAMILY_HISTORY]
        age = age_years if age_years is not None else next(self._ages(sentences), None)
        introduced = _INTRODUCED.search(" ".join(fold(document.text[:_INTRODUCTION]).split()))
        role = introduced.lastgroup if introduced else None
        # A baby's report may come with its mother's age, or give it first.
        is_infant = age is not None and age < 1 and (age_years is not None or role != "mother")
        is_baby = role == "baby" or is_infant
        return Patient(
            sex=sex or next(self._sexes(sentences, age), None),
            age_years=age,
            is_baby=is_baby,
            is_mother=role == "mother" and not is_baby,
        )

    def _find(self, signal: PatientSignal, sentence: Sentence) -> Span | None:
        return self.signals[signal].find(sentence.words)

    def _ages(self, sentences: Sequence[Sentence]) -> Iterator[float]:
        # A mother's report tells of her baby too, but of her first.
        mother_seen = False
        for sentence in sentences:
            line = " ".join(sentence.folded)
            for years, start in ages_in(line):
                if not (_SOMEONE_ELSE.search(line, 0, start) or (mother_seen and years < 1)):
                    yield years
            baby = self._find(PatientSignal.NEWBORN, sentence)
            mother = self._find(PatientSignal.PREGNANT, sentence) or self._find(PatientSignal.PUERPERAL, sentence)
            if baby and not mother_seen and (mother is None or baby < mother):
                yield newborns_age(line)
            mother_seen = mother_seen or (mother is not None and not _SOMEONE_ELSE.search(line))

    def _sexes(self, sentences: Sequence[Sentence], age: float | None) -> Iterator[Sex]:
        signals = [(PatientSignal.FEMALE, Sex.FEMALE), (PatientSignal.MALE, Sex.MALE)]
        if age is None or age > 10:
            signals += [(PatientSignal.PREGNANT, Sex.FEMALE), (PatientSignal.PUERPERAL, Sex.FEMALE)]
        for sentence in sentences:
            if found := [(span, sex) for signal, sex in signals if (span := self._find(signal, sentence))]:
                span, sex = min(found)
                earlier = " ".join(word.folded for word in sentence.words if word.end <= span.end)
                is_her_baby = _BIRTH.search(earlier) and not (age is not None and age < 1)
                if not (_SOMEONE_ELSE.search(earlier) or is_her_baby):
                    yield sex
