"""Nested answers: the joins that turn a model's finest states, one pair at a time, into ever fewer steps."""

from collections.abc import Mapping, Sequence

import numpy as np

from segmentation.segments import Segments


def groups_after(pairs: Sequence[Sequence[int]] | np.ndarray, states: int) -> np.ndarray:
    """For each state, the one that it is part of once each (kept, gone) pair is joined."""
    groups = np.arange(states)
    for kept, gone in pairs:
        groups[groups == gone] = kept
    return groups


def grouped(states: Mapping[str, Segments], groups: np.ndarray) -> dict[str, Segments]:
    """From segments that are labelled with states, those of their steps."""
    steps = {str(state): str(step) for state, step in enumerate(groups.tolist())}
    return {video: own.renamed(steps) for video, own in states.items()}
