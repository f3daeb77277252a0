"""Lays an ORU's corrections over the report that they correct, observation by observation."""

from collections.abc import Sequence
from dataclasses import replace

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.hl7v2.encoding import Segment, read_segments
from codalta_integrations.hl7v2.inbound.observations import is_deleted, read_content
from codalta_integrations.intake import RefusalError
from codalta_integrations.submission import Submission, fingerprint


def unit_of(obx: Segment) -> str:
    """Observations with one id and sub-ID are corrected or deleted together."""
    return fingerprint(obx[3].component(1).raw.hex(), obx[4].raw.hex())[:8]


def as_stored(msh: Segment, observations: Sequence[Segment]) -> bytes:
    """The observations, with the header that says how they are encoded."""
    return b"\r".join(each.encoding.field.join(each.fields) for each in (msh, *observations))


def with_corrections(parts: Sequence[Submission]) -> list[Submission]:
    """A document's messages, with those that revise the first merged into it. The rest are its addenda."""
    report, *later = parts
    corrections = [each for each in later if each.revises_units]
    if not corrections:
        return list(parts)
    observations = _observations(report)
    for correction in corrections:
        observations = _corrected(observations, _observations(correction))
    try:
        content = read_content([obx for obx in observations if not is_deleted(obx)])
    except RefusalError as error:
        raise UnreadableError(Unreadable.CORRUPT, f"with its corrections, {error}") from None
    return [replace(report, content=content), *(each for each in later if not each.revises_units)]


def _observations(message: Submission) -> list[Segment]:
    return read_segments(message.observations)[1:] if message.observations else []


def _corrected(observations: list[Segment], changes: list[Segment]) -> list[Segment]:
    """A changed unit takes the place of its first observation, and a new one goes last."""
    pending: dict[str, list[Segment]] = {}
    for change in changes:
        pending.setdefault(unit_of(change), []).append(change)
    changed = set(pending)
    result = []
    for obx in observations:
        unit = unit_of(obx)
        result += pending.pop(unit, []) if unit in changed else [obx]
    return result + [change for unit in pending.values() for change in unit]
