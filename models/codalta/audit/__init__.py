"""Compares the codes on a record with its report: what is omitted, what is unsupported, and which edits fail."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import sqrt

from codalta.audit.support import Challenge, Reading, challenge, place_of
from codalta.audit.wording import Wording
from codalta.coder import Coder
from codalta.codes import Code, Kind, Report, Span, Status
from codalta.corpus import Label, LabelledDocument
from codalta.episode.case import Rulebook
from codalta.episode.groups import Group
from codalta.episode.rules.precedence import winners
from codalta.reasons import Cause, Reason
from codalta.terminology.code_sets import CodeSet
from codalta.terminology.edits import Reported, Severity, check
from codalta.terminology.notation import bare

# A finding is listed from these likelihoods. A false code is the worse fault, so a slight doubt is enough.
_OMITTED_FROM, _UNSUPPORTED_FROM = 0.5, 0.08
# An edit is no estimate. These only place it among the other findings.
_OF_AN_EDIT = {Severity.IMPOSSIBLE: 1.0, Severity.DOUBTFUL: 0.5}
# A code that the coder would only have reviewed is right less often than its confidence says.
_SHARE_OF_REVIEWED = 0.7
# Hospitals differ on whether to code these at all, as on routine tests: the body mass index, allergies, family history,
# cured infections, absent organs.
_DISCRETIONARY = CodeSet.parse(
    "Y95 Z23 Z60 Z67 Z68 Z79.89 Z80-Z84 Z86.1 Z87.0 Z87.1 Z87.4 Z88-Z90 Z91.0 Z92 Z98.4 Z98.5 Z98.8"
)
_OF_THE_EDITION = (Cause.NOT_FINAL, Cause.NOT_IN_EDITION)
# Categories that were final codes in some edition since 2016.
_ONCE_FINAL = CodeSet.parse("D71 F42 F53 F78 G20 G35 G92 H36 J82 N61 N63 P09 R05 R51 T07 Z36")
_LONGEST_CODE = 7
_LONGEST_QUOTE = 300

_Key = tuple[str, Kind]


class Fault(StrEnum):
    OMITTED = "omitted"
    UNSUPPORTED = "unsupported"
    EDIT = "edit"


@dataclass(frozen=True, kw_only=True, slots=True)
class AuditFinding:
    id: str
    fault: Fault
    # As the record has it, unless it is omitted.
    code: str
    kind: Kind
    title: str
    likelihood: float
    why: Reason
    # The report's words that bear on it. Empty if there are none.
    evidence: str


class Auditor:
    def __init__(self, coder: Coder) -> None:
        self._coder, self._catalogue = coder, coder.catalogue
        self._wording = Wording(coder.catalogue, coder.vocabulary)

    def read(self, reports: Sequence[Report]) -> list[Reading]:
        coder = self._coder
        documents = [coder.segmenter.segment(report.text) for report in reports]
        terms = [coder.vocabulary.find(document) for document in documents]
        return [
            Reading(
                case=coder.rulebook.case(report, document),
                coding=coder.code_mentions(report, document, own, linked),
                ranked=linked.ranked,
                passages=self._wording.passages(document),
            )
            for report, document, own, linked in zip(
                reports, documents, terms, coder.link(documents, terms), strict=True
            )
        ]

    def audit(self, record: LabelledDocument, reading: Reading, in_use: Container[str] = ()) -> list[AuditFinding]:
        """The likeliest first. A report that could not be coded, such as one in Catalan, gets only the edits."""
        findings = list(self._edits(record, reading))
        if reading.coding.why is None:
            challenges = self.challenges(record, reading)
            findings += self._unsupported(record, reading, challenges)
            omitted = self._omitted(record, reading, challenges)
            findings += (
                one for one in omitted if one.code[:3] in in_use or not _is_discretionary(one, self._coder.rulebook)
            )
        return sorted(findings, key=lambda finding: -finding.likelihood)

    def challenges(self, record: LabelledDocument, reading: Reading) -> dict[_Key, Challenge]:
        """What speaks against each recorded code that the coder does not propose."""
        recorded = self._recorded(record)
        proposed = [code for code in reading.coding.proposed if code.complete]
        omitted = _unrecorded(reading, recorded)
        return {
            (written, kind): challenge(current, kind, omitted, reading, self._wording)
            for (written, kind), current in recorded.items()
            if not any(_is_recorded(code, {(written, kind): current}) for code in proposed)
        }

    def _recorded(self, record: LabelledDocument) -> dict[_Key, str]:
        """Each code as written, with what it is in the edition in force."""
        return {(one.code, one.kind): self._current(one.code, one.kind) for one in record.labels}

    def _current(self, code: str, kind: Kind) -> str:
        return self._catalogue.carry_forward(code, kind) or code

    def _unsupported(
        self, record: LabelledDocument, reading: Reading, challenges: dict[_Key, Challenge]
    ) -> Iterator[AuditFinding]:
        for key, against in challenges.items():
            if against.likelihood >= _UNSUPPORTED_FROM:
                quote = _quote(against.place, reading)
                yield self._finding(record, Fault.UNSUPPORTED, key, against.likelihood, against.why, quote)

    def _omitted(
        self, record: LabelledDocument, reading: Reading, challenges: dict[_Key, Challenge]
    ) -> Iterator[AuditFinding]:
        recorded = self._recorded(record)
        # A procedure that lacks an axis may be any recorded one of its body system.
        systems = {code[:2] for code, kind in recorded if kind is Kind.PROCEDURE}
        candidates = [
            code
            for code in _unrecorded(reading, recorded)
            if code.complete or (code.kind is Kind.PROCEDURE and code.code[:2] not in systems)
        ]
        # The record may have a good reason to lack a code: another that says more, or that explains the symptom.
        sound = [
            current
            for key, current in recorded.items()
            if key[1] is Kind.DIAGNOSIS and (key not in challenges or challenges[key].likelihood < _UNSUPPORTED_FROM)
        ]
        names, tables = [code.code for code in candidates if code.kind is Kind.DIAGNOSIS], reading.case.tables
        covered = {*winners(names, sound, tables.superseded), *winners(names, sound, tables.symptoms)}
        covered.update(name for name in names for other in sound if reading.case.siblings.is_refinement(other, name))
        for code in candidates:
            # A code that is in dispute with a recorded one is right only if that one is wrong.
            disputed = [one.likelihood for key, one in challenges.items() if _is_rival(code, key, one)]
            if disputed:
                likelihood = sqrt(max(disputed) * code.confidence)
            else:
                likelihood = code.confidence * (1 if code.status is Status.PROPOSED else _SHARE_OF_REVIEWED)
            if likelihood >= _OMITTED_FROM and not (code.kind is Kind.DIAGNOSIS and code.code in covered):
                key, quote = (code.code, code.kind), _quote(place_of(code), reading)
                yield self._finding(record, Fault.OMITTED, key, likelihood, Reason(Cause.NOT_RECORDED), quote)

    def _edits(self, record: LabelledDocument, reading: Reading) -> Iterator[AuditFinding]:
        """A code that a later edition has divided or renamed is checked as its successor."""
        written = {
            (current if self._is_older(code, current, kind) else code, kind): code
            for (code, kind), current in self._recorded(record).items()
        }
        reported = [Reported(*key, principal=code == record.principal) for key, code in written.items()]
        by_code = {(code.code, code.kind): code for code in reading.coding.codes}
        seen = set()
        for failure in check(reported, reading.case.patient, self._catalogue):
            key, why = (failure.code, failure.kind), failure.why
            # Two codes that exclude each other are one finding.
            pair = why.cause, frozenset({failure.code, why.code})
            if pair not in seen:
                seen.add(pair)
                own = written.get(key, failure.code), failure.kind
                quote = _quote(place_of(by_code.get(key)), reading)
                # Another edition may have had the code.
                severity = Severity.DOUBTFUL if why.cause in _OF_THE_EDITION else failure.severity
                yield self._finding(record, Fault.EDIT, own, _OF_AN_EDIT[severity], why, quote)

    def _is_older(self, code: str, current: str, kind: Kind) -> bool:
        """Whether it has a successor, and may once have been final. `I50` and `I10.9` never were."""
        is_divided = self._catalogue.knows(code, kind) and ("." in code or code in _ONCE_FINAL)
        return self._catalogue.is_final(current, kind) and (is_divided or len(bare(code)) == _LONGEST_CODE)

    def _finding(
        self, record: LabelledDocument, fault: Fault, key: _Key, likelihood: float, why: Reason, quote: str
    ) -> AuditFinding:
        code, kind = key
        title = self._catalogue.spanish_title(self._current(code, kind), kind) or ""
        return AuditFinding(
            id=record.id, fault=fault, code=code, kind=kind, title=title, likelihood=likelihood, why=why, evidence=quote
        )


def categories_in_use(labels: Iterable[Label], rulebook: Rulebook) -> set[str]:
    """Those of the discretionary codes among a hospital's. Only such a category can be missed there."""
    return {label.code[:3] for label in labels if _is_discretionary(label, rulebook)}


