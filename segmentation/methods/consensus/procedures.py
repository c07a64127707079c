"""Whether the recordings fall into groups that align well within themselves, and not with each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.alignment import Alignment, chance_copies, to_nodes
from segmentation.methods.consensus.description import Description, Sample
from segmentation.methods.consensus.tuning import MOST_NODES, Tuning

# Two recordings may be alike by chance, and so many are also kept to stand for a group.
_FEWEST = 3


class Sorter(NamedTuple):
    """The nodes of some typical passes of each procedure, whose columns have been multiplied by `weights`."""

    description: Description
    weights: np.ndarray
    examples: Sequence[Sequence[np.ndarray]]
    tuning: Tuning

    def procedure_of(self, rows: np.ndarray) -> int:
        size = self.description.pace / self.tuning.nodes_per_step
        nodes = to_nodes(self.description(rows).rows * self.weights, size)[0][:MOST_NODES]
        by_pass = Alignment.of(
            [nodes, *(one for own in self.examples for one in own)], self.tuning.jump, self.tuning
        ).by_pass()
        return int(by_pass[0, 1:].reshape(len(self.examples), -1).mean(1).argmax())


def _means(excess: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Each recording's mean with the others on each side: (recordings, 2)."""
    member = np.eye(2)[side]
    return np.asarray(excess @ member / np.maximum(member.sum(0) - member, 1))


def _groups(excess: np.ndarray, among: np.ndarray, tuning: Tuning) -> list[np.ndarray]:
    """Cuts in two, and each part again, as long as the parts share next to nothing."""
    if len(among) < 2 * _FEWEST:
        return [among]
    own = excess[np.ix_(among, among)]
    contrast = (own - own.sum() / len(own) / (len(own) - 1)) * (1 - np.eye(len(own)))
    side = (np.linalg.eigh(contrast)[1][:, -1] > 0).astype(int)
    for _ in among:
        side = _means(own, side).argmax(1)
    if np.bincount(side, minlength=2).min() < _FEWEST:
        return [among]
    means = _means(own, side)
    within, between = min(means[side == 0, 0].mean(), means[side == 1, 1].mean()), means[side == 0, 1].mean()
    if within < tuning.aligned or between > tuning.apart * within:
        return [among]
    return [group for part in (0, 1) for group in _groups(excess, among[side == part], tuning)]


def find_procedures(sample: Sample, seed: int) -> Sorter | None:
    """None if there is only one. It looks at one pass each of as many recordings as can be aligned."""
    corpus, tuning, rng = sample.corpus, sample.corpus.tuning, np.random.default_rng(seed)
    weights, firsts = corpus.weights(np.ones(3)), corpus.subset(np.unique(sample.origins[:, 0], return_index=True)[1])
    passes = firsts.nodes(firsts.some_passes(2 * MOST_NODES, rng), weights)[0]
    if len(passes) < 2 * _FEWEST:
        return None
    chance = Alignment.of(chance_copies(passes, rng), tuning.jump, tuning).agreement
    excess = Alignment.of(passes, tuning.jump, tuning).by_pass() - chance
    np.fill_diagonal(excess, 0)
    groups = _groups(excess, np.arange(len(passes)), tuning)
    typical = [group[np.argsort(-excess[np.ix_(group, group)].sum(1))[:_FEWEST]] for group in groups]
    examples = [[passes[index] for index in group] for group in typical]
    return Sorter(sample.description, weights, examples, tuning) if len(groups) > 1 else None
