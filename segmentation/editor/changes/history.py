"""Saving a change, and taking it back."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from segmentation.analysis.arrangement import own_labels
from segmentation.editor.changes.steps import fix_arrangement
from segmentation.editor.workspace import ELSEWHERE, Conflict, Workspace
from segmentation.errors import ActionsegError
from segmentation.storage.out.edits import Edit, Footage, Patch, Stretch
from segmentation.storage.out.people import Names, StepNames
from segmentation.storage.out.runs import Overtaken

T = TypeVar("T")
_KEPT, _TRIES = 5000, 5


class Repainted(NamedTuple):
    footage: Footage
    before: Stretch
    after: Stretch


class Restepped(NamedTuple):
    activity: str
    before: StepNames
    after: StepNames


def _restored(now: T, before: T, after: T) -> T:
    if before == after:
        return now
    if now != after:
        raise Conflict(f"that cannot be undone: the step {ELSEWHERE}")
    return before


def _each_restored(now: Mapping[str, T], before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T]:
    values = {key: _restored(now.get(key), before.get(key), after.get(key)) for key in {**now, **before}}
    return {key: value for key, value in values.items() if value is not None}


def _restore(stored: StepNames, before: StepNames, after: StepNames) -> None:
    """Only what that change touched, so that others' changes stay."""
    stored.names = _each_restored(stored.names, before.names, after.names)
    stored.merges = _restored(stored.merges, before.merges, after.merges)
    stored.added = _restored(stored.added, before.added, after.added)
    stored.splits = _restored(stored.splits, before.splits, after.splits)
    own, earlier, later = stored.arrangement, before.arrangement, after.arrangement
    newer = [label for label in own.order if label not in later.order]
    order = _restored([label for label in own.order if label in later.order], earlier.order, later.order)
    own.order = list(dict.fromkeys(order + newer))
    own.numbers = _each_restored(own.numbers, earlier.numbers, later.numbers)
    touched = {label for label in {*before.names, *after.names} if before.names.get(label) != after.names.get(label)}
    labels = sorted({*stored.names, *touched})
    then = own_labels(labels, before.names)
    for name, together in own_labels(labels, stored.names).items():
        if touched.intersection(together) and together != then.get(name):
            raise Conflict(f"that cannot be undone: {name} is now another step's name")


class History:
    """Each change has a number, which the page keeps in order to undo it. Undoing is a change too."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._numbers = workspace, count(1)
        self._changes = LRUCache[int, tuple[list[Repainted], Restepped | None]](_KEPT)

    def begin(self) -> None:
        if self._workspace.read_only:
            raise ActionsegError(f"this result cannot be changed: {self._workspace.read_only}")
        self._workspace.out.claim()

    def note(self, repainted: list[Repainted], restepped: Restepped | None = None) -> int:
        self._changes[number := next(self._numbers)] = repainted, restepped
        return number

    def add(self, make: Callable[[], Edit]) -> None:
        """It is made again if someone else adds one first."""
        self.begin()
        workspace = self._workspace
        for _ in range(_TRIES):
            try:
                return workspace.saved(edits=workspace.journal.add(make(), to=workspace.now.edits))
            except Overtaken:
                workspace.now = replace(workspace.now, edits=workspace.journal.caught_up(workspace.now.edits))
        raise Conflict("others keep changing this result; try again")

    def _check(self, repainted: list[Repainted]) -> None:
        wholes = {whole.footage.key: whole.stretch for whole in self._workspace.now.edits.recordings}
        for footage, before, after in repainted:
            whole = wholes.get(footage.key, footage.blank)
            if not whole.under(before).says_the_same(before):
                raise Conflict(f"that part of {footage.video} {ELSEWHERE}")
            wholes[footage.key] = whole.replaced(after)

    def repaint(self, repainted: list[Repainted]) -> None:
        def make() -> Edit:
            self._check(repainted)
            return Edit(patches=[Patch(footage=footage, stretch=after) for footage, _, after in repainted])

        if repainted:
            self.add(make)

    def restep(self, activity: str, change: Callable[[StepNames], None]) -> Restepped:
        """The steps' order and numbers are fixed as they are shown, before and after."""
        self.begin()
        states: list[StepNames] = []

        def fixed(stored: StepNames) -> StepNames:
            fix_arrangement(self._workspace.now, activity, stored)
            return stored.model_copy(update={"sightings": []}).model_copy(deep=True)

        def edit(names: Names) -> None:
            stored = names.activities.setdefault(activity, StepNames())
            states.clear()
            states.append(fixed(stored))
            change(stored)
            states.append(fixed(stored))

        kept = self._workspace.kept
        try:
            kept.change(Names, edit)
        finally:
            self._workspace.saved(names=kept.read(Names))
        return Restepped(activity, *states)

    def undo(self, number: int) -> tuple[int, list[Repainted]]:
        """Gives the number that undoes this in turn, and what it did to recordings."""
        if number not in self._changes:
            raise Conflict("that change is too old to be undone")
        repainted, restepped = self._changes[number]
        repainted = [Repainted(footage, after, before) for footage, before, after in reversed(repainted)]
        self._check(repainted)
        if restepped:
            activity, before, after = restepped
            restepped = self.restep(activity, lambda stored: _restore(stored, before, after))
        self.repaint(repainted)
        return self.note(repainted, restepped), repainted
