"""From mentions to the codes of an episode."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from codalta.codes import Code, Report
from codalta.episode import (
    addenda,
    assertion,
    combinations,
    edits,
    history,
    newborns,
    obstetrics,
    precedence,
    procedures,
    recognition,
    refinement,
    retraction,
    substances,
)
from codalta.episode.candidates import gather
from codalta.episode.case import Case
from codalta.episode.clinical_words import ClinicalWords
from codalta.episode.context import ContextReader
from codalta.episode.finding import Finding
from codalta.episode.patient import read_patient
from codalta.episode.phrases import clues_in
from codalta.episode.rule_rows import Signal
from codalta.episode.rule_tables import RuleTables
from codalta.episode.siblings import Siblings
from codalta.episode.statements import trailing_prose
from codalta.episode.surroundings import Surroundings
from codalta.episode.titles import Titles
from codalta.episode.verdicts import verdicts
from codalta.mentions.mention import Mention, RankedCode
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Document
from codalta.text.language import language_problem
from codalta.text.sections import DIAGNOSIS_SECTIONS

RULES: tuple[Callable[[Sequence[Finding], Case], Iterable[Finding]], ...] = (
    # What each mention asserts, of whom and of when.
    assertion.drop_negated,
    assertion.drop_planned,
    assertion.weigh_doubt,
    assertion.drop_spurious,
    history.family_history,
    newborns.mother_or_baby,
    retraction.heed_last_word,
    history.personal_history,
    history.earlier_operations,
    newborns.in_newborn,
    substances.allergies,
    substances.long_term_use,
    # Its detail.
    refinement.apply_qualifiers,
    procedures.drop_named_in_diagnosis,
    procedures.take_side,
    procedures.site_of_fixation,
    # Whether it is plainly said, and not taken back.
    assertion.require_clinician,
    recognition.require_known_wording,
    retraction.heed_second_thoughts,
    retraction.heed_second_look,
    addenda.heed_addenda,
    # How the codes bear on each other.
    substances.adverse_effects,
    substances.poisonings,
    combinations.type_of_diabetes,
    combinations.combine,
    refinement.qualify_combinations,
    refinement.loss_of_consciousness,
    precedence.site_from_tests,
    precedence.merge_details,
    precedence.prefer_specific,
    assertion.require_uptake,
    precedence.drop_integral_symptoms,
    newborns.birth_episode,
    newborns.prematurity,
    obstetrics.pregnancy,
    precedence.prefer_specific,
    procedures.hours_of_ventilation,
    procedures.coronary_arteries,
    procedures.add_implied,
    procedures.prefer_complete,
    combinations.organisms_need_infection,
    # The catalogue's checks.
    edits.require_final_codes,
    edits.check_sex_and_age,
    edits.check_excludes1,
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    codes: tuple[Code, ...]
    review_reason: str | None = None


class Episode:
    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary, tables: RuleTables, reader: ContextReader) -> None:
        self.vocabulary = vocabulary
        self.catalogue = catalogue
        self.reader = reader
        self._tables = tables
        self._siblings = Siblings(catalogue)
        self._clinical_words = ClinicalWords(vocabulary)
        self._titles = Titles(catalogue, vocabulary)

    @classmethod
    def load(cls, site: Path | None = None) -> Self:
        catalogue = Catalogue.load(site)
        return cls(catalogue, Vocabulary.load(site, catalogue), RuleTables.load(site, catalogue), ContextReader(site))

    @property
    def edition(self) -> str:
        return self.catalogue.edition

    def decide(
        self, report: Report, document: Document, ranked: Sequence[RankedCode], terms: Sequence[Mention]
    ) -> Decision:
        if problem := language_problem(document):
            return Decision(codes=(), review_reason=problem)
        case = self._case(report, document)
        findings = gather(case, ranked, terms)
        for rule in RULES:
            findings = list(rule(findings, case))
        return Decision(codes=verdicts(findings, ranked, case, self._titles))

    def _case(self, report: Report, document: Document) -> Case:
        return Case(
            report=report,
            document=document,
            clues=[clues_in(sentence.folded) for sentence in document.sentences],
            contexts=self.reader.read(document),
            around=Surroundings(document),
            patient=read_patient(report, document, self._tables.signals),
            concludes=any(sentence.section in DIAGNOSIS_SECTIONS for sentence in document.sentences),
            prose=trailing_prose(document, self._tables.signals[Signal.PROSE]),
            catalogue=self.catalogue,
            siblings=self._siblings,
            clinical_words=self._clinical_words,
            vocabulary=self.vocabulary,
            tables=self._tables,
        )
