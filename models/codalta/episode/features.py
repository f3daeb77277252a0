"""Describes a code in numbers for the decision, from all its mentions in the report."""

from collections.abc import Sequence

from codalta.assertion.model import Assessment
from codalta.episode.attribute_words import StatedAttributes
from codalta.episode.case import Case
from codalta.episode.finding import Finding, Key
from codalta.episode.rivals import COMPARED, Rivals, best_of
from codalta.text.sections import HISTORY_SECTIONS, Section

# Of what the mention ranker knew, these serve any pack. The others mean something only with the same network.
LEXICAL = ("lexicon.precision", "lexicon.share", "lexicon.meant", "lexicon.gap", "frequency")
NEURAL = (
    *(f"over.{name}" for name in COMPARED),
    *("entity.grid", "entity.tags", "link.belief", "link.category", "link.margin", "link.score"),
    *("phrase.log_probability", "reader.log_probability", "rival.longer", "rival.margin", "sibling.margin"),
    *("names.fit", "names.explained", "names.covered", "names.in_sentence", "names.sentence_covered"),
)
_OF_THE_RANKER = (*LEXICAL, *NEURAL)
_SAID = tuple(f"said.{name}" for name in Assessment._fields)
_PARTS = dict.fromkeys(HISTORY_SECTIONS, "history") | {
    **dict.fromkeys((Section.HEADER, Section.REQUEST, Section.REASON, Section.PRESENT_ILLNESS), "arrival"),
    **dict.fromkeys((Section.EXAMINATION, Section.LABORATORY, Section.STUDIES), "tests"),
    **dict.fromkeys((Section.DIAGNOSES, Section.PRINCIPAL_DIAGNOSIS, Section.SECONDARY_DIAGNOSES), "diagnoses"),
    **dict.fromkeys((Section.TREATMENT, Section.PLAN), "advice"),
    Section.PROCEDURES: "procedures",
    Section.COURSE: "course",
}


class Describer:
    def __init__(self, findings: Sequence[Finding], case: Case, attributes: StatedAttributes) -> None:
        self._case, self._rivals = case, Rivals(findings, case, attributes)
        self._concluded = len({one.code[:3] for one in findings if one.is_final_statement and one.source.firm})
        self._categories: dict[Key, dict[str, float]] = {}

    def describe(self, own: Sequence[Finding]) -> dict[str, float]:
        """`own` are one code's standing findings."""
        best = best_of(own)
        return {
            **self._code(best),
            **_source(best),
            **self._mentions(own, best),
            **self._category(best),
            **self._rivals.describe(own, best),
            **_earlier(own),
        }

    def _code(self, best: Finding) -> dict[str, float]:
        code, catalogue = best.code, self._case.catalogue
        features: dict[str, float] = {
            "procedure": not best.is_diagnosis,
            "final": catalogue.is_final(code, best.kind),
            "code_length": len(code),
            "category": int(code[:3], 36) * (1 if best.is_diagnosis else -1),
            "concludes": self._case.concludes,
            "concluded": self._concluded,
        }
        if best.is_diagnosis:
            features["commonness"], features["chronic"] = catalogue.commonness(code), catalogue.is_chronic(code)
            features["unspecified"], features["residual"] = code.endswith("9"), code.endswith("8")
        return features | {f"group.{group}": 1 for group in self._case.tables.groups[best.kind].of(code)}

    def _mentions(self, own: Sequence[Finding], best: Finding) -> dict[str, float]:
        around, length = self._case.around, len(self._case.document.text)
        starts, stated, start, end = [one.start for one in own], [one.stated for one in own], best.start, best.end
        features: dict[str, float] = {
            "mentions": len({one.spans for one in own}),
            "undoubted": [one.doubt for one in own].count(None),
            "first_at": min(starts) / length,
            "last_at": max(starts) / length,
            "present_sum": sum(stated),
            "weight_sum": sum([one.weight * sure for one, sure in zip(own, stated, strict=True)]),
            "leads": max([one.assessment.leads for one in own]),
            "signed_most": max([one.assessment.signed for one in own]),
            "present_least": min(stated),
            "stated": best.stated,
            "history": best.is_history,
            "words": len(around.inside(start, end)),
            "fragments": len(best.spans),
            "words_before": len(around.clause_before(start, 8)),
            "words_after": len(around.clause_after(end, 8)),
            "novelty": min([one.novelty for one in own]),
            "sentence_words": len(around.sentence(start, end)),
            "supported": len(best.support),
        }
        features.update(zip(_SAID, best.assessment, strict=True))
        for one, sure in zip(own, stated, strict=True):
            part = f"in.{_PARTS.get(one.section, 'unknown')}"
            features[part] = max(features.get(part, 0), sure)
        if best.doubt:
            features[f"doubt.{best.doubt}"] = 1
        return features

    def _category(self, best: Finding) -> dict[str, float]:
        """What the report says of the whole category, in negated mentions too: its last word may overrule."""
        key = best.code[:3], best.kind
        kin = self._rivals.by_category[key]
        if key not in self._categories:
            firm = [one for one in kin if one.source.firm] or kin
            most = Assessment._make(map(max, zip(*[one.assessment for one in firm], strict=True)))
            self._categories[key] = {
                "kin.weight": max([one.weight * one.stated for one in kin]),
                "kin.mentions": len({one.spans for one in firm}),
                "kin.last_present": firm[-1].stated,
                "kin.last_absent": firm[-1].assessment.absent,
                "kin.absent": most.absent,
                "kin.past": most.past,
                "kin.doubtful": most.doubtful,
                "kin.concluded": max([one.stated for one in firm if one.is_final_statement], default=0),
            }
        return self._categories[key]


def _earlier(own: Sequence[Finding]) -> dict[str, float]:
    """For a code that the rules made or changed, the estimates of the codes that it came from."""
    earlier = [one.estimate for one in own if one.estimate.condition]
    if not earlier:
        return {}
    conditions, codes, _ = zip(*earlier, strict=True)
    return {"earlier.condition": max(conditions), "earlier.code": max(codes), "earlier.least": min(codes)}


def _source(best: Finding) -> dict[str, float]:
    source = best.source
    features = {name: source.features[name] for name in _OF_THE_RANKER if name in source.features}
    features |= {"term": source.term_score, "strength": source.strength, "recoded": best.code != source.code}
    return features if source.confidence is None else features | {"confidence": source.confidence}
