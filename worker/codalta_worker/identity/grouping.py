"""Sorts a family's ids into documents, and finds the parent that each message names.

The ledger files a message in the row of its id. Which rows make one document is worked out afresh from every message,
so a later one can undo a conclusion.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from codalta_integrations.submission import Action, Naming, Submission
from codalta_worker.identity.likeness import Likeness, Profile, compare, patients_differ
from codalta_worker.lifecycle import Event, Life, Standing, in_order, standings


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    # By row.
    standings: Mapping[int, Standing]
    # For each unclear row, the documents that it may mean.
    doubts: Mapping[int, Sequence[int]]


@dataclass(eq=False, kw_only=True, slots=True)
class _Document:
    # The oldest of its rows, which has the codes and the coders' decisions.
    row: int
    # Its place in the order of events.
    rank: int
    profiles: dict[int, Profile] = field(default_factory=dict)
    # The documents that it, or its parent, may be.
    doubts: list["_Document"] = field(default_factory=list)

    @property
    def given_ids(self) -> set[str]:
        return {each.document_id for each in self.profiles.values() if each.naming is not Naming.NONE}

    def was_opened_as(self, name: str) -> bool:
        return any(each.opened and each.document_id == name for each in self.profiles.values())


def weigh(events: Iterable[Event], rulings: Mapping[int, int]) -> Verdict:
    """`rulings` gives the document that a person says an unclear row means: itself, if none of the others."""
    ordered = in_order(list(events))
    register = _Register(ordered, rulings)
    resolved = [register.resolve(event) for event in ordered]
    documents = register.by_row
    _spread_doubts(resolved, documents)
    # An unclear document has no effect on any other.
    found = standings(replace(event, parent=None) if documents[event.document].doubts else event for event in resolved)
    latest = {event.document: event.header for event in ordered}
    result, doubts = {}, {}
    for row, document in documents.items():
        if row != document.row:
            result[row] = Standing(life=Life.MERGED, header=latest[row], successor=document.row)
        elif document.doubts:
            result[row] = Standing(life=Life.UNCLEAR, header=found[row].header)
            doubts[row] = sorted({each.row for each in document.doubts})
        else:
            result[row] = found[row]
    return Verdict(standings=result, doubts=doubts)


def row_for(header: Submission, events: Sequence[Event], rulings: Mapping[int, int]) -> int | None:
    """The row of a new message's id. None if there is none, or if the id may now mean another document than it did."""
    rows = {event.document for event in events if event.header.document_id == header.document_id}
    if not rows:
        return None
    register, profile = _Register(in_order(events), rulings), Profile.of([header])
    row = register.row_meant(profile, sorted(rows))
    if row is None or len(register.by_row[row].profiles) == 1:
        return row
    # A message that casts doubt on a merger goes by itself, or it would undo an earlier amendment or cancellation.
    trial = Event(id=max(event.id for event in events) + 1, document=row, header=header)
    after = _Register(in_order([*events, trial]), rulings)
    return row if register.by_row[row].profiles.keys() <= after.by_row[row].profiles.keys() else None


def _spread_doubts(events: Sequence[Event], documents: Mapping[int, _Document]) -> None:
    """What adds to an unclear document, or replaces it, is unclear too."""
    children = defaultdict(list)
    for event in events:
        children[event.parent].append(documents[event.document])
    unclear = [each for each in documents.values() if each.doubts]
    for parent in unclear:
        for child in children[parent.row]:
            if not child.doubts:
                child.doubts = [parent]
                unclear.append(child)


