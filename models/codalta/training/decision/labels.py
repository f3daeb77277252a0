"""What the teaching corpus says of a code that was found: in a coded stay, or by the labels on its mentions."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from codalta.codes import Assertion, Kind
from codalta.corpus import CodedStay, LabelledMention
from codalta.episode.candidates import Candidate
from codalta.episode.finding import Finding, Key
from codalta.reasons import Cause, Reason
from codalta.training.decision.reading import Read


class Label(NamedTuple):
    """Whether a coder signs anything of the code's category and the code itself, and whether they must, if known."""

    condition: bool
    code: bool
    needed: bool | None = None
    # The text names it, and the patient does not have it.
    false: bool = False


def in_stay(key: Key, stay: CodedStay) -> Label:
    """A coder completes a procedure's prefix, and signs it."""
    code, kind = key
    required = stay.diagnoses if kind is Kind.DIAGNOSIS else stay.procedures
    if code in required or (kind is Kind.PROCEDURE and any(one.startswith(code) for one in required)):
        return Label(condition=True, code=True, needed=True)
    if code.startswith(stay.never):
        return Label(condition=False, code=False, false=kind is Kind.DIAGNOSIS)
    if code.startswith(stay.optional) or (kind is Kind.PROCEDURE and any(o.startswith(code) for o in stay.optional)):
        return Label(condition=True, code=True, needed=False)
    return Label(condition=any(one[:3] == code[:3] for one in required), code=False)


def of_replaced(key: Key, why: Reason | None, found: Container[Key], stay: CodedStay) -> Label | None:
    """I10 is right if I11.0 is, which the rules make of it. A vaguer code is wrong if the right one was found too."""
    if why is None or why.cause is not Cause.REPLACED or why.code is None:
        return None
    if any(code[:3] == key[0][:3] and (code, key[1]) in found for code in stay.diagnoses):
        return in_stay(key, stay)
    return Label(condition=True, code=True) if in_stay((why.code, key[1]), stay).code else None


def in_mentions(key: Key, own: Sequence[Finding | Candidate], read: Read) -> Label | None:
    """In a case only some mentions are labelled, so a code that no label touches teaches nothing."""
    (code, kind), catalogue = key, read.case.catalogue
    labelled = [one for one in read.taught.mentions if one.kind is kind]
    if kin := [one for one in labelled if code[:3] in ((one.code or "")[:3], (one.vague_code or "")[:3])]:
        present = [one for one in kin if one.assertion is Assertion.PRESENT and not one.overturned]
        if present and kind is Kind.DIAGNOSIS and code[0] == "R":
            return None  # Whether a coder would sign a symptom is not labelled there.
        exact = {catalogue.carry_forward(one.code or one.vague_code or "", kind) for one in present}
        return Label(condition=bool(present), code=code in exact, false=not present and kind is Kind.DIAGNOSIS)
    is_derived = any(code != finding.source.code or finding.source.confidence is None for finding in own)
    is_touched = any(_overlap(one, finding) for one in labelled for finding in own)
    return Label(condition=False, code=False) if is_touched and not is_derived else None


def _overlap(mention: LabelledMention, finding: Finding | Candidate) -> bool:
    return any(a < d and c < b for a, b in mention.spans for c, d in finding.spans)
