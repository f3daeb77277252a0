"""Works out which ids mean the same document, and which document is a message's parent. See docs/stays.md.

The ledger files each message in the row of its document id. A sender may write one id in several ways, so several rows
can be one document: a report sent as `D^HIS` and amended as `D` is one. If `D^LAB` has also arrived for that patient,
the amendment may mean either, so it is unclear and waits for `codalta assign`. The result is worked out afresh from all
the messages each time, so a later message can undo a conclusion.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import product
from typing import Self

from codalta_integrations.submission import Action, Naming, Reference, Submission, fingerprint, record_number
from codalta_worker.domain.events import Event, in_order, opens
from codalta_worker.domain.lifecycle import DocumentStatus, Snapshot, snapshots
from codalta_worker.domain.patients import same_patient


class MatchGrade(Enum):
    SAME = auto()
    DOUBTFUL = auto()
    DIFFERENT = auto()


@dataclass(frozen=True, kw_only=True, slots=True)
class Profile:
    """What the messages under one id say of their document."""

    document_id: str
    naming: Naming
    # Its id and its aliases, and the name of the document that it adds to or replaces.
    names: frozenset[str]
    parent_id: str | None
    # Two profiles are compared if a lookup key of one is an index key of the other. A shared alias is not enough.
    lookup_keys: frozenset[str]
    index_keys: frozenset[str]
    marks: frozenset[str]
    patients: frozenset[Reference]
    visits: frozenset[Reference]
    texts: frozenset[str]
    # Whether any message introduces the document, as opposed to amending or cancelling it.
    opened: bool
    signed_original: bool

    @classmethod
    def of(cls, headers: Sequence[Submission]) -> Self:
        """`headers` are in the order of their events."""
        openings = [each for each in headers if opens(each)]
        first = (openings or headers)[0]
        # The addendum `D^1` must not be found by the number of its report, `D`.
        names = {name for each in headers for name in (each.document_id, *each.aliases)} - {first.parent_id}
        return cls(
            document_id=first.document_id,
            naming=first.naming,
            names=frozenset(names),
            parent_id=first.parent_id,
            lookup_keys=frozenset(name for each in headers for name in lookup_keys(each)),
            index_keys=frozenset(names.union(*(_patient_keys(each, each.marks) for each in headers))),
            marks=frozenset(mark for each in headers for mark in _lookup_marks(each)),
            patients=frozenset(each.patient for each in headers if each.patient),
            visits=frozenset(each.encounter for each in headers if each.encounter),
            texts=frozenset(each.content_key for each in headers if each.content_key),
            opened=bool(openings),
            signed_original=any(each.content_key and each.signed is not False for each in openings),
        )


def lookup_keys(header: Submission) -> set[str]:
    """The keys by which a message looks for its document: its id and, if that is made up, its text and first mark."""
    keys = _patient_keys(header, _lookup_marks(header)) if header.naming is Naming.NONE else ()
    return {header.document_id, *keys}


def index_keys(header: Submission) -> set[str]:
    """The keys by which other messages find this one's document: its id, aliases, text and marks."""
    return {header.document_id, *header.aliases, *_patient_keys(header, header.marks)}


def compare(one: Profile, other: Profile) -> MatchGrade:
    """Grade two profiles that share a key."""
    if one.opened and (one.parent_id in other.names or other.parent_id in one.names):
        return MatchGrade.DIFFERENT
    if one.document_id in other.names or other.document_id in one.names:
        return _under_one_name(one, other)
    return _without_a_name(one, other)


def patients_differ(one: Profile, other: Profile) -> bool:
    """Whether the two are known to name different patients. A reference and an identifier cannot show that."""
    pairs = [(ours, theirs) for ours in one.patients for theirs in other.patients if ours.is_comparable(theirs)]
    return bool(pairs) and not any(same_patient(*pair) for pair in pairs)


def _under_one_name(one: Profile, other: Profile) -> MatchGrade:
    universal = Naming.UNIVERSAL in (one.naming, other.naming)
    same_text, same_visit = bool(one.texts & other.texts), _same_visit(one, other)
    if patients_differ(one, other):
        # Either the patient is being corrected, or two issuers have used one number.
        may_be_corrected = universal or same_text or same_visit or not (one.opened and other.opened)
        return MatchGrade.DOUBTFUL if may_be_corrected else MatchGrade.DIFFERENT
    two_originals = one.signed_original and other.signed_original and not same_text
    return MatchGrade.DOUBTFUL if same_visit is False or (two_originals and not universal) else MatchGrade.SAME


