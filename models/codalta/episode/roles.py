"""Describes each diagnosis's part in the stay in numbers: when the report first tells of it, and what it makes of it.

The choice of the principal diagnosis and the POA marker both read them.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from codalta.codes import Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.episode.signing import may_be_overruled
from codalta.terminology.commonness import principal_share
from codalta.terminology.edits import barred_as_principal
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

_PARTS = dict.fromkeys(HISTORY_SECTIONS, "history") | {
    **dict.fromkeys((Section.REQUEST, Section.REASON), "reason"),
    **dict.fromkeys((Section.LABORATORY, Section.STUDIES), "tests"),
    **dict.fromkeys((Section.TREATMENT, Section.PLAN), "advice"),
}
# Wording before a mention, and how many words it may stand from it.
_LEAD_INS = {Signal.ADMITTED_FOR: 8, Signal.DIAGNOSED_AS: 8, Signal.CAUSED_BY: 4}
_MOST_PLACES = 12
_LONGEST_ITEM = 16


class Roles:
    def __init__(self, findings: Sequence[Finding], case: Case) -> None:
        self._case = case
        self._kin: dict[str, list[Finding]] = defaultdict(list)
        self._by_statement: dict[int, list[Finding]] = defaultdict(list)
        self._operated: set[int] = set()
        for one in sorted(findings, key=lambda one: one.start):
            if one.is_diagnosis and (one.source.firm or one.is_proposed):
                self._kin[one.code[:3]].append(one)
            if one.is_proposed and one.is_diagnosis:
                self._by_statement[case.around.statement(one.start)].append(one)
            elif one.is_proposed and case.is_in(one, Group.SURGERY):
                self._operated.add(case.around.statement(one.start))
        self._categories: dict[str, dict[str, float]] = {}

    def describe(self, own: Sequence[Finding]) -> dict[str, float]:
        """`own` are one code's standing findings, in text order."""
        first, catalogue = own[0], self._case.catalogue
        code = first.code
        features: dict[str, float] = {
            "proposed": any(one.is_proposed for one in own),
            "vetoed": not any(map(may_be_overruled, own)),
            "signed.condition": max(one.estimate.condition for one in own),
            "signed.code": max(one.estimate.code for one in own),
            "chapter": int(code[:2], 36),
            "chronic": catalogue.is_chronic(code),
            "commonness": catalogue.commonness(code),
            "barred": barred_as_principal(code, first.kind, catalogue) is not None,
            "history": all(one.is_history for one in own),
            "derived": all(one.source.confidence is None or one.source.code[:3] != code[:3] for one in own),
            "concludes": self._case.concludes,
            "own.leads": max(one.assessment.leads for one in own),
            "own.arose": max(one.assessment.arose for one in own),
            "own.arose_least": min(one.assessment.arose for one in own),
        }
        if (share := principal_share(code)) is not None:
            features["principal_share"] = share
        features |= {f"group.{group}": 1 for group in self._case.tables.groups[first.kind].of(code)}
        listing = self._listing(own) or self._listing(self._places(code[:3], own)) | {"list.as_sibling": 1}
        return features | self._category(code[:3], own) | listing | self._company(own)

    def _places(self, category: str, own: Sequence[Finding]) -> Sequence[Finding]:
        kin = self._kin.get(category, ())
        return (
            list({one.spans: one for one in kin if one.status is not Status.EXCLUDED or _is_replaced(one)}.values())
            or own
        )

    def _category(self, category: str, own: Sequence[Finding]) -> dict[str, float]:
        """From every mention of the category, as a vaguer name may be the one that tells when it began."""
        if category in self._categories:
            return self._categories[category]
        kin = self._kin.get(category) or own
        places = self._places(category, own)
        told = [one for one in places if not one.is_final_statement and one.section not in HISTORY_SECTIONS]
        arose = [one.assessment.arose for one in places]
        features: dict[str, float] = {
            "mentions": len(places),
            "first_at": places[0].start / len(self._case.document.text),
            "leads": max(one.assessment.leads for one in places),
            "leads_sum": sum(one.assessment.leads for one in places),
            "arose": max(arose),
            "arose_mean": sum(arose) / len(arose),
            "arose_first": arose[0],
            "past": max(one.context.past is not None for one in places),
            "denied_first": kin[0].context.negated is not None,
        }
        if told:
            features |= {"arose_told": told[0].assessment.arose} | self._timing(told[0])
        for one in places[:_MOST_PLACES]:
            part = f"in.{_PARTS.get(one.section, one.section)}"
            features[part] = max(features.get(part, 0), one.stated)
            features |= dict.fromkeys(self._cues(one), 1)
        self._categories[category] = features
        return features

    def _cues(self, finding: Finding) -> Iterable[str]:
        case, around = self._case, self._case.around
        before = around.before(finding.start, max(_LEAD_INS.values()))
        if not finding.context.past:
            yield from (f"after.{cue}" for cue, reach in _LEAD_INS.items() if case.signal(cue, before[-reach:]))
        if case.signal(Signal.MOTIVATES, around.after(finding.end, 7)):
            yield "motivates"
        if case.signal(Signal.CAUSED_BY, around.clause_after(finding.end, 5)):
            yield "has_a_cause"
        if around.statement(finding.start) in self._operated:
            yield "operated"

    def _timing(self, finding: Finding) -> dict[str, float]:
        """Where the narrative first tells of it, beside the words that mark the stay's later days and the arrival."""
        document = self._case.document
        index = document.sentence_index(finding.start) or 0
        features: dict[str, float] = {"told.in_course": finding.section is Section.COURSE}
        lead_in = self._case.around.before(finding.start) if finding.section is Section.COURSE else ()
        if self._case.signal(Signal.LATE_ONSET, lead_in) and not self._case.signal(Signal.ON_ARRIVAL, lead_in):
            features["told.late"] = finding.context.past is None
        features["told.in_section"] = index - self._section_starts[bisect_right(self._section_starts, index) - 1]
        for name, marked in self._marked.items():
            if earlier := bisect_right(marked, index):
                features[f"told.since_{name}"] = index - marked[earlier - 1]
        return features

    def _listing(self, own: Sequence[Finding]) -> dict[str, float]:
        """Its best place in a list of diagnoses. A combination code also stands where its other part does."""
        starts = [spans[0].start for one in own[-_MOST_PLACES:] for spans in (one.spans, *one.support[:_MOST_PLACES])]
        statements = ((self._case.around.statement(start), start) for start in starts)
        listed = [
            (self._listed[statement], statement, start) for statement, start in statements if statement in self._listed
        ]
        if not listed:
            return {}
        (later_lists, item, skipped), statement, start = min(listed)
        ahead = {one.start for one in self._by_statement.get(statement, ()) if one.end <= start}
        return {
            **place_in_list(item, skipped, is_final=not later_lists, opens_item=not ahead),
            "list.words_before": 1 / (1 + len(self._case.around.before(start))),
            "list.in_brackets": self._case.document.text.count("(", statement, start) > 0,
        }

    def _company(self, own: Sequence[Finding]) -> dict[str, float]:
        """What is known of the other diagnoses in its sentences: an adverse effect arose when its symptom did."""
        statements = {self._case.around.statement(one.start) for one in own[:_MOST_PLACES] if not one.context.past}
        others = {
            other.code[:3]: other
            for statement in statements
            for other in self._by_statement.get(statement, ())[:_MOST_PLACES]
            if other.code[:3] != own[0].code[:3]
        }
        mates = [self._category(category, [other]) for category, other in others.items()]
        if not mates:
            return {}
        return {
            "mates.arose": max(mate["arose"] for mate in mates),
            "mates.arose_least": min(mate["arose"] for mate in mates),
            "mates.first_at": min(mate["first_at"] for mate in mates),
            "mates.leads": max(mate["leads"] for mate in mates),
        }

    def _untitled_list(self) -> list[list[Sentence]]:
        """With no heading to go by, the longest late run of short statements that open with a diagnosis."""
        sentences = self._case.document.sentences
        runs = [list(run) for is_item, run in groupby(sentences[len(sentences) // 2 :], self._is_item) if is_item]
        return sorted((run for run in runs if len(run) > 1), key=len)[-1:]

    def _is_item(self, sentence: Sentence) -> bool:
        named = self._by_statement.get(sentence.span.start)
        is_short = len(sentence.words) <= _LONGEST_ITEM and sentence.section not in HISTORY_SECTIONS
        return bool(is_short and named and len(self._case.around.before(named[0].start)) <= 1)

    @cached_property
    def _section_starts(self) -> list[int]:
        sentences = self._case.document.sentences
        return [at for at, one in enumerate(sentences) if not at or one.section is not sentences[at - 1].section]

    @cached_property
    def _marked(self) -> dict[str, list[int]]:
        """The sentences that tell of a later day, of the arrival, or of an operation."""
        starts = [sentence.span.start for sentence in self._case.document.sentences]
        statements = {
            "late": self._case.statements_with(Signal.LATE_ONSET),
            "arrival": self._case.statements_with(Signal.ON_ARRIVAL),
            "operation": self._operated,
        }
        return {name: sorted(bisect_left(starts, start) for start in own) for name, own in statements.items()}

    @cached_property
    def _listed(self) -> dict[int, tuple[int, int, int]]:
        """By statement among the diagnoses: the lists that outrank its own, its place there, and how many statements
        above it gave no code."""
        lists = _lists(self._case.document.sentences) or self._untitled_list()
        text = self._case.document.text
        # A consultant's judgement is quoted within a line, and the emergency room's comes before the final one.
        lists.sort(
            key=lambda own: (own[0].section is Section.PRINCIPAL_DIAGNOSIS, _opens_line(own[0], text), own[0].span),
            reverse=True,
        )
        listed = {}
        for rank, own in enumerate(lists):
            item = skipped = 0
            for sentence in own:
                listed[sentence.span.start] = rank, item, skipped
                words = [word for word in sentence.words if word.folded.isalpha()]
                refers_back = sentence.section is not Section.PRINCIPAL_DIAGNOSIS and self._case.signal(
                    Signal.SAME_AS_BEFORE, words[:4]
                )
                if words and sentence.span != sentence.heading and not refers_back:
                    item += 1
                    skipped += sentence.span.start not in self._by_statement
        return listed


def place_in_list(item: int, skipped: int, *, is_final: bool, opens_item: bool) -> dict[str, float]:
    """`skipped` of the statements above it gave no code."""
    return {
        "list.is_final": is_final,
        "list.item": 1 / (1 + item),
        "list.first_item": is_final and not item,
        "list.first_understood": is_final and item == skipped,
        "list.opens": is_final and opens_item and not item,
        "list.opens_item": opens_item,
    }


def is_said_to_be_late(features: Mapping[str, float]) -> bool:
    """The course first tells of it after words such as "al cuarto día". A hospital extends them, so no score overrules
    this."""
    return bool(features.get("told.late")) and "in.history" not in features


def _lists(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    """The runs of diagnoses. Secondary diagnoses go on with the list above them."""
    lists: list[list[Sentence]] = []
    for sentence in sentences:
        if sentence.section in DIAGNOSIS_SECTIONS:
            goes_on = lists and (lists[-1][-1].heading == sentence.heading or _is_secondary(sentence, lists[-1]))
            if not goes_on:
                lists.append([])
            lists[-1].append(sentence)
    return lists


def _opens_line(sentence: Sentence, text: str) -> bool:
    start = (sentence.heading or sentence.span).start
    return not any(map(str.isalpha, text[max(start - 12, 0) : start].rpartition("\n")[2]))


def _is_secondary(sentence: Sentence, above: Sequence[Sentence]) -> bool:
    return sentence.section is Section.SECONDARY_DIAGNOSES or above[-1].section is Section.PRINCIPAL_DIAGNOSIS


def _is_replaced(finding: Finding) -> bool:
    return finding.why is not None and finding.why.code is not None
