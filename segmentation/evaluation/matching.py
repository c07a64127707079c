"""Pairing one labelling's names with another's."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from segmentation.segments import Segments, overlay

Pair = tuple[Segments, Segments]
Matching = Literal["activity", "video", "none"]


def shared_frames(pairs: Iterable[Pair], *, ignore: Collection[str] = ()) -> Counter[tuple[str, str]]:
    """Frames by (reference label, other label), less those whose reference label is ignored."""
    counts: Counter[tuple[str, str]] = Counter()
    for reference, other in pairs:
        (first, a), (second, b) = (np.unique(segments.labels, return_inverse=True) for segments in (reference, other))
        i, j, frames = overlay(reference, other)
        table = np.bincount(a[i] * len(second) + b[j], frames)
        for cell in np.flatnonzero(table).tolist():
            if (label := str(first[cell // len(second)])) not in ignore:
                counts[label, str(second[cell % len(second)])] += int(table[cell])
    return counts


def hungarian(counts: Mapping[tuple[str, str], float]) -> dict[str, str]:
    """The one-to-one map from other labels to reference labels under which most frames agree."""
    from scipy.optimize import linear_sum_assignment  # a quarter of a second, which an unchanged night is spared

    references, others = sorted({a for a, _ in counts}), sorted({b for _, b in counts})
    cells = [counts.get((a, b), 0) for a in references for b in others]
    table = np.reshape(cells, (len(references), len(others)))
    rows, columns = linear_sum_assignment(table, maximize=True)
    return {others[j]: references[i] for i, j in zip(rows, columns, strict=True) if table[i, j]}


def matched(
    activities: Sequence[Sequence[Pair]], matching: Matching, ignore: Collection[str] = ()
) -> Iterator[tuple[Sequence[Pair], dict[str, str] | None]]:
    """Each group of pairs that shares a matching, and what that calls every predicted label. None leaves them be."""
    groups = [[pair] for pairs in activities for pair in pairs] if matching == "video" else activities
    for pairs in groups:
        if matching == "none":
            yield pairs, None
        else:  # an unmatched label gets a name that no true label has
            unmatched = {label: f"\0{label}" for _, found in pairs for label in set(found.labels.tolist())}
            yield pairs, unmatched | hungarian(shared_frames(pairs, ignore=ignore))
