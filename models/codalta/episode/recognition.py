"""A term is proposed only where its wording is recognised as an assertion.

No list of forbidding cues is ever complete, so here an unknown word counts against the term.
"""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.surroundings import offsets_in
from codalta.episode.wording import is_verdict, unknown_word
from codalta.terminology.notation import CodeSet

# Drugs, organisms and family history have rules of their own.
_EXEMPT = CodeSet.parse("B95-B97 Z16 Z79 Z80-Z84")


def require_known_wording(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The final diagnoses are read first: they vouch for a condition's other mentions, or speak against them."""
    terms = offsets_in(span for one in findings for spans in (one.spans, *one.support) for span in spans)
    final = {one: unknown_word(one, case, terms) for one in findings if one.is_final_statement and _is_open(one)}
    vouched = {finding.code[:3] for finding, word in final.items() if word is None}
    after = ((finding, word) for finding, word in final.items() if word and word.start >= finding.end)
    against = {finding.code[:3]: word for finding, word in after if is_verdict(word, case)}
    for finding in findings:
        category = finding.code[:3]
        if not _is_open(finding):
            word = None
        elif finding.is_final_statement:
            word = final[finding]
        else:
            word = None if category in vouched else against.get(category) or unknown_word(finding, case, terms)
        if word:
            yield finding.for_review("unknown-wording", f'not plainly said of the patient: "{case.quote(word.span)}"')
        else:
            yield finding


def _is_open(finding: Finding) -> bool:
    return finding.is_proposed and finding.is_diagnosis and finding.code not in _EXEMPT
