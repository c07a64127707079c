"""How many steps there are, when the user does not say: a gap statistic over nested answers."""

from collections.abc import Sequence

import numpy as np

from segmentation.limits import MAX_STEPS
from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.description import LOOKS
from segmentation.methods.consensus.distinct import by_looks
from segmentation.methods.consensus.merging import joins
from segmentation.methods.consensus.search import find_member, side_members
from segmentation.methods.consensus.tuning import MOST_NODES
from segmentation.methods.nesting import groups_after

# Shares of a pass, none of which is a simple fraction that a cycle might fit.
_SHIFTS = (0.19, 0.43, 0.71)


def _explained(corpus: Corpus, labels: np.ndarray, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """The squared error that each pass saves by a mean for each label, with one label, two, and so on."""
    clusters, passes = labels.max() + 1, len(corpus.passes)
    rows, sums = corpus.sums(corpus.owner * clusters + labels, passes * clusters)
    rows, sums, saved = rows.reshape(passes, clusters), sums.reshape(passes, clusters, -1), []
    for applied in range(len(pairs), -1, -1):
        member = np.eye(clusters, dtype=np.float32)[groups_after(pairs[:applied], clusters)]
        saved.append(np.sum(((member.T @ sums) ** 2).sum(2) / np.maximum(rows @ member, 1)))
    return np.array(saved) - saved[0]


def _gaps(looks: Corpus, labels: np.ndarray) -> np.ndarray:
    """For each count, how much more the labels explain than they do when shifted in time.

    Cutting a smooth movement finer explains more wherever the cuts fall, so that does not widen the gap.
    """
    pairs = [join[:2] for join in joins(looks, labels, np.unique(labels))]
    shifted = [
        np.concatenate([np.roll(labels[one], round(shift * len(labels[one]))) for one in looks.passes])
        for shift in _SHIFTS
    ]
    return np.asarray(_explained(looks, labels, pairs) - np.mean([_explained(looks, own, pairs) for own in shifted], 0))


def _within(gaps: np.ndarray, share: float) -> list[int]:
    """The counts whose gap is within that share of the widest."""
    return [count for count, gap in enumerate(gaps, 1) if gap >= (1 - share) * gaps.max()]


def _distinct_steps(looks: Corpus, most: int, seed: int) -> int | None:
    """Where some clusters of looks leave only noise: of the fewest that do, how many recur, in three passes or half."""
    own = looks.subset(looks.some_passes(MOST_NODES, np.random.default_rng(seed)))
    if np.median(by_looks(own, most, seed)[1]) > own.tuning.white:
        return None
    for count in range(1, most + 1):
        clusters, persistence = by_looks(own, count, seed)
        # Stricter, since a step too few leaves only a little more.
        if persistence.mean() <= own.tuning.white / 4:
            passes = np.bincount(np.unique(clusters * len(own.passes) + own.owner) // len(own.passes))
            return int(np.sum(passes >= min(3, len(own.passes) / 2))) or None
    return None


def choose_count(corpus: Corpus, seed: int, had: int) -> int:
    """It stays with the number that the last run `had`, or else the usual one, unless another is clearly better.

    Where looks alone tell the steps apart, no such caution is needed.
    """
    tuning, looks = corpus.tuning, corpus.view(LOOKS)
    # In one short clip, a step would otherwise be a few rows that happen to be alike.
    room = max(round(len(corpus.rows) / tuning.phases / 2), 2)
    most = min(round(2 * max(tuning.usual_steps, had)), room, MAX_STEPS)
    if distinct := _distinct_steps(looks, most, seed):
        return distinct
    usual, gaps = min(had or round(tuning.usual_steps), most), np.zeros(most)
    for number in range(side_members(tuning)):
        own = _gaps(looks, find_member(corpus, most, seed, number).labels)
        gaps += np.pad(own, (0, most - len(own)), "edge")
    if (fewest := _within(gaps, tuning.tie)[0]) > usual:
        return fewest
    return usual if usual in _within(gaps, tuning.fewer) else _within(gaps, tuning.tie / 3)[-1]


def idle_joins(looks: Corpus, labels: np.ndarray, pairs: Sequence[tuple[int, int]]) -> int:
    """How many of the first joins lose little of the looks, compared with the mean one that is still to come."""
    losses = np.diff(_explained(looks, labels, pairs))[::-1]
    matter = (index for index, loss in enumerate(losses) if loss > looks.tuning.fewer * losses[index:].mean())
    return next(matter, 0)
