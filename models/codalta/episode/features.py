"""Describes a code in numbers for the decision, from all its mentions in the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from codalta.assertion.model import Assessment
from codalta.codes import Kind, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.text.sections import HISTORY_SECTIONS, Section

Key = tuple[str, Kind]

# Of what the mention ranker knew, these serve any pack. The others mean something only with the same network.
LEXICAL = ("lexicon.precision", "lexicon.share", "lexicon.meant", "lexicon.gap", "frequency")
NEURAL = (
    *("entity.grid", "entity.tags", "link.belief", "link.category", "link.margin", "link.score"),
    *("phrase.log_probability", "reader.log_probability", "rival.longer", "rival.margin", "sibling.margin"),
    *("names.fit", "names.explained", "names.covered", "names.in_sentence", "names.sentence_covered"),
)
_PARTS = dict.fromkeys(HISTORY_SECTIONS, "history") | {
    **dict.fromkeys((Section.HEADER, Section.REQUEST, Section.REASON, Section.PRESENT_ILLNESS), "arrival"),
    **dict.fromkeys((Section.EXAMINATION, Section.LABORATORY, Section.STUDIES), "tests"),
    **dict.fromkeys((Section.DIAGNOSES, Section.PRINCIPAL_DIAGNOSIS, Section.SECONDARY_DIAGNOSES), "diagnoses"),
    **dict.fromkeys((Section.TREATMENT, Section.PLAN), "advice"),
    Section.PROCEDURES: "procedures",
    Section.COURSE: "course",
}
# Findings are compared only with those that touch the same block of characters, which keeps the work linear.
_BLOCK = 32


def standing(findings: Iterable[Finding]) -> dict[Key, list[Finding]]:
    """By code, the findings that no rule has excluded."""
    by_code = defaultdict(list)
    for finding in findings:
        if finding.status is not Status.EXCLUDED and not finding.source.built:
            by_code[finding.code, finding.kind].append(finding)
    return by_code


class Describer:
    def __init__(self, findings: Sequence[Finding], case: Case) -> None:
        self._case = case
        self._by_category: dict[Key, list[Finding]] = defaultdict(list)
        self._by_block: dict[int, list[Finding]] = defaultdict(list)
        for finding in sorted(findings, key=lambda finding: finding.start):
            self._by_category[finding.code[:3], finding.kind].append(finding)
            for block in _blocks(finding):
                self._by_block[block].append(finding)
        self._concluded = len({one.code[:3] for one in findings if one.is_final_statement and one.source.firm})
        self._categories: dict[Key, dict[str, float]] = {}

    def describe(self, own: Sequence[Finding]) -> dict[str, float]:
        """`own` are one code's standing findings."""
        best = max(own, key=lambda one: (one.doubt is None, one.stated * _weight(one)))
        return self._code(best) | _source(best) | self._mentions(own, best) | self._rivals(best) | self._category(best)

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
        length = len(self._case.document.text)
        features: dict[str, float] = {
            "mentions": len({one.spans for one in own}),
            "undoubted": sum(one.doubt is None for one in own),
            "first_at": min(one.start for one in own) / length,
            "last_at": max(one.start for one in own) / length,
            "present_sum": sum(one.stated for one in own),
            "present_least": min(one.stated for one in own),
            "stated": best.stated,
            "history": best.is_history,
            "words": len(self._case.around.inside(best.start, best.end)),
            "fragments": len(best.spans),
            "words_before": len(self._case.around.clause_before(best.start, 8)),
            "words_after": len(self._case.around.clause_after(best.end, 8)),
            "novelty": min(one.novelty for one in own),
            "sentence_words": len(self._case.sentence(best)),
            "supported": len(best.support),
        }
        features |= {f"said.{name}": value for name, value in zip(Assessment._fields, best.assessment, strict=True)}
        for one in own:
            part = f"in.{_PARTS.get(one.section, 'unknown')}"
            features[part] = max(features.get(part, 0), one.stated)
        return features | ({f"doubt.{best.doubt}": 1} if best.doubt else {})

    def _rivals(self, best: Finding) -> dict[str, float]:
        """How strongly other codes claim the same words."""
        features: dict[str, float] = {}
        for other in (other for block in _blocks(best) for other in self._by_block[block]):
            overlaps = other.start < best.end and best.start < other.end
            if overlaps and other.source.code != best.source.code and other.source.confidence is not None:
                size = (other.end - other.start) - (best.end - best.start)
                relation = "longer" if size > 0 else "shorter" if size < 0 else "same"
                kin = "other_kind" if other.kind is not best.kind else relation
                for name in (kin, *(["sibling"] if other.code[:3] == best.code[:3] else [])):
                    features[f"against.{name}"] = max(features.get(f"against.{name}", 0), other.source.confidence)
                if other.source.term_score:
                    features[f"against.term_{kin}"] = 1
        return features

    def _category(self, best: Finding) -> dict[str, float]:
        """What the report says of the whole category, in negated mentions too: its last word may overrule."""
        key = best.code[:3], best.kind
        kin = self._by_category[key]
        if key not in self._categories:
            firm = [one for one in kin if one.source.firm] or kin
            self._categories[key] = {
                "kin.weight": max(_weight(one) * one.stated for one in kin),
                "kin.mentions": len({one.spans for one in firm}),
                "kin.last_present": firm[-1].stated,
                "kin.last_absent": firm[-1].assessment.absent,
                "kin.absent": max(one.assessment.absent for one in firm),
                "kin.past": max(one.assessment.past for one in firm),
                "kin.doubtful": max(one.assessment.doubtful for one in firm),
                "kin.concluded": max((one.stated for one in firm if one.is_final_statement), default=0),
            }
        others = [one for one in kin[:40] if one.code != best.code and one.status is not Status.EXCLUDED]
        refines = self._case.siblings.is_refinement
        rivals = {one.code: _weight(one) for one in sorted(others, key=_weight) if one.is_diagnosis}
        return self._categories[key] | {
            "kin.finer": max((weight for code, weight in rivals.items() if refines(code, best.code)), default=0),
            "kin.coarser": max((weight for code, weight in rivals.items() if refines(best.code, code)), default=0),
            "kin.other": max(map(_weight, others), default=0),
            "kin.other_concluded": max((_weight(one) for one in others if one.is_final_statement), default=0),
        }


def _source(best: Finding) -> dict[str, float]:
    source = best.source
    features = {name: source.features[name] for name in (*LEXICAL, *NEURAL) if name in source.features}
    features |= {"term": source.term_score, "strength": source.strength, "recoded": best.code != source.code}
    return features if source.confidence is None else features | {"confidence": source.confidence}


def _weight(finding: Finding) -> float:
    source = finding.source
    return 1.0 if source.confidence is None else max(source.confidence * source.strength, 0.8 * source.term_score)


def _blocks(finding: Finding) -> set[int]:
    return {block for start, end in finding.spans for block in range(start // _BLOCK, end // _BLOCK + 1)}
