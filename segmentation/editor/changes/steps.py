"""Changes to an activity's steps: naming, merging, separating, adding, removing and ordering them."""

from itertools import count
from typing import Literal

from pydantic import BaseModel

from segmentation.archive.steps.names import checked_name, note_where, rename
from segmentation.editor.workspace import ELSEWHERE, Conflict, Snapshot, Step
from segmentation.errors import UsageError
from segmentation.limits import MAX_STEPS
from segmentation.segments import BACKGROUND, label_key, step_number
from segmentation.storage.out.people import StepNames
from segmentation.storage.out.records import Arrangement


class Seen(BaseModel):
    """A step as the page knew it."""

    name: str
    labels: list[str]


class StepChange(BaseModel):
    """`other` is the step to merge with, or the one that it is to follow. With none, it comes first or last."""

    activity: str
    action: Literal["rename", "merge", "separate", "add", "remove", "move", "renumber"]
    step: Seen | None = None
    other: Seen | None = None
    name: str = ""


def _arrangement(steps: list[Step]) -> Arrangement:
    numbers = {label: step.number for step in steps for label in step.labels if label != BACKGROUND}
    return Arrangement(order=list(numbers), numbers=numbers)


def fix_arrangement(now: Snapshot, activity: str, stored: StepNames) -> None:
    """As it is shown, so that a change to one step moves and recolours no other. Steps that are away keep theirs."""
    shown, earlier = _arrangement(now.steps(activity, stored)), stored.arrangement
    order = shown.order + [label for label in earlier.order if label not in shown.numbers]
    stored.arrangement = Arrangement(order=order, numbers=earlier.numbers | shown.numbers)


class Changer:
    """Makes one change to the latest names."""

    def __init__(self, now: Snapshot, asked: StepChange) -> None:
        self._now, self._asked = now, asked

    def __call__(self, stored: StepNames) -> None:
        self._stored, self._steps = stored, self._now.steps(self._asked.activity, stored)
        had = set(stored.names)
        getattr(self, f"_{self._asked.action}")()
        if newly_named := stored.names.keys() - had:
            note_where(stored, newly_named, self._now.run.result, self._asked.activity)

    def _found(self, seen: Seen | None) -> Step:
        for step in self._steps:
            if seen and (step.name, set(step.labels)) == (seen.name, set(seen.labels)):
                return step
        raise Conflict(f"that step {ELSEWHERE}")

    def _own(self) -> Step:
        if (step := self._found(self._asked.step)).name == BACKGROUND:
            raise UsageError("background is no step, and stays as it is")
        return step

    def _new_name(self, but: Step | None = None) -> str:
        name = checked_name(self._asked.name)
        if not name:
            raise UsageError("a step needs a name")
        if step_number(name) is not None and name not in (but.labels if but else ()):
            raise UsageError(f"{name} is the kind of label that discovery gives; choose another name")
        if any(label_key(step.name) == label_key(name) for step in self._steps if step != but):
            raise Conflict(f"there is a step called {name} already")
        return name

    def _call(self, step: Step, name: str) -> None:
        rename(self._stored, [label for one in self._steps for label in one.labels], {step.name: name})

    def _place(self, step: Step, after: Step | None) -> None:
        order = [label for label in self._stored.arrangement.order if label not in step.labels]
        place = max((order.index(label) + 1 for label in (after.labels if after else ()) if label in order), default=0)
        self._stored.arrangement.order = order[:place] + step.labels + order[place:]

    def _rename(self) -> None:
        step = self._own()
        self._call(step, self._new_name(step))

    def _merge(self) -> None:
        step, other = self._own(), self._found(self._asked.other)
        if step == other:
            raise UsageError("a step cannot be merged with itself")
        self._call(step, other.name)
        if other.name != BACKGROUND:
            self._place(step, other)
            self._stored.arrangement.numbers |= dict.fromkeys(step.labels, other.number)

    def _separate(self) -> None:
        """Takes back its latest merge."""
        step = self._found(self._asked.step)
        if len(step.labels) < 2:
            raise UsageError(f"nothing is merged with {step.name}")
        self._call(step, "")
        for label in step.labels:
            if self._stored.names.get(label, label) != step.name:
                self._stored.arrangement.numbers.pop(label, None)

    def _add(self) -> None:
        if len(self._steps) >= MAX_STEPS:
            raise UsageError(f"an activity has at most {MAX_STEPS} steps")
        name, stored = self._new_name(), self._stored
        taken = {*stored.names, *(label for step in self._steps for label in step.labels)}
        candidates = (name if number == 1 else f"{name} ({number})" for number in count(1))
        label = next(label for label in candidates if label not in taken)
        stored.added.append(label)
        if label != name:
            stored.names[label] = name
        number = next(number for number in count(1) if all(step.number != number for step in self._steps))
        last = self._steps[-2] if len(self._steps) > 1 else None
        self._place(Step(name, number, [label]), self._found(self._asked.other) if self._asked.other else last)
        stored.arrangement.numbers[label] = number

    def _remove(self) -> None:
        step = self._own()
        self._stored.added = [label for label in self._stored.added if label not in step.labels]
        if any(other.name == step.name for other in self._now.steps(self._asked.activity, self._stored)):
            raise UsageError(f"{step.name} is in use; merge it with another step, or with background")
        self._stored.splits = [split for split in self._stored.splits if split.later not in step.labels]
        self._stored.names = {label: name for label, name in self._stored.names.items() if label not in step.labels}

    def _move(self) -> None:
        self._place(self._own(), self._found(self._asked.other) if self._asked.other else None)

    def _renumber(self) -> None:
        numbered = [step._replace(number=number) for number, step in enumerate(self._steps[:-1], 1)]
        self._stored.arrangement.numbers = _arrangement(numbered).numbers
