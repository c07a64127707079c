"""Fewer or more steps, from the nested answers of a run's fit. No recording is read again."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from segmentation.archive.steps.stable_labels import label_changes, name_steps
from segmentation.methods.nesting import grouped, groups_after
from segmentation.segments import BACKGROUND, step_label
from segmentation.storage.out.people import StepNames
from segmentation.storage.out.results import Result


class Nested:
    """One activity's nested answers. There are none if it was taught, frozen, or found by another method."""

    def __init__(self, result: Result, activity: str) -> None:
        self._result, self._activity, self._videos = result, activity, result.videos()[activity]
        self._model, self._notes = result.models.get(activity, {}), result.record.activities[activity]
        self._shown: list[int] = []
        if "joins" in self._model and all(video in result.states for video in self._videos):
            labels = set().union(*(result.states[video].labels.tolist() for video in self._videos))
            self._shown = [int(label) for label in labels - {BACKGROUND}]

    def _levels(self, *, more: bool) -> Iterator[np.ndarray]:
        """The groups of each finer or coarser answer that differs in some frame, the nearest first."""
        if not self._shown:
            return
        joins, groups = self._model["joins"], self._model["groups"]
        applied, count = len(groups) - len(set(groups)), len(set(groups[self._shown]))
        for level in range(applied - 1, -1, -1) if more else range(applied + 1, len(joins) + 1):
            own = groups_after(joins[:level], len(groups))
            if len(set(own[self._shown])) != count:
                yield own

    def offers(self, *, more: bool) -> bool:
        return next(self._levels(more=more), None) is not None

    def _under_names(self, groups: np.ndarray, named: Collection[str]) -> np.ndarray:
        """A step with no name goes by that of a part, if one has any."""
        parts = [int(state) for state, label in self._notes.labels.items() if label in named]
        for part in parts:
            if groups[part] not in parts:
                groups[groups == groups[part]] = part
        return groups

    def regrouped(self, names: StepNames, *, more: bool) -> Result:
        """A state keeps its label for good, so names come back with their steps. The record is a copy."""
        old, activity, labels = self._result, self._activity, dict(self._notes.labels)
        groups = self._under_names(next(self._levels(more=more)), names.names)
        found = grouped({video: old.states[video] for video in self._videos}, groups)
        record = old.record.model_copy(deep=True)
        contents = {item.video: item.content for item in old.items if item.video in found}
        for step, label in name_steps(found, {}, names, contents, record.next_numbers[activity]).items():
            if step == BACKGROUND or labels.get(step, BACKGROUND) != BACKGROUND:
                continue
            if label not in names.names or label in labels.values():
                label = step_label(record.next_numbers[activity])
                record.next_numbers[activity] += 1
            labels[step] = label
        labels = dict.fromkeys(map(str, groups.tolist()), BACKGROUND) | labels
        segments = {video: steps.renamed(labels) for video, steps in found.items()}
        changes = label_changes(self._notes.used, old.segments, segments)
        chosen = {"labels": labels, "chosen": len(changes.used)}
        record.activities[activity] = self._notes.model_copy(update=dict(changes) | chosen)
        models = old.models | {activity: self._model | {"groups": groups}}
        return replace(old, record=record, segments=old.segments | segments, models=models)
