"""Finds the drugs that a cue points at, and their codes in data/drugs.tsv."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.columns import Use
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.episode.tables import Substance
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS
from codalta.text.surroundings import Words

DRUG = CodeSet.parse("T36-T50")
JOINING = WORDS["join a list"]
# How many words after a cue may hold its drugs.
REACH = 10
_LEAD_UP = WORDS["lead up to a drug"]
_DENYING = WORDS["deny a cause"]
_OF_AN_INTERVAL = WORDS["make qt an interval"]


class DrugNames:
    def __init__(self, case: Case) -> None:
        self._case, self._table = case, case.tables.substances[Use.ADVERSE]

    def opening(self, words: Words) -> Iterator[tuple[str, Span]]:
        """The adverse effect's code of each drug that the words open with: "la perfusión de morfina y midazolam"."""
        free, may_pass = 0, _LEAD_UP
        for drug, span in self._table.find_each(words):
            between = (word.folded for word in words if free <= word.start < span.start)
            if not all(word in may_pass or word.isdecimal() for word in between):
                return
            # "QT largo" is no chemotherapy.
            if not any(word.folded in _OF_AN_INTERVAL for word in self._case.around.after(span.end, 1)):
                yield self._code(drug), span
            free, may_pass = span.end, JOINING

    def _code(self, drug: Substance) -> str:
        """A class, such as "el diurético", means its only drug that the report names."""
        members = [code for code in self._given if code in drug.stands_for] if drug.stands_for else []
        return members[0] if len(members) == 1 else drug.gives

    @cached_property
    def _given(self) -> set[str]:
        case = self._case
        return {
            drug.gives
            for sentence in case.sentences_with(self._table)
            if sentence.section not in ADVICE_SECTIONS and not case.signal(Signal.ALLERGY, sentence.words)
            for drug, span in self._table.find_each(sentence.words)
            if not drug.stands_for and case.is_affirmed(span)
        }


def is_denied(cue: Span, case: Case) -> bool:
    """As in "descarta que sea inducida por", and "niega haber dejado"."""
    return any(word.folded in _DENYING for word in case.around.clause_before(cue.start, 3))


@only_with("T")
def prefer_the_table(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """In one sentence, the code that the table gives beats any that a model guesses (I.C.19.e.1)."""

    def is_drug(finding: Finding) -> bool:
        return finding.is_diagnosis and finding.code in DRUG and finding.status is not Status.EXCLUDED

    read = {case.around.statement(one.start): one.code for one in findings if one.is_derived and is_drug(one)}
    for finding in findings:
        code = read.get(case.around.statement(finding.start)) if finding.is_guess and is_drug(finding) else None
        is_replaced = code is not None and code != finding.code
        yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.ADVERSE_EFFECT) if is_replaced else finding
