"""What a review keeps beside its decisions: the order of its codes, and the way back from each change."""

from dataclasses import dataclass, replace
from datetime import datetime

from codalta_worker.domain.decisions import CodeKey, Decisions, ReviewDecision, key_of

MOST_STEPS = 200


@dataclass(frozen=True, kw_only=True, slots=True)
class Step:
    """What one change overwrote."""

    # The line that it was made on. None for a signature.
    line: CodeKey | None
    # Each code that it touched, with its earlier decision if it had one.
    decisions: tuple[tuple[CodeKey, ReviewDecision | None], ...]
    # None if it left the order alone.
    order: tuple[CodeKey, ...] | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Workings:
    # As a coder set or signed it. The codes that it lacks come after, in the model's order.
    order: tuple[CodeKey, ...] = ()
    # The latest last.
    steps: tuple[Step, ...] = ()
    # Decisions that were undone, with who undid them and when. The record has them, so it must be told.
    undone: Decisions = ()

    @property
    def ends_in_signature(self) -> bool:
        return bool(self.steps) and self.steps[-1].line is None

    def after_change(
        self, line: CodeKey | None, before: Decisions, after: Decisions, order: tuple[CodeKey, ...]
    ) -> "Workings":
        """A change that only says the same again leaves no step."""
        earlier = {key_of(each): each for each in before}
        pairs = ((earlier.get(key_of(each)), each) for each in after)
        touched = {
            key_of(new): old for old, new in pairs if not old or replace(old, person=new.person, at=new.at) != new
        }
        if not touched and order == self.order and (line or self.ends_in_signature):
            return self
        step = Step(line=line, decisions=tuple(touched.items()), order=None if order == self.order else self.order)
        undone = tuple(each for each in self.undone if key_of(each) not in touched)
        return Workings(order=order, steps=(*self.steps, step)[-MOST_STEPS:], undone=undone)

    def undo(self, decisions: Decisions, person: str, at: datetime) -> tuple[Decisions, "Workings"]:
        """Take back the last step. What it restores is dated now, since the FHIR server keeps the later decision."""
        step, standing, undone = self.steps[-1], {key_of(each): each for each in decisions}, list(self.undone)
        for key, earlier in step.decisions:
            if earlier:
                standing[key] = replace(earlier, person=person, at=at)
            else:
                undone.append(replace(standing.pop(key), accepted=False, principal=False, person=person, at=at))
        order = self.order if step.order is None else step.order
        return tuple(standing.values()), Workings(order=order, steps=self.steps[:-1], undone=tuple(undone))

    def on_new_notes(self, other: "Workings | None" = None) -> "Workings":
        """The steps go, since they point into the earlier texts. `other` is of a review that is pooled with this."""
        other = other or Workings()
        return Workings(order=tuple(dict.fromkeys(self.order + other.order)), undone=self.undone + other.undone)