class _Register:
    """Takes the rows in the order of events, since a message can only mean a document that existed by then."""

    def __init__(self, ordered: Sequence[Event], rulings: Mapping[int, int]) -> None:
        self.by_row: dict[int, _Document] = {}
        self._rulings = rulings
        self._by_id: dict[str, set[_Document]] = defaultdict(set)
        self._answering: dict[str, set[_Document]] = defaultdict(set)
        self._calling: dict[str, set[_Document]] = defaultdict(set)
        early = []
        for row, profile in _profiles(ordered):
            if profile.opened or self._candidates(profile):
                self._place(row, profile)
            else:
                # It follows up a document that is not known yet, so the clocks are no guide.
                early.append((row, profile))
        for row, profile in early:
            self._place(row, profile)

    def resolve(self, event: Event) -> Event:
        """The event as its document's, under one id and with its parent."""
        document = self.by_row[event.document]
        header = replace(event.header, document_id=document.profiles[document.row].document_id)
        parent = self._parent(document, header.parent_id, header) if header.parent_id else None
        return replace(event, document=document.row, header=header, parent=parent.row if parent else None)

    def row_meant(self, profile: Profile, rows: Sequence[int]) -> int | None:
        """Which of the rows under its id a new message belongs in, if that is clear."""
        for row in rows:
            known = self.by_row[row].profiles[row]
            if known.opened and not patients_differ(known, profile):
                return row
        documents = self._called_by(profile) | {self.by_row[row] for row in rows}
        return rows[0] if len(documents) == 1 else None

    def _called_by(self, profile: Profile) -> set[_Document]:
        return {each for name in profile.calls for each in self._answering[name]}

    def _place(self, row: int, profile: Profile) -> None:
        candidates = self._candidates(profile)
        same = self._same(row, candidates)
        document = _Document(row=row, rank=len(self.by_row))
        if len(same) == 1:
            document = same[0]
            document.row = min(document.row, row)
        elif row not in self._rulings:
            document.doubts = same or list(candidates)
        document.profiles[row] = profile
        self.by_row[row] = document
        self._by_id[profile.document_id].add(document)
        if not document.doubts:
            for name in profile.answers:
                self._answering[name].add(document)
            for name in profile.calls:
                self._calling[name].add(document)

    def _same(self, row: int, candidates: Mapping[_Document, Likeness]) -> list[_Document]:
        """A ruling outweighs any likeness. "None of them" says nothing of a document that arrives later."""
        ruling = self._rulings.get(row)
        same = [document for document, likeness in candidates.items() if likeness is Likeness.SAME]
        if ruling == row:
            return [document for document in same if document.row > row]
        return [document for document in candidates if ruling in document.profiles] or same

    def _candidates(self, profile: Profile) -> dict[_Document, Likeness]:
        """The documents that answer to its name; failing those, the ones for which it is a fuller name."""
        return _possible(profile, self._called_by(profile)) or _possible(profile, self._known_by_less(profile))

    def _known_by_less(self, profile: Profile) -> set[_Document]:
        """`D^LAB` may be `D`, but not once `D` has turned out to be `D^HIS`."""
        calling = {each for name in profile.answers for each in self._calling[name]}
        return {each for each in calling if all(known.calls & profile.answers for known in each.profiles.values())}

    def _parent(self, child: _Document, name: str, header: Submission) -> _Document | None:
        """Where it is not certain, there is none and the child gets its doubts."""
        if any(name in each.names for each in child.profiles.values()):
            return child
        exact = self._by_id[name]
        named = (exact | self._answering[name] or self._known_only_as(header.parent_aliases)) - {child}
        fitting = [each for each in named if not _of_other_patients(child, each)]
        fitting = [each for each in fitting if each.was_opened_as(name)] or fitting
        fitting = [each for each in fitting if each.rank < child.rank] or fitting
        if len(fitting) == 1 or (exact and len(named) == 1):
            return next(iter(fitting or named))
        if child.row in self._rulings:
            return next((each for each in named if self._rulings[child.row] in each.profiles), None)
        # A replacement may correct the patient, and an addendum may not.
        possible = fitting or ([] if header.action is Action.APPEND else list(named))
        child.doubts = child.doubts or possible
        return None

    def _known_only_as(self, names: Sequence[str]) -> set[_Document]:
        found = {each for name in names for each in self._by_id[name]}
        return {each for each in found if each.given_ids <= set(names)}


def _profiles(ordered: Sequence[Event]) -> list[tuple[int, Profile]]:
    """By each row's first event. Mere follow-ups go by their last, which may mean a newer document than the first."""
    places = defaultdict(list)
    for place, event in enumerate(ordered):
        places[event.document].append(place)
    profiles = {row: Profile.of([ordered[place].header for place in own]) for row, own in places.items()}
    turns = {row: own[0] if profiles[row].opened else own[-1] for row, own in places.items()}
    return [(row, profiles[row]) for row in sorted(turns, key=turns.__getitem__)]


def _of_other_patients(one: _Document, other: _Document) -> bool:
    return all(patients_differ(*pair) for pair in product(one.profiles.values(), other.profiles.values()))


def _possible(profile: Profile, documents: Iterable[_Document]) -> dict[_Document, Likeness]:
    """Of a document's ids that call the profile or answer to it, the closest decides."""
    possible: dict[_Document, Likeness] = {}
    for document in documents:
        for known in document.profiles.values():
            linked = known.calls & profile.answers or profile.calls & known.answers
            likeness = compare(profile, known) if linked else Likeness.DIFFERENT
            if likeness is not Likeness.DIFFERENT:
                possible[document] = likeness
            if likeness is Likeness.SAME:
                break
    return possible
