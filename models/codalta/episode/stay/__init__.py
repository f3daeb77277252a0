"""Makes one coding of a stay from those of its notes.

The final report leads. The others add what it leaves out and sharpen what it says vaguely, but they were written
before the outcome was known, or by someone who is not the patient's doctor, so not all that they say is signed.
"""

from collections.abc import Sequence
from dataclasses import replace

from codalta.codes import Coding, Kind, Status
from codalta.episode.stay import diagnoses, operations
from codalta.episode.stay.admission import choose_principal, with_poa
from codalta.episode.stay.notes import Note, Stay
from codalta.stays import joined

_STEPS = (
    operations.prefer_operation_notes,
    operations.drop_inspections,
    operations.drop_new_statuses,
    diagnoses.combine,
    diagnoses.merge_details,
    diagnoses.prefer_specific,
    diagnoses.drop_symptoms,
    diagnoses.check_pairs,
)


def code_together(notes: Sequence[Note]) -> Coding:
    """`notes` are given oldest first, each with a name of its own."""
    if len(notes) == 1:
        return joined({notes[0].name: notes[0].coding})
    stay = Stay(notes)
    for step in _STEPS:
        step(stay)
    principal = choose_principal(stay)
    codes = [
        with_poa(replace(code, principal=key == (principal, Kind.DIAGNOSIS)), stay) for key, code in stay.codes.items()
    ]
    codes.sort(key=lambda code: (not code.principal, list(Status).index(code.status), code.kind))
    return replace(stay.coding, codes=tuple(codes))