def _contradicts(known: Profile, news: Profile) -> bool:
    """Whether a message may be about another document than the one that has its very id, as when a counter restarts.

    A new text for another patient is a correction if its sender says that it amends. Anything else about another
    patient, and a second original about another visit, must share a text or a visit with the document.
    """
    same_visit = _same_visit(known, news)
    if Naming.UNIVERSAL in (known.naming, news.naming) or known.texts & news.texts or same_visit:
        return False
    if patients_differ(known, news):
        pairs = (known, news), (news, known)
        return not any(one.texts and not one.opened and (other.opened or other.texts) for one, other in pairs)
    return same_visit is False and known.signed_original and news.signed_original


def _without_a_name(one: Profile, other: Profile) -> MatchGrade:
    """Grade two profiles that share a text or a mark, and no id."""
    if patients_differ(one, other) or _same_visit(one, other) is False:
        return MatchGrade.DIFFERENT
    if one.parent_id and other.parent_id and one.parent_id != other.parent_id:
        return MatchGrade.DIFFERENT
    if one.texts & other.texts:
        marks_differ = one.marks and other.marks and not one.marks & other.marks
        return MatchGrade.DOUBTFUL if marks_differ else MatchGrade.SAME
    return MatchGrade.DOUBTFUL if one.opened and other.opened else MatchGrade.SAME


def _same_visit(one: Profile, other: Profile) -> bool | None:
    """Whether they share a visit, or None if their visits cannot be compared."""
    pairs = [(ours, theirs) for ours in one.visits for theirs in other.visits if ours.is_comparable(theirs)]
    return any(ours.values & theirs.values for ours, theirs in pairs) if pairs else None


def _lookup_marks(header: Submission) -> Sequence[str]:
    """The marks to look a document up by. A message with no id uses only its first, which is the most specific."""
    return header.marks[:1] if header.naming is Naming.NONE else header.marks


def _patient_keys(header: Submission, marks: Sequence[str]) -> set[str]:
    """The text's hash and the marks, each hashed with the patient. Not an addendum's marks, which are its report's."""
    patient = header.patient
    if number := record_number(patient.identifiers):
        patient = Reference(reference=patient.reference, identifiers=(number,))
    keys = (header.content_key, *(() if header.action is Action.APPEND else marks))
    return {fingerprint(whose, trait) for whose in patient.values for trait in keys if trait}


@dataclass(frozen=True, kw_only=True, slots=True)
class Resolution:
    # By row.
    snapshots: Mapping[int, Snapshot]
    # For each unclear row, the documents that it may mean.
    doubts: Mapping[int, Sequence[int]]


@dataclass(eq=False, kw_only=True, slots=True)
class _MatchedDocument:
    # The oldest of its rows, which has the codes and the coders' decisions.
    row: int
    # Its place in the order of events.
    rank: int
    profiles: dict[int, Profile] = field(default_factory=dict)
    # If it is unclear, the documents that it or its parent may be.
    doubts: list["_MatchedDocument"] = field(default_factory=list)

    @property
    def given_ids(self) -> set[str]:
        return {each.document_id for each in self.profiles.values() if each.naming is not Naming.NONE}

    def was_opened_as(self, name: str) -> bool:
        return any(each.opened and each.document_id == name for each in self.profiles.values())


def resolve(events: Iterable[Event], assignments: Mapping[int, int]) -> Resolution:
    """Each row's snapshot. `assignments` maps an unclear row to the document that a person chose, or to itself."""
    ordered = in_order(events)
    matcher = _Matcher(ordered, assignments)
    resolved = [matcher.resolve(event) for event in ordered]
    documents = matcher.by_row
    _spread_doubts(resolved, documents)
    # An unclear document has no effect on any other.
    found = snapshots(replace(event, parent=None) if documents[event.document].doubts else event for event in resolved)
    latest = {event.document: event.header for event in ordered}
    result, doubts = {}, {}
    for row, document in documents.items():
        if row != document.row:
            result[row] = Snapshot(status=DocumentStatus.MERGED, header=latest[row], successor=document.row)
        elif document.doubts:
            result[row] = Snapshot(status=DocumentStatus.UNCLEAR, header=found[row].header)
            doubts[row] = sorted({each.row for each in document.doubts})
        else:
            result[row] = found[row]
    return Resolution(snapshots=result, doubts=doubts)


