"""The default method: fit a model of the steps to a sample of recordings, then label any recording with it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.background import Background, find_background
from segmentation.methods.consensus.count import ASSUMED, COARSE, choose_count
from segmentation.methods.consensus.moves import without_slivers
from segmentation.methods.consensus.pace import cycle_pace
from segmentation.methods.consensus.projection import Projection, Sample, fit_projection
from segmentation.methods.consensus.search import Consensus, search
from segmentation.methods.consensus.sharing import shares_steps
from segmentation.methods.rows import Scaler, relative_time, unpool
from segmentation.methods.semi_markov.boundaries import sharpen
from segmentation.methods.semi_markov.chain import Chain, places
from segmentation.methods.semi_markov.refinement import Solution, refine

_ENSEMBLE_SIZE = 10
# In nats a step: by how much a fresh answer must beat last run's, refined, to replace it.
_WARM_START_MARGIN = 8.0
_SAME_ANSWER, _CONTINUED_ROUNDS = 0.96, 2


class StepModel(NamedTuple):
    """`ensemble` stacks the chains of some starts, and `label_maps` turns each one's steps into the model's."""

    projection: Projection
    chain: Chain
    background: Background
    ensemble: Chain
    label_maps: np.ndarray
    shared: bool

    def label(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's step or NO_LABEL, and its confidence: the geometric mean of posterior and starts' votes."""
        projection, chain = self.projection, self.chain
        embedded, sharp = projection(rows)
        posterior, centred = chain.posterior(embedded.rows, projection.pace)
        place = places(relative_time(len(centred)))
        labels = posterior.argmax(1)

        members = (Chain(*parts) for parts in zip(*self.ensemble, strict=True))
        posteriors = (member.infer(member.scores(centred, place, projection.pace)).posterior for member in members)
        votes = np.mean([own @ label_map for own, label_map in zip(posteriors, self.label_maps, strict=True)], 0)
        confidence = (posterior * votes)[np.arange(len(labels)), labels].clip(0, 1) ** 0.5 * (1 if self.shared else 0.5)

        labels[self.background.rows(embedded, labels, projection.pace)] = NO_LABEL
        return sharpen(labels, projection.size, sharp), unpool(confidence, projection.size, len(rows))


def _warm_started(
    fresh: Solution, projection: Projection, sample: Sample, before: Mapping[int, np.ndarray], most: int | None
) -> Solution:
    """Today's answer if it keeps last run's steps or is clearly better; otherwise last run's, refined."""
    labels = np.full(len(sample.corpus.rows), NO_LABEL)
    for (recording, first), rows in zip(sample.origins, sample.corpus.passes, strict=True):
        if (old := before.get(recording)) is not None:
            middles = (first + np.arange(rows.stop - rows.start)) * projection.size + projection.size // 2
            labels[rows] = old[middles.clip(max=len(old) - 1)]
    if (seen := labels != NO_LABEL).mean() < 0.5:
        return fresh
    used, labels[seen] = np.unique(labels[seen], return_inverse=True)
    together = contingency_matrix(labels[seen], fresh.labels[seen])
    kept = together[linear_sum_assignment(together, maximize=True)].sum() / seen.sum()
    if kept >= _SAME_ANSWER or len(used) > (most or len(used)):
        return fresh
    continued = refine(sample.corpus, labels, len(used), _CONTINUED_ROUNDS)
    # More steps always fit a little better, so each one that is added must earn its place.
    added = max(len(fresh.chain.means) - len(used), 0)
    return fresh if fresh.fit > continued.fit + _WARM_START_MARGIN * (1 + added) else continued


def _ensemble(found: Consensus, solution: Solution) -> tuple[Chain, np.ndarray]:
    chosen = np.argsort(-found.weights, kind="stable")[:_ENSEMBLE_SIZE]
    members = [found.members[index] for index in chosen]
    together = np.array([member.posterior.T @ solution.posterior for member in members]) + 1e-6
    chains = Chain(*map(np.stack, zip(*(member.chain for member in members), strict=True)))
    return chains, together / together.sum(2, keepdims=True)


def _embed(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], steps: int | None, seed: int, had: int = 0
) -> tuple[int, Projection, Sample]:
    """The number of steps, and the embedding at their pace. Last run's number, `had`, keeps last run's pace."""
    scaler, rows = Scaler.fit(recordings), float(np.median(lengths))
    cycles = cycle_pace(recordings, scaler, rows, steps or ASSUMED, seed)
    at_pace = cache(lambda pace: fit_projection(recordings, scaler, pace, whole=cycles is None))
    if not (count := steps):
        sample = at_pace(cycles or rows / ASSUMED)[1]
        count = choose_count(sample.corpus, seed)
        if count > COARSE and not shares_steps(at_pace(cycles or rows / COARSE)[1], COARSE, seed):
            count = count if shares_steps(sample, count, seed) else COARSE
    return count, *at_pace(cycles or rows / (steps or min(had or count, ASSUMED)))


def survey(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], steps: int | None, seed: int
) -> tuple[Scaler, int, bool]:
    """What the published methods cannot tell for themselves: how many steps, and whether any are shared."""
    count, projection, sample = _embed(recordings, lengths, steps, seed)
    return projection.scaler, count, shares_steps(sample, count, seed)


def fit_model(
    recordings: Sequence[np.ndarray],
    lengths: Sequence[int],
    steps: int | None,
    seed: int,
    before: Mapping[int, np.ndarray],
) -> StepModel:
    """`recordings` may load on demand. `before` has last run's row labels, from 0, for some of them."""
    had = len({label for labels in before.values() for label in np.unique(labels)})
    count, projection, sample = _embed(recordings, lengths, steps, seed, had)
    found = search(sample, count, seed)
    fresh = found.solution if steps else without_slivers(sample, found.solution)
    solution = _warm_started(fresh, projection, sample, before, steps)
    background = find_background(sample, solution.chain, solution.labels, steps)
    shared = shares_steps(sample, len(solution.chain.means), seed)
    return StepModel(projection, solution.chain, background, *_ensemble(found, solution), shared)
