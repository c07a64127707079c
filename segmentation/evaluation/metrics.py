"""The field's metrics, computed on segments. docs/results.md defines each."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc

from segmentation.evaluation.matching import Pair, hungarian, shared_frames
from segmentation.segments import Segments, overlay

Matching = Literal["activity", "video", "none"]
OVERLAPS = (10, 25, 50)
_SAMPLED_FRAMES = 15


class _Compared(NamedTuple):
    """One video: the labels of its true and predicted segments, and the pieces in which they meet."""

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


def _compare(pair: Pair, names: Mapping[str, str] | None, ignore: Collection[str]) -> _Compared:
    truth, prediction = pair
    i, j, frames = overlay(truth, prediction)
    kept = np.array([label not in ignore for label in truth.labels[i].tolist()])
    true_ids, i = np.unique(i[kept], return_inverse=True)
    predicted_ids, j = np.unique(j[kept], return_inverse=True)
    predicted = prediction.labels[predicted_ids].tolist()
    if names is not None:  # an unmatched label gets a name that no true label has
        predicted = [names.get(label, f"\0{label}\0?") for label in predicted]
    return _Compared(truth.labels[true_ids].astype(object), np.array(predicted, object), i, j, frames[kept])


def _mean_iou(videos: Sequence[_Compared]) -> float:
    true: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    both: Counter[str] = Counter()
    for video in videos:
        labels = video.true[video.piece_true], video.predicted[video.piece_predicted]
        for a, b, frames in zip(*labels, video.piece_frames.tolist(), strict=True):
            true[a] += frames
            predicted[b] += frames
            both[a] += frames * (a == b)
    return float(np.mean([both[a] / (true[a] + predicted[a] - both[a]) for a in true]))


def _hits(video: _Compared) -> np.ndarray:
    """For each overlap, how many true segments are the best match of a predicted one that reaches it."""
    i, j, shared = (column[video.right] for column in video[2:])
    iou = shared / (video.true_frames[i] + np.bincount(video.piece_predicted, video.piece_frames)[j] - shared)
    order = np.argsort(-iou, kind="stable")
    best = order[np.unique(j[order], return_index=True)[1]]
    return np.array([len(set(i[best][iou[best] >= overlap / 100])) for overlap in OVERLAPS])


def edit_distance(first: np.ndarray, second: np.ndarray) -> int:
    """Levenshtein distance, a row at a time."""
    steps = row = np.arange(len(second) + 1)
    for count, label in enumerate(first, 1):
        row = np.concatenate([[count], np.minimum(row[1:] + 1, row[:-1] + (second != label))])
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def _sampled_f1(videos: Sequence[_Compared]) -> tuple[float, float]:
    """The expected values of CTE's and ASOT's F1, which sample frames from each true segment."""
    shares = np.concatenate([np.bincount(v.piece_true, v.piece_frames * v.right) / v.true_frames for v in videos])
    classes = len({label for video in videos for label in video.true})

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
    groups = [[pair] for pairs in activities for pair in pairs] if matching == "video" else activities
    compared = []
    for pairs in groups:
        names = None if matching == "none" else hungarian(shared_frames(pairs, ignore=ignore))
        compared.append([v for pair in pairs if len((v := _compare(pair, names, ignore)).true)])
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
    classes = len({label for truth in truths for label in truth.labels.tolist()})
    pairs = []
    for truth in truths:
        edges, first = np.unique(-(-np.arange(classes + 1) * truth.frames[-1] // classes), return_index=True)
        pairs.append((truth, Segments((first[1:] - 1).astype(str), edges)))
    return pairs
