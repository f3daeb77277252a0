"""The decide step: from findings, one for each place in the text, to one status for each code."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from codalta.codes import Code, Evidence, Kind, Status
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, Features
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.present_on_admission import arose_chances, present_on_admission
from codalta.episode.principal import Diagnoses, by_treatment, choose_principal, principal_chances
from codalta.episode.roles import Roles
from codalta.episode.signing import Signer, may_be_overruled, worth_showing
from codalta.mentions.mention import RankedCode
from codalta.reasons import Cause, Reason, Rule

_MAX_EVIDENCE = 8
_LIKELY = 0.5
# A diagnosis that is less likely to be signed has no part in the stay.
_CANDIDATE_FROM = 0.05
_RANKS = {status: rank for rank, status in enumerate(Status)}


class Weighed(NamedTuple):
    findings: Sequence[Finding]
    # By diagnosis, the probabilities that it is the principal one, and that it arose during the stay.
    principal: dict[str, float]
    arose: dict[str, float]


def weigh(findings: Sequence[Finding], case: Case, model: DecisionModel, *, with_network: bool) -> Weighed:
    """What is likelier than not the principal diagnosis is likelier than not signed. If its score held it, the codes
    are judged again, so that it meets the same rules and edits as any other."""
    signer = Signer(case, model, with_network=with_network)
    weighed = _with_roles(signer.sign(findings), case, model)
    proposed = {finding.code for finding in weighed.findings if finding.is_proposed}
    for code, chance in weighed.principal.items():
        if chance > _LIKELY and code not in proposed and not _is_vetoed(code, weighed.findings):
            signer.expect((code, Kind.DIAGNOSIS), chance)
            return _with_roles(signer.sign(findings), case, model)
    return weighed


def decide(weighed: Weighed, ranked: Sequence[RankedCode], case: Case) -> tuple[Code, ...]:
    """The principal diagnosis comes first, then what is proposed, to review and excluded."""
    findings, principal = weighed.findings, choose_principal(weighed.principal, weighed.findings)
    by_code = defaultdict(list)
    for finding in sorted(worth_showing(findings), key=lambda finding: (not finding.is_final_statement, finding.start)):
        by_code[finding.code, finding.kind].append(finding)
    codes = [_decided(own, case, principal, weighed.arose) for own in by_code.values()]
    codes.sort(key=lambda code: _importance(code, by_code[code.code, code.kind], case))
    suggested = {(code.code, code.kind): code for code in _suggestions(ranked, case)}
    codes += [code for key, code in suggested.items() if key not in by_code]
    return tuple(sorted(codes, key=lambda code: (not code.principal, _RANKS[code.status], code.kind)))


def describe_roles(findings: Sequence[Finding], case: Case) -> tuple[Diagnoses, dict[str, Features]]:
    """Of the proposed diagnoses, and of the likeliest code of each condition that is held."""
    in_order = sorted(
        (one for one in findings if one.is_diagnosis and one.status is not Status.EXCLUDED), key=lambda one: one.start
    )
    by_code = defaultdict(list)
    for finding in in_order:
        by_code[finding.code].append(finding)
    diagnoses = {code: own for code, own in by_code.items() if any(one.is_proposed for one in own)}
    categories = {code[:3] for code in diagnoses}
    for likeliest in sorted(in_order, key=lambda finding: -finding.estimate.code):
        if likeliest.estimate.code >= _CANDIDATE_FROM and likeliest.code[:3] not in categories:
            categories.add(likeliest.code[:3])
            diagnoses[likeliest.code] = by_code[likeliest.code]
    roles = Roles(findings, case)
    return diagnoses, {code: roles.describe(own) for code, own in diagnoses.items()}


def _with_roles(findings: Sequence[Finding], case: Case, model: DecisionModel) -> Weighed:
    diagnoses, described = describe_roles(findings, case)
    principal = by_treatment(principal_chances(diagnoses, described, case, model), findings, case)
    return Weighed(findings, principal, arose_chances(described, model))


def _is_vetoed(code: str, findings: Sequence[Finding]) -> bool:
    return not any(may_be_overruled(one) for one in findings if one.code == code and one.status is Status.REVIEW)


def _decided(findings: Sequence[Finding], case: Case, principal: str | None, late: Mapping[str, float]) -> Code:
    """One mention that stands is enough. Only the mentions that share its status are its evidence."""
    first = min(findings, key=lambda finding: _RANKS[finding.status])
    deciding = [finding for finding in findings if finding.status is first.status]
    is_principal = first.code == principal and first.is_diagnosis and first.is_proposed
    places = {spans: None for finding in deciding for spans in (finding.spans, *finding.support)}
    rules = [rule for finding in deciding for rule in finding.rules] + [Rule.PRINCIPAL_DIAGNOSIS] * is_principal
    arose = late.get(first.code, 0)
    return Code(
        code=first.code,
        kind=first.kind,
        status=first.status,
        confidence=max([finding.estimate.code for finding in deciding]),
        title=case.catalogue.spanish_title(first.code, first.kind),
        complete=case.catalogue.is_final(first.code, first.kind),
        principal=is_principal,
        poa=present_on_admission(deciding, case, arose=arose, is_principal=is_principal) if first.is_proposed else None,
        why=first.why,
        evidence=tuple([Evidence.quote(case.document.text, spans) for spans in list(places)[:_MAX_EVIDENCE]]),
        stages=tuple({stage: None for finding in deciding for stage in finding.source.stages}),
        rules=tuple(dict.fromkeys(map(str, rules))),
    )


def _importance(code: Code, findings: Sequence[Finding], case: Case) -> int:
    """The CMBD holds 20 diagnoses, so those that say most of the stay come first. Equals keep the report's order."""
    first = findings[0]
    if code.status is not Status.PROPOSED or not first.is_diagnosis:
        return 0
    if code.poa == "N":
        return 1
    if code.code[0] in "VWXY" or case.is_in(first, Group.MINOR):
        return 4
    if code.code[0] == "Z":
        return 5 if code.code.startswith(("Z8", "Z9")) and code.code[:3] not in ("Z93", "Z94", "Z99") else 4
    return 3 if case.is_in(first, Group.BACKGROUND) or (first.context.past and not first.is_final_statement) else 2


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
