"""A stay's notes, and one set of codes for them in which each piece of evidence names its note."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from codalta.codes import Code, Coding, Kind, NoteKind, Report, Status
from codalta.errors import InputError

_BEST_FIRST = list(Status)


def named(notes: Sequence[Report]) -> list[Report]:
    """The notes, each with a name: its own, or else its place from 1."""
    result = [replace(note, name=note.name or str(place)) for place, note in enumerate(notes, 1)]
    if not result or len({note.name for note in result}) < len(result):
        raise InputError("a stay needs at least one note, and a different name for each")
    return result


def leading_first(kinds: Sequence[NoteKind]) -> list[int]:
    """The places of notes that are given oldest first, from the last discharge report to the least weighty note."""
    return sorted(range(len(kinds)), key=lambda place: (list(NoteKind).index(kinds[place]), -place))


def joined(codings: Mapping[str, Coding]) -> Coding:
    """One coding from those of several notes, given by name with the leading one first.

    A code has the best status that any note gives it. The principal diagnosis is that of the first note to have one.
    """
    versions: dict[tuple[Kind, str], list[Code]] = {}
    for name, coding in codings.items():
        for code in coding.codes:
            evidence = tuple(replace(each, note=name) for each in code.evidence)
            versions.setdefault((code.kind, code.code), []).append(replace(code, evidence=evidence))
    every = [code for coding in codings.values() for code in coding.codes]
    principal = next(((code.kind, code.code) for code in every if code.principal), None)
    codes = []
    for key, own in versions.items():
        best = min(own, key=lambda code: _BEST_FIRST.index(code.status))
        evidence = tuple(each for code in own if code.status is best.status for each in code.evidence)
        codes.append(replace(best, evidence=evidence, principal=key == principal))
    why = next((coding.why for coding in codings.values() if coding.why), None)
    return replace(next(iter(codings.values())), codes=tuple(codes), why=why)


def split(coding: Coding, names: Sequence[str]) -> dict[str, Coding]:
    """Each note's part of its stay's coding: the codes that quote it. One with no evidence goes to the first name."""
    parts: dict[str, list[Code]] = {name: [] for name in names}
    for code in coding.codes:
        for name in dict.fromkeys(each.note or names[0] for each in code.evidence) or names[:1]:
            evidence = tuple(replace(each, note=None) for each in code.evidence if (each.note or names[0]) == name)
            parts[name].append(replace(code, evidence=evidence))
    return {name: replace(coding, codes=tuple(codes)) for name, codes in parts.items()}
