"""What people have made of a draft's steps, by naming, merging and splitting them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segmentation.segments import BACKGROUND, UNKNOWN, Segments, step_number
from segmentation.storage.out.people import Split, StepNames
from segmentation.timeline import Timeline


def _divided(draft: Segments, split: Split) -> Segments:
    whole = draft.only(split.steps).renamed(dict.fromkeys(split.steps, split.later))
    cuts = (whole.frames[:-1] + split.share * np.diff(whole.frames)).round().astype(int)
    edges = np.union1d(whole.frames, cuts)
    labels = np.where(edges[:-1] < cuts[whole.index_at(edges[:-1])], UNKNOWN, whole.at(edges[:-1]))
    timeline = Timeline(edges, Timeline(draft.frames, draft.seconds).seconds_at(edges))
    return draft.corrected(Segments.from_rows(labels, timeline), sure=False)


class Reshaping(NamedTuple):
    """`merged` has, for each discovered step that shares its name with others, the one that stands for them all."""

    named: Collection[str] = ()
    merged: Mapping[str, str] = {}
    splits: Sequence[Split] = ()

    @classmethod
    def of(cls, stored: StepNames) -> "Reshaping":
        names, together = stored.names, defaultdict(list)
        for step in sorted({BACKGROUND, *names, *names.values()}):
            if step == BACKGROUND or step_number(step) is not None:
                together[names.get(step, step)].append(step)
        merged = {step: steps[0] for steps in together.values() if len(steps) > 1 for step in steps}
        return cls(sorted({*names, *merged, *(split.later for split in stored.splits)}), merged, stored.splits)

    @property
    def identity(self) -> list[object]:
        """Of what calls for learning again. A name alone does not."""
        return [*self.merged.items(), *(split.model_dump() for split in self.splits)]

    def divided(self, draft: Segments) -> Segments:
        """Each segment of a split step is cut where the example was, as a first guess."""
        for split in self.splits:
            draft = _divided(draft, split)
        return draft
