"""Fits the trees that choose the principal diagnosis, and those that say what arose during the stay."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codalta.corpus import CodedStay
from codalta.episode.decision import describe_roles
from codalta.episode.decision_model import DecisionModel, Features, Trees
from codalta.episode.groups import Group
from codalta.episode.principal import sequenced
from codalta.episode.roles import place_in_list
from codalta.episode.signing import Signer
from codalta.training.decision.assertion import Asserted
from codalta.training.decision.fitting import Table

_ROUNDS = 200
# So few of the stays are also shown in another form.
_ONE_IN = 4
_PRINCIPAL = {
    **dict.fromkeys(("signed.condition", "signed.code", "principal_share", "leads", "leads_sum", "own.leads"), 1),
    **dict.fromkeys(("mentions", "in.reason", "in.principal_diagnosis", "motivates", "after.admitted-for"), 1),
    **dict.fromkeys(("arose", "arose_first", "arose_told"), -1),
}
_AROSE = {
    **dict.fromkeys(("arose", "arose_mean", "arose_first", "arose_told", "own.arose", "own.arose_least"), 1),
    **dict.fromkeys(("mates.arose", "mates.arose_least"), 1),
    **dict.fromkeys(("in.history", "in.reason", "in.present_illness", "in.examination"), -1),
}

_Choice = list[tuple[Features, bool]]


class RoleSamples(NamedTuple):
    """A stay's diagnoses with whether each leads to the principal one; and the marked ones, with whether it is N."""

    leading: _Choice
    late: list[tuple[Features, bool]]


def fit_roles(model: DecisionModel, taught: Sequence[RoleSamples]) -> DecisionModel:
    choices = [one.leading for one in taught if one.leading]
    choices += [
        *filter(None, map(_background_first, choices[::_ONE_IN])),
        *filter(None, map(_unfound, choices[:: _ONE_IN**2])),
    ]
    marked = [code for one in taught for code in one.late]
    if not (choices and marked):
        return model
    principal = Table([features for own in choices for features, _ in own], _PRINCIPAL)
    arose = Table([features for features, _ in marked], _AROSE)
    return replace(
        model,
        principal=Trees((principal.choose([[leads for _, leads in own] for own in choices], _ROUNDS),)),
        arose=Trees((arose.classify(np.array([late for _, late in marked]), _ROUNDS),)),
    )


def _background_first(choice: _Choice) -> _Choice:
    """The same stay if its list had opened with "HTA. Dislipemia.", as many do and the corpus's never do."""
    listed = [(features, leads) for features, leads in choice if features.get("list.is_final")]
    places = {features["list.item"] for features, _ in listed}
    background = {features["list.item"] for features, _ in listed if f"group.{Group.BACKGROUND}" in features}
    background -= {features["list.item"] for features, leads in listed if leads}
    if not background or any("in.principal_diagnosis" in features for features, _ in choice):
        return []
    order = sorted(places, key=lambda place: (place not in background, -place))

    def moved(features: Features) -> Features:
        item = order.index(features["list.item"])
        return {**features, **place_in_list(item, 0, is_final=True, opens_item=bool(features["list.opens_item"]))}

    return [(moved(features) if features.get("list.is_final") else features, leads) for features, leads in choice]


def _unfound(choice: _Choice) -> _Choice:
    """The same stay if its principal diagnosis had not been understood. The next best is then no answer."""
    return [(features, leads) for features, leads in choice if not leads]


def role_samples(one: Asserted, stay: CodedStay, model: DecisionModel) -> RoleSamples:
    """Where the very code was not found, a sibling stands for it."""
    case = one.read.case
    signer = Signer(case, model, with_network=one.with_network)
    diagnoses, described = describe_roles(signer.sign(one.findings), case)
    firsts = {code: sequenced(code, diagnoses, case) or "" for code in described}
    wanted = stay.principal if stay.principal in firsts.values() else stay.principal[:3]
    markers = {code[:3]: marker for code, marker in stay.diagnoses.items()} | dict(stay.diagnoses)
    marked = [(features, markers.get(code) or markers.get(code[:3])) for code, features in described.items()]
    return RoleSamples(
        [(features, firsts[code].startswith(wanted)) for code, features in described.items()],
        [(features, marker == "N") for features, marker in marked if marker in ("S", "N") and features["proposed"]],
    )
