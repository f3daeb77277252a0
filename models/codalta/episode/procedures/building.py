"""Builds the codes that each operation may have."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from codalta.codes import Span
from codalta.episode.procedures import coronary, ventilation
from codalta.episode.procedures.axes import SITE
from codalta.episode.procedures.conversion import Conversions
from codalta.episode.procedures.endings import completions
from codalta.episode.procedures.operations import Operation, Reading
from codalta.episode.procedures.sides import Sided, Sides
from codalta.reasons import Rule

_LEAST_PRESENCE = 0.15
_LEAST_TARGET, _CLEAR_TARGET = 0.12, 0.3
# The log probability that the phrase alone must give a target.
_LEAST_BY_PHRASE = -7
_CENTRAL = {"3023": "3024", "3E03": "3E04"}


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Built:
    """A code, or the prefix that the report gives, for one operation."""

    code: str
    operation: Operation
    target: int
    # The probabilities of its target, and of the rest of it given the target.
    of_target: float
    of_ending: float
    side_distance: int
    support: tuple[Span, ...]
    rules: tuple[Rule, ...]
    # It began by endoscopy, and ended open.
    converted: bool = False

    @property
    def strength(self) -> float:
        return self.of_target * self.of_ending * self.operation.presence


def build(reading: Reading) -> dict[str, list[Built]]:
    """By code, the strongest first."""
    sides, conversions, by_code = Sides(reading), Conversions(reading), defaultdict(list)
    for operation in (one for one in reading.operations if one.presence >= _LEAST_PRESENCE):
        for built in _of_one(reading, operation, sides):
            opened = conversions.opened(operation, built.target, built.code)
            if opened and not built.code.startswith(opened):
                code = max(completions(reading, operation, opened), key=lambda ending: ending[1])[0]
                built = replace(built, code=code, rules=(*built.rules, Rule.APPROACH))
            by_code[built.code].append(replace(built, converted=True) if opened else built)
    return {code: sorted(own, key=lambda built: -built.strength) for code, own in by_code.items()}


def _of_one(reading: Reading, operation: Operation, sides: Sides) -> Iterator[Built]:
    """The codes of its likely targets. Where none is clear, a term gives at least its table."""
    likely: dict[int, float] = defaultdict(float)
    for target, probability in reading.likely_targets(operation):
        likely[_by_route(reading, operation, target)] += probability
    tables = {hint.code[:3] for hint in operation.terms}
    in_table = {
        target: likely[target] for table in tables for target in reading.weights.targets_of(table) if target in likely
    }
    if len(tables) == 1 and in_table and max(likely.values()) < _CLEAR_TARGET:
        yield from _completed(
            reading, operation, max(in_table, key=likely.__getitem__), sum(in_table.values()), Sided(())
        )
        return
    for target, probability in likely.items():
        if probability >= _LEAST_TARGET and (target in in_table or operation.targets[target] >= _LEAST_BY_PHRASE):
            yield from _completed(reading, operation, target, probability, sides.of(operation, target))


def _by_route(reading: Reading, operation: Operation, target: int) -> int:
    """What is given by vein is coded to a central one if its phrase names a central line."""
    weights = reading.weights
    if (central := weights.target_of.get(_CENTRAL.get(weights.targets[target], ""))) is None:
        return target
    return central if reading.around(operation)[0, 1, weights.target_parts[central, SITE]] > 0.9 else target


def _completed(reading: Reading, operation: Operation, target: int, of_target: float, sided: Sided) -> Iterator[Built]:
    prefixes, support, rules = sided.prefixes, tuple(sided.support), (Rule.LATERALITY,) * bool(sided.distance)
    endings = [] if prefixes else [(reading.weights.targets[target][:3], 1.0)]
    for prefix in prefixes:
        if counted := coronary.counted(reading, operation, prefix):
            endings += [(counted.applied(code), one) for code, one in completions(reading, operation, prefix)]
            support, rules = counted.arteries, (Rule.CORONARY_ARTERIES,)
        elif prefix not in (ventilation.INVASIVE, ventilation.NON_INVASIVE):
            endings += completions(reading, operation, prefix)
        elif lasted := ventilation.duration(reading, operation, target):
            endings += completions(reading, operation, prefix + lasted.value)
            support, rules = lasted.support, (Rule.DURATION,)
        else:
            endings.append((prefix, 1.0))
    for code, of_ending in endings:
        yield Built(
            code=code,
            operation=operation,
            target=target,
            of_target=of_target,
            of_ending=of_ending,
            side_distance=sided.distance,
            support=support,
            rules=rules,
        )