def row_for(header: Submission, events: Sequence[Event], assignments: Mapping[int, int]) -> int | None:
    """The row to file a new message in, or None if it needs a new row because its id is new or has become ambiguous."""
    rows = {event.document for event in events if event.header.document_id == header.document_id}
    if not rows:
        return None
    matcher, profile = _Matcher(in_order(events), assignments), Profile.of([header])
    row = matcher.row_meant(profile, sorted(rows))
    if row is None or len(matcher.by_row[row].profiles) == 1:
        return row
    # A message that would split merged rows gets a new row, or it would undo an earlier amendment or cancellation.
    trial = Event(id=max(event.id for event in events) + 1, document=row, header=header)
    after = _Matcher(in_order([*events, trial]), assignments)
    return row if matcher.by_row[row].profiles.keys() <= after.by_row[row].profiles.keys() else None


def misfiled(original: Event, events: Sequence[Event]) -> list[int]:
    """The follow-ups that came before this original, and were taken for corrections of another patient's document."""
    header = original.header
    namesakes = [event for event in events if event.header.document_id == header.document_id]
    early = [each for each in namesakes if not opens(each.header) and same_patient(each.header.patient, header.patient)]
    if not (opens(header) and early):
        return []
    originals = defaultdict(list)
    for event in filter(lambda each: opens(each.header), namesakes):
        originals[event.document].append(event.header)
    profile, profiles = Profile.of([header]), {row: Profile.of(own) for row, own in originals.items()}
    if not all(patients_differ(each, profile) and _contradicts(each, profile) for each in profiles.values()):
        return []
    ordered = in_order([original, *early])
    return [each.id for each in ordered[ordered.index(original) + 1 :] if each.document in profiles]


def _spread_doubts(events: Sequence[Event], documents: Mapping[int, _MatchedDocument]) -> None:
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


class _Matcher:
    """Groups rows into documents, in the order of events, since a message can only mean a document that existed."""

    def __init__(self, ordered: Sequence[Event], assignments: Mapping[int, int]) -> None:
        self.by_row: dict[int, _MatchedDocument] = {}
        self._assignments = assignments
        self._by_id: dict[str, set[_MatchedDocument]] = defaultdict(set)
        self._by_index_key: dict[str, set[_MatchedDocument]] = defaultdict(set)
        self._by_lookup_key: dict[str, set[_MatchedDocument]] = defaultdict(set)
        early = []
        for row, profile in _profiles(ordered):
            if profile.opened or self._candidates(profile):
                self._place(row, profile)
            else:
                # It amends or cancels a document that is not known yet, so it is placed after the others, whatever its
                # time.
                early.append((row, profile))
        for row, profile in early:
            self._place(row, profile)

    def resolve(self, event: Event) -> Event:
        """The event with its document's row and id in place of its own, and with its parent's row."""
        document = self.by_row[event.document]
        header = replace(event.header, document_id=document.profiles[document.row].document_id)
        parent = self._parent(document, header.parent_id, header) if header.parent_id else None
        return replace(event, document=document.row, header=header, parent=parent.row if parent else None)

    def row_meant(self, profile: Profile, rows: Sequence[int]) -> int | None:
        """Which of the rows under its id a new message belongs in, if that is clear."""
        known = {row: self.by_row[row].profiles[row] for row in rows}
        possible = [row for row in rows if not _contradicts(known[row], profile)]
        own = [row for row in possible if known[row].opened and not patients_differ(known[row], profile)]
        if len(own) > 1:
            own = [row for row in own if _same_visit(known[row], profile) or known[row].texts & profile.texts]
            return own[0] if len(own) == 1 else None
        if own:
            return own[0]
        # A message that waits for a person does not make the next one unclear.
        clear = [row for row in rows if not self.by_row[row].doubts] or rows
        documents = self._found_by(profile) | {self.by_row[row] for row in clear}
        return next((row for row in clear if row in possible), None) if len(documents) == 1 else None

    def _found_by(self, profile: Profile) -> set[_MatchedDocument]:
        return {each for name in profile.lookup_keys for each in self._by_index_key[name]}

    def _place(self, row: int, profile: Profile) -> None:
        candidates = self._candidates(profile)
        same = self._same(row, candidates)
        document = _MatchedDocument(row=row, rank=len(self.by_row))
        if len(same) == 1:
            document = same[0]
            document.row = min(document.row, row)
        elif row not in self._assignments:
            document.doubts = same or list(candidates)
        document.profiles[row] = profile
        self.by_row[row] = document
        self._by_id[profile.document_id].add(document)
        if not document.doubts:
            for name in profile.index_keys:
                self._by_index_key[name].add(document)
            for name in profile.lookup_keys:
                self._by_lookup_key[name].add(document)

    def _same(self, row: int, candidates: Mapping[_MatchedDocument, MatchGrade]) -> list[_MatchedDocument]:
        """The candidates that are the row's document. An assignment wins, but "none" rules out only earlier rows."""
        assignment = self._assignments.get(row)
        same = [document for document, grade in candidates.items() if grade is MatchGrade.SAME]
        if assignment == row:
            return [document for document in same if document.row > row]
        return [document for document in candidates if assignment in document.profiles] or same

    def _candidates(self, profile: Profile) -> dict[_MatchedDocument, MatchGrade]:
        """The documents that its keys find; failing those, the ones known by a shorter form of its id."""
        return _possible(profile, self._found_by(profile)) or _possible(profile, self._known_by_less(profile))

    def _known_by_less(self, profile: Profile) -> set[_MatchedDocument]:
        """Documents known only by a shorter id. `D^LAB` may be `D`, but not once `D` has turned out to be `D^HIS`."""
        seeking = {each for name in profile.index_keys for each in self._by_lookup_key[name]}
        return {
            each for each in seeking if all(known.lookup_keys & profile.index_keys for known in each.profiles.values())
        }

    def _parent(self, child: _MatchedDocument, name: str, header: Submission) -> _MatchedDocument | None:
        """The parent with that id. If several may be, returns None and records them as the child's doubts."""
        if any(name in each.names for each in child.profiles.values()):
            return child
        exact = self._by_id[name]
        named = (exact | self._by_index_key[name] or self._known_only_as(header.parent_aliases)) - {child}
        fitting = [each for each in named if not _of_other_patients(child, each)]
        fitting = [each for each in fitting if each.was_opened_as(name)] or fitting
        fitting = [each for each in fitting if each.rank < child.rank] or fitting
        if len(fitting) == 1 or (exact and len(named) == 1):
            return next(iter(fitting or named))
        if child.row in self._assignments:
            return next((each for each in named if self._assignments[child.row] in each.profiles), None)
        # A replacement may correct the patient, and an addendum may not.
        possible = fitting or ([] if header.action is Action.APPEND else list(named))
        child.doubts = child.doubts or possible
        return None

    def _known_only_as(self, names: Sequence[str]) -> set[_MatchedDocument]:
        found = {each for name in names for each in self._by_id[name]}
        return {each for each in found if each.given_ids <= set(names)}


