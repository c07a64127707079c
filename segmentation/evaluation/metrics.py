"""The field's metrics, computed on segments. docs/results.md defines each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from segmentation.evaluation.matching import Matching, Pair, matched
from segmentation.segments import Segments, overlay

OVERLAPS = (10, 25, 50)
_SAMPLED_FRAMES = 15


class _Compared(NamedTuple):
    """One video: the classes of its true and predicted segments, and the pieces in which they meet."""

    true: np.ndarray
    predicted: np.ndarray
    piece_true: np.ndarray
    piece_predicted: np.ndarray
    piece_frames: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.true[self.piece_true] == self.predicted[self.piece_predicted]

    @property
    def true_frames(self) -> np.ndarray:
        return np.bincount(self.piece_true, self.piece_frames)


def _numbered(labels: np.ndarray, number: Callable[[str], int]) -> np.ndarray:
    distinct, which = np.unique(labels, return_inverse=True)
    return np.array([number(label) for label in distinct.tolist()], int)[which]


def _compare(
    pair: Pair, names: Mapping[str, str] | None, ignore: Collection[str], classes: dict[str, int]
) -> _Compared:
    """`classes` numbers the labels, and grows as they come."""

    def number(label: str) -> int:
        return classes.setdefault(label, len(classes))

    truth, prediction = pair
    true = _numbered(truth.labels, number)
    predicted = _numbered(prediction.labels, lambda label: number(names[label] if names else label))
    i, j, frames = overlay(truth, prediction)
    kept = ~np.isin(true[i], [number(label) for label in ignore])
    true_ids, i = np.unique(i[kept], return_inverse=True)
    predicted_ids, j = np.unique(j[kept], return_inverse=True)
    return _Compared(true[true_ids], predicted[predicted_ids], i, j, frames[kept])


def _mean_iou(videos: Sequence[_Compared]) -> float:
    pieces = ((one.true[one.piece_true], one.predicted[one.piece_predicted], one.piece_frames) for one in videos)
    a, b, frames = map(np.concatenate, zip(*pieces, strict=True))
    count = max(a.max(), b.max()) + 1
    true, predicted = np.bincount(a, frames, count), np.bincount(b, frames, count)
    both = np.bincount(a[a == b], frames[a == b], count)
    return float(np.mean(both[true > 0] / (true + predicted - both)[true > 0]))


def _hits(video: _Compared) -> np.ndarray:
    """For each overlap, how many true segments are the best match of a predicted one that reaches it."""
    i, j, shared = (column[video.right] for column in video[2:])
    iou = shared / (video.true_frames[i] + np.bincount(video.piece_predicted, video.piece_frames)[j] - shared)
    order = np.argsort(-iou, kind="stable")
    best = order[np.unique(j[order], return_index=True)[1]]
    return np.array([len(set(i[best][iou[best] >= overlap / 100])) for overlap in OVERLAPS])


def edit_distance(first: np.ndarray, second: np.ndarray) -> int:
    """Levenshtein distance, a row at a time along the shorter."""
    first, second = sorted((first, second), key=len)
    steps = row = np.arange(len(second) + 1)
    for count, label in enumerate(first, 1):
        row = np.concatenate([[count], np.minimum(row[1:] + 1, row[:-1] + (second != label))])
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def _sampled_f1(videos: Sequence[_Compared]) -> tuple[float, float]:
    """The expected values of CTE's and ASOT's F1, which sample frames from each true segment."""
    shares = np.concatenate([np.bincount(v.piece_true, v.piece_frames * v.right) / v.true_frames for v in videos])
    classes = len(np.unique(np.concatenate([video.true for video in videos])))

    def f1(hits: float) -> float:
        # The papers take each class to be predicted once in each video. Where steps repeat, there can be more hits.
        predicted = max(len(videos) * classes, hits)
        return 2 * hits / (predicted + len(shares))

    return f1(shares.sum()), f1(bdtrc(_SAMPLED_FRAMES // 2, _SAMPLED_FRAMES, shares).sum())


def score(
    activities: Sequence[Sequence[Pair]], *, matching: Matching = "activity", ignore: Collection[str] = ()
) -> dict[str, float]:
    """Percentages for (truth, prediction) pairs, grouped by activity.

    Frames whose true label is in `ignore` are left out of the matching and of every metric.
    """
    compared = []
    for pairs, names in matched(activities, matching, ignore):
        classes: dict[str, int] = {}
        compared.append([v for pair in pairs if len((v := _compare(pair, names, ignore, classes)).true)])
    compared = [group for group in compared if group]
    videos = [video for group in compared for video in group]
    if not videos:
        return {}
    segments = sum(len(v.true) + len(v.predicted) for v in videos)
    hits = np.sum([_hits(video) for video in videos], axis=0)
    cte, asot = np.mean([_sampled_f1(group) for group in compared], axis=0)
    edits = [1 - edit_distance(v.true, v.predicted) / max(len(v.true), len(v.predicted)) for v in videos]
    shares = {
        "mof": sum(v.piece_frames[v.right].sum() for v in videos) / sum(v.piece_frames.sum() for v in videos),
        "miou": np.mean([_mean_iou(group) for group in compared]),
        **{f"f1@{overlap}": 2 * n / segments for overlap, n in zip(OVERLAPS, hits, strict=True)},
        "edit": np.mean(edits),
        "f1_sampled_cte": cte,
        "f1_sampled_asot": asot,
    }
    return {name: 100 * float(share) for name, share in shares.items()}


def equal_slices(truths: Sequence[Segments]) -> list[Pair]:
    """The baseline that reads no features: every video cut into as many equal parts as there are classes."""
    classes = len(set().union(*(truth.labels.tolist() for truth in truths)))
    pairs = []
    for truth in truths:
        edges, first = np.unique(-(-np.arange(classes + 1) * truth.frames[-1] // classes), return_index=True)
        pairs.append((truth, Segments((first[1:] - 1).astype(str), edges)))
    return pairs