def _is_discretionary(one: Label | AuditFinding, rulebook: Rulebook) -> bool:
    if one.kind is Kind.DIAGNOSIS:
        return one.code in _DISCRETIONARY
    return Group.ROUTINE_TEST in rulebook.tables.groups[one.kind].of(one.code)


def _is_rival(code: Code, recorded: _Key, against: Challenge) -> bool:
    """Whether it is the recorded code's sibling, or another reading of the words that bear on that one."""
    place, spans = against.place, (span for evidence in code.evidence for span in evidence.spans)
    same_words = place is not None and any(span.start < place.end and place.start < span.end for span in spans)
    return code.kind is recorded[1] and (same_words or code.code[:3] == recorded[0][:3])


def _is_recorded(code: Code, recorded: dict[_Key, str]) -> bool:
    """An older code stands for all that it was divided into, and a procedure's prefix for any code under it."""
    name = bare(code.code)
    return any(
        code.code == current or name.startswith(bare(written)) or (not code.complete and bare(written).startswith(name))
        for (written, kind), current in recorded.items()
        if kind is code.kind
    )


def _unrecorded(reading: Reading, recorded: dict[_Key, str]) -> list[Code]:
    standing = (code for code in reading.coding.codes if code.status is not Status.EXCLUDED and code.evidence)
    return [code for code in standing if not _is_recorded(code, recorded)]


def _quote(place: Span | None, reading: Reading) -> str:
    """The whole sentence, since a denial or a side stands outside the term."""
    if place is None:
        return ""
    document = reading.case.document
    sentence = document.sentence_at(place.start)
    start, end = sentence.span if sentence else place
    start = max(start, place.start - _LONGEST_QUOTE // 2)
    return document.text[start : min(max(end, place.end), start + _LONGEST_QUOTE)]