def _profiles(ordered: Sequence[Event]) -> list[tuple[int, Profile]]:
    """Each row's profile, ordered by its first event, or by its last if it only has amendments and cancellations."""
    places = defaultdict(list)
    for place, event in enumerate(ordered):
        places[event.document].append(place)
    profiles = {row: Profile.of([ordered[place].header for place in own]) for row, own in places.items()}
    turns = {row: own[0] if profiles[row].opened else own[-1] for row, own in places.items()}
    return [(row, profiles[row]) for row in sorted(turns, key=turns.__getitem__)]


def _of_other_patients(one: _MatchedDocument, other: _MatchedDocument) -> bool:
    return all(patients_differ(*pair) for pair in product(one.profiles.values(), other.profiles.values()))


def _possible(profile: Profile, documents: Iterable[_MatchedDocument]) -> dict[_MatchedDocument, MatchGrade]:
    """The documents that the profile may be, each with the best grade of any of its rows."""
    possible: dict[_MatchedDocument, MatchGrade] = {}
    for document in documents:
        for known in document.profiles.values():
            linked = known.lookup_keys & profile.index_keys or profile.lookup_keys & known.index_keys
            grade = compare(profile, known) if linked else MatchGrade.DIFFERENT
            if grade is not MatchGrade.DIFFERENT:
                possible[document] = grade
            if grade is MatchGrade.SAME:
                break
    return possible


def is_renamed_sender(news: Submission, known: Sequence[Submission]) -> bool:
    """Whether a message continues another sender's document of the same number, so that the two senders are one."""
    ours, theirs = Profile.of([news]), Profile.of(known)
    named = any(same_patient(one, other) for one in ours.patients for other in theirs.patients)
    if not named:
        # A correction of the patient. The number is a mark too, and by itself shows nothing.
        marks = (ours.marks & theirs.marks) - ours.names - theirs.names
        follows = news.amends or news.action is Action.REPLACE
        return follows and bool(ours.texts & theirs.texts or marks or _same_visit(ours, theirs))
    if _same_visit(ours, theirs) is False:
        return False
    if news.parent_id == theirs.document_id:
        return True
    both_have_originals = all(each.opened and each.texts for each in (ours, theirs))
    return news.document_id == theirs.document_id and (not both_have_originals or bool(ours.texts & theirs.texts))
