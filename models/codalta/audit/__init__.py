"""Compares the codes on a record with its report: what is omitted, what is unsupported, and which edits fail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from codalta.audit.support import Challenge, Reading, challenge
from codalta.audit.wording import Wording
from codalta.coder import Coder
from codalta.codes import Code, Kind, Report, Status
from codalta.corpus import LabelledDocument
from codalta.episode.rules.precedence import winners
from codalta.reasons import Cause, Reason
from codalta.terminology.edits import Reported, Severity, check
from codalta.terminology.notation import bare

# A finding is listed from these likelihoods.
_OMITTED_FROM, _UNSUPPORTED_FROM = 0.4, 0.3
# An edit is no estimate. These only place it among the other findings.
_OF_AN_EDIT = {Severity.IMPOSSIBLE: 1.0, Severity.DOUBTFUL: 0.5}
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

    def read(self, texts: Sequence[str]) -> list[Reading]:
        coder = self._coder
        documents = [coder.segmenter.segment(text) for text in texts]
        terms = [coder.vocabulary.find(document) for document in documents]
        return [
            Reading(
                case=coder.rulebook.case(Report(text=document.text), document),
                coding=coder.code_mentions(Report(text=document.text), document, own, linked),
                ranked=linked.ranked,
                passages=self._wording.passages(document),
            )
            for document, own, linked in zip(documents, terms, coder.link(documents, terms), strict=True)
        ]

    def audit(self, record: LabelledDocument, reading: Reading) -> list[AuditFinding]:
        """The likeliest first. A report that could not be coded, such as one in Catalan, gets only the edits."""
        findings = list(self._edits(record, reading))
        if reading.coding.why is None:
            challenges = self.challenges(record, reading)
            findings += self._unsupported(record, reading, challenges)
            findings += self._omitted(record, reading, challenges)
        return sorted(findings, key=lambda finding: -finding.likelihood)

    def challenges(self, record: LabelledDocument, reading: Reading) -> dict[_Key, Challenge]:
        """What speaks against each recorded code that the coder does not propose."""
        recorded, proposed = self._recorded(record), reading.coding.proposed
        omitted = [code for code in proposed if not _is_recorded(code, recorded)]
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
        for (code, kind), against in challenges.items():
            if against.likelihood < _UNSUPPORTED_FROM:
                continue
            verdict, rival = against.verdict, against.rival
            if rival and not (verdict and verdict.code == code and verdict.status is Status.EXCLUDED):
                why, quoted = Reason(Cause.REPORT_GIVES_ANOTHER, code=rival.code), rival
            elif verdict and verdict.why:
                why, quoted = verdict.why, verdict
            else:
                why, quoted = Reason(Cause.NOT_FOUND), None
            quote = _quote(quoted, reading)
            yield self._finding(record, Fault.UNSUPPORTED, (code, kind), against.likelihood, why, quote)

    def _omitted(
        self, record: LabelledDocument, reading: Reading, challenges: dict[_Key, Challenge]
    ) -> Iterator[AuditFinding]:
        recorded = self._recorded(record)
        candidates = [
            code
            for code in reading.coding.codes
            if code.status is not Status.EXCLUDED and code.evidence and not _is_recorded(code, recorded)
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
            # It is in dispute with a recorded sibling, and right only if that is wrong.
            disputed = [one.likelihood for key, one in challenges.items() if (key[0][:3], key[1]) == _category(code)]
            likelihood = min(code.confidence, max(disputed, default=1))
            if disputed and code.status is Status.PROPOSED:
                likelihood = max(disputed) * (1 + code.confidence) / 2
            if likelihood >= _OMITTED_FROM and not (code.kind is Kind.DIAGNOSIS and code.code in covered):
                why = code.why or Reason(Cause.NOT_RECORDED)
                key, quote = (code.code, code.kind), _quote(code, reading)
                yield self._finding(record, Fault.OMITTED, key, likelihood, why, quote)

    def _edits(self, record: LabelledDocument, reading: Reading) -> Iterator[AuditFinding]:
        """A code that a later edition has divided or renamed is checked as its successor."""
        written = {}
        for (code, kind), current in self._recorded(record).items():
            written[current if self._was_final(code, current, kind) else code, kind] = code
        reported = [Reported(*key, principal=code == record.principal) for key, code in written.items()]
        by_code = {(code.code, code.kind): code for code in reading.coding.codes}
        seen = set()
        for failure in check(reported, reading.case.patient, self._catalogue):
            key, why = (failure.code, failure.kind), failure.why
            # Two codes that exclude each other are one finding.
            if (pair := (why.cause, frozenset({failure.code, why.code}))) not in seen:
                seen.add(pair)
                # Another edition may have had it.
                severity = Severity.DOUBTFUL if why.cause in _OF_THE_EDITION else failure.severity
                quote = _quote(by_code.get(key), reading)
                own = (written.get(key, failure.code), failure.kind)
                yield self._finding(record, Fault.EDIT, own, _OF_AN_EDIT[severity], why, quote)

    def _was_final(self, code: str, current: str, kind: Kind) -> bool:
        return self._catalogue.is_final(current, kind)

    def _finding(
        self, record: LabelledDocument, fault: Fault, key: _Key, likelihood: float, why: Reason, quote: str
    ) -> AuditFinding:
        code, kind = key
        title = self._catalogue.spanish_title(self._current(code, kind), kind) or ""
        return AuditFinding(
            id=record.id, fault=fault, code=code, kind=kind, title=title, likelihood=likelihood, why=why, evidence=quote
        )


_OF_THE_EDITION = (Cause.NOT_FINAL, Cause.NOT_IN_EDITION)


def _category(code: Code) -> _Key:
    return code.code[:3], code.kind


def _is_recorded(code: Code, recorded: dict[_Key, str]) -> bool:
    """An older code stands for all that it was divided into, and a procedure's prefix for any code under it."""
    name = bare(code.code)
    return any(
        code.code == current or name.startswith(bare(written)) or (not code.complete and written.startswith(name))
        for (written, kind), current in recorded.items()
        if kind is code.kind
    )


def _quote(code: Code | None, reading: Reading) -> str:
    """The whole sentence, since a denial or a side stands outside the term."""
    if code is None or not code.evidence:
        return ""
    spans, document = code.evidence[0].spans, reading.case.document
    sentence = document.sentence_at(spans[0].start)
    start, end = sentence.span if sentence else spans[0]
    start = max(start, spans[0].start - _LONGEST_QUOTE // 2)
    return document.text[start : min(max(end, spans[-1].end), start + _LONGEST_QUOTE)]
