"""The decide step: from findings, one for each place in the text, to one status for each code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from codalta.codes import Code, Evidence, Kind, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.present_on_admission import present_on_admission
from codalta.episode.principal import choose_principal
from codalta.mentions.mention import RankedCode
from codalta.reasons import Cause, Reason, Rule

_MAX_EVIDENCE = 8
_LIKELY = 0.5
_RANKS = {status: rank for rank, status in enumerate(Status)}


def decide(findings: Sequence[Finding], ranked: Sequence[RankedCode], case: Case) -> tuple[Code, ...]:
    """The principal diagnosis comes first, then what is proposed, to review and excluded, each in text order."""
    by_code = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: (not finding.is_final_statement, finding.start)):
        by_code[finding.code, finding.kind].append(finding)
    principal = choose_principal(findings, case)
    leading = [finding for finding in by_code.get((principal or "", Kind.DIAGNOSIS), ()) if finding.is_proposed]
    principal_statements = {case.around.statement(one.start) for one in leading if one.is_final_statement}
    codes = [_decided(own, case, principal, principal_statements) for own in by_code.values()]
    suggested = {(code.code, code.kind): code for code in _suggestions(ranked, case)}
    codes += [code for key, code in suggested.items() if key not in by_code]
    return tuple(sorted(codes, key=lambda code: (not code.principal, _RANKS[code.status], code.kind)))


def _decided(findings: Sequence[Finding], case: Case, principal: str | None, principal_statements: set[int]) -> Code:
    """One mention that stands is enough. Only the mentions that share its status are its evidence."""
    first = min(findings, key=lambda finding: _RANKS[finding.status])
    deciding = [finding for finding in findings if finding.status is first.status]
    is_principal = first.code == principal and first.is_diagnosis
    places = {spans: None for finding in deciding for spans in (finding.spans, *finding.support)}
    rules = [rule for finding in deciding for rule in finding.rules] + [Rule.PRINCIPAL_DIAGNOSIS] * is_principal
    return Code(
        code=first.code,
        kind=first.kind,
        status=first.status,
        confidence=max([finding.confidence for finding in deciding]),
        title=case.catalogue.spanish_title(first.code, first.kind),
        complete=case.catalogue.is_final(first.code, first.kind),
        principal=is_principal,
        poa=present_on_admission(deciding, case, principal, principal_statements) if first.is_proposed else None,
        why=first.why,
        evidence=tuple([Evidence.quote(case.document.text, spans) for spans in list(places)[:_MAX_EVIDENCE]]),
        stages=tuple({stage: None for finding in deciding for stage in finding.stages}),
        rules=tuple(dict.fromkeys(map(str, rules))),
    )


def _suggestions(ranked: Sequence[RankedCode], case: Case) -> Iterator[Code]:
    """Likely codes that no words of the report support. They are never proposed."""
    for found in ranked:
        if (found.accepted or found.confidence >= _LIKELY) and not any(mention.spans for mention in found.mentions):
            code = case.catalogue.carry_forward(found.code, found.kind) or found.code
            yield Code(
                code=code,
                kind=found.kind,
                status=Status.REVIEW,
                confidence=found.confidence,
                title=case.catalogue.spanish_title(code, found.kind),
                complete=case.catalogue.is_final(code, found.kind),
                why=Reason(Cause.NO_EVIDENCE),
                stages=found.stages,
                rules=(Rule.NO_EVIDENCE.value,),
            )
