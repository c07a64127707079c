"""Steps from a few labelled recordings, spread to the rest.

Three things say what a row is. A linear classifier knows the labels best, but only as those few recordings show
them. The steps that discovery finds hold in all recordings, and the labelled rows say what each is called. Gaussians
are then fitted to what those two agree on, in labelled and unlabelled recordings alike. The first two keep their
say to the end, because self-training alone drifts on noisy features.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.count import choose_count
from segmentation.methods.consensus.projection import Projection, fit_projection
from segmentation.methods.consensus.search import search
from segmentation.methods.rows import Scaler, pool, relative_time, smooth, unpool
from segmentation.methods.semi_markov.boundaries import sharpen
from segmentation.methods.semi_markov.chain import Chain, Counts, places, recentred
from segmentation.methods.semi_markov.em import OWN_SHARE, Estimate, Part, run_em
from segmentation.segments import run_edges

# As observations for each step's length of rows.
_CLASSIFIER_WEIGHT, _DISCOVERY_WEIGHT = 4.0, 6.0
_CLAMP = 50.0
_ROUNDS, _FOLDS = 4, 6
_PRIOR_STEPS = 0.3
_TRAINING_VALUES = 8_000_000
# Recordings hold cycles if they are this many times as long as one of each step.
_CYCLES_FROM = 4
# A discovered step is none of the labelled ones if the labels leave out this much of it, and name this little
# of it, as a share of how much they name of everything.
_LEFT_OUT_STEPS, _NAMED_SHARE = 0.3, 0.25


class Scorers(NamedTuple):
    """`meaning` gives each discovered step's chance of being each state."""

    projection: Projection
    discovered: Chain
    meaning: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    log_prior: np.ndarray


class _Scored(NamedTuple):
    """One recording, pooled. `evidence` is the scorers' and the labels' part of each state's score."""

    rows: np.ndarray
    place: np.ndarray
    evidence: np.ndarray


def _shares(labels: np.ndarray, states: int, size: int) -> np.ndarray:
    """Of each pooled row, the share that is labelled as each state."""
    return pool((labels[:, None] == np.arange(states)).astype(np.float32), size)


def _scored(scorers: Scorers, rows: np.ndarray, labels: np.ndarray | None) -> tuple[_Scored, np.ndarray]:
    projection, discovered, meaning, weights, bias, log_prior = scorers
    (embedded, _, _), sharp = projection(rows)
    logits = sum(wide @ weights[columns] for columns, wide in projection.described(rows)) + bias
    evidence = _CLASSIFIER_WEIGHT * (np.log(softmax(logits, axis=1) + 1e-3) - log_prior)
    evidence += _DISCOVERY_WEIGHT * np.log(discovered.posterior(embedded, projection.pace)[0] @ meaning)
    evidence /= projection.pace
    if labels is not None:
        evidence += _CLAMP * _shares(labels, len(bias), projection.size)
    return _Scored(embedded, places(relative_time(len(embedded))), evidence), sharp


class TaughtModel(NamedTuple):
    """The first `classes` states are the labels'. Any others are steps that the labels leave out."""

    scorers: Scorers
    chain: Chain
    classes: int

    def label(self, rows: np.ndarray, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, or NO_LABEL if it is none of them, and its confidence."""
        size, pace, chain = self.scorers.projection.size, self.scorers.projection.pace, self.chain
        seen, sharp = _scored(self.scorers, rows, labels)
        posterior = scored = chain.infer(seen.evidence).posterior
        for _ in range(2):
            scores = chain.scores(recentred(seen.rows, posterior, chain.means), seen.place, pace)
            posterior = chain.infer(scores + seen.evidence).posterior
        states = posterior.argmax(1)
        nearby = softmax(smooth(seen.evidence, pace / 2) * pace / 4, axis=1)
        confidence = (posterior * scored * nearby)[np.arange(len(states)), states].clip(0, 1) ** (1 / 3)
        found = sharpen(states, size, sharp)
        return np.where(found < self.classes, found, NO_LABEL), unpool(confidence, size, len(rows))


def _meaning(steps: np.ndarray, shares: np.ndarray, pace: float) -> tuple[np.ndarray, np.ndarray]:
    """What each discovered step is called, and the labelled recordings' shares with a state for each nameless one."""
    named, left_out = steps.T @ shares, steps.T @ (1 - shares.sum(1))
    rarely_named = named.sum(1) < _NAMED_SHARE * shares.sum(1).mean() * steps.sum(0)
    nameless = (left_out > _LEFT_OUT_STEPS * pace) & rarely_named
    nameless[named.argmax(0)[named.any(0)]] = False  # one example is enough, if it is a class's only one
    shares = np.hstack([shares, steps[:, nameless] * (1 - shares.sum(1, keepdims=True))])
    together = steps.T @ shares + _PRIOR_STEPS * pace / shares.shape[1]
    return together / together.sum(1, keepdims=True), shares


def _classifier(wide: np.ndarray, states: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weights, bias = np.zeros((wide.shape[1], count), np.float32), np.zeros(count, np.float32)
    if len(present := np.unique(states)) > 1:
        fitted = LogisticRegression(C=10 / wide.shape[1], tol=1e-3, max_iter=300).fit(wide, states)
        bias[:] = -10
        # Of two classes, scikit-learn gives only the second's odds against the first.
        bias[present], chosen = 0, present[-len(fitted.intercept_) :]
        weights[:, chosen], bias[chosen] = fitted.coef_.T, fitted.intercept_
    return weights, bias, np.log((np.bincount(states, minlength=count) + 1) / (len(states) + count))


def _scorers(
    recordings: Sequence[np.ndarray],
    labels: Mapping[int, np.ndarray],
    classes: int,
    projection: Projection,
    chain: Chain,
) -> Scorers:
    steps = [chain.posterior(projection(recordings[index])[0].rows, projection.pace)[0] for index in labels]
    shares = np.concatenate([_shares(rows, classes, projection.size) for rows in labels.values()])
    meaning, shares = _meaning(np.concatenate(steps), shares, projection.pace)
    usable = shares.sum(1) > min(0.5, shares.sum(1).max() / 2)
    usable &= (np.cumsum(usable) - 1) % (usable.sum() * len(projection.mean) // _TRAINING_VALUES + 1) == 0
    wide = np.empty((usable.sum(), len(projection.mean)), np.float32)
    first = 0
    for index, chosen in zip(labels, np.split(usable, np.cumsum(list(map(len, steps)))[:-1]), strict=True):
        for columns, block in projection.described(recordings[index]):
            wide[first : first + chosen.sum(), columns] = block[chosen]
        first += chosen.sum()
    return Scorers(projection, chain, meaning, *_classifier(wide, shares[usable].argmax(1), shares.shape[1]))


class _Recording(Part):
    """At first nothing is believed of one without labels."""

    def __init__(self, scored: _Scored, pace: float, *, labelled: bool) -> None:
        self._scored, self._pace, self.edges = scored, pace, np.array([0, len(scored.rows)])
        self.rows, self.place, evidence = scored
        self.belief, self.moves = np.zeros(evidence.shape, np.float32), np.zeros((evidence.shape[1],) * 2)
        if labelled:
            self.belief[:], states = softmax(evidence, axis=1), smooth(evidence, 2).argmax(1)
            order = states[run_edges(states)[:-1]]
            np.add.at(self.moves, (order[:-1], order[1:]), 1)

    def infer(self, chain: Chain, *, first: bool) -> tuple[np.ndarray, float]:
        if first:  # the Gaussians know only the labelled recordings' cameras and people, so they have no say yet
            chain = chain._replace(means=0 * chain.means)
        inferred = chain.infer(chain.scores(self.rows, self.place, self._pace) + self._scored.evidence)
        self.moves = inferred.moves
        return inferred.posterior, inferred.evidence

    def recentre(self, means: np.ndarray) -> None:
        self.rows = recentred(self._scored.rows, self.belief, means)


def _self_train(scored: list[_Scored], labelled: np.ndarray, projection: Projection) -> Chain:
    """The unlabelled recordings together weigh no more than the labelled."""
    pace, folds = projection.pace, np.cumsum(~labelled) % _FOLDS
    parts = [_Recording(one, pace, labelled=known) for one, known in zip(scored, labelled, strict=True)]

    def maximise(done: int) -> Estimate:
        weights = np.where(labelled, 1.0, min(labelled.sum() / max((~labelled).sum(), 1), 1) if done else 0)
        stacked = [np.array(column) for column in zip(*(part.counts() for part in parts), strict=True)]

        def fitted(weights: np.ndarray, scatter: np.ndarray) -> Chain:
            total = Counts(*(np.tensordot(weights, column, 1) for column in stacked))
            return Chain.fit(total.means(pace), scatter, total, pace, placed=projection.whole)

        means = fitted(weights, np.eye(parts[0].rows.shape[1])).means
        residuals = [smooth(part.rows - part.belief @ means, 0.3 * pace) for part in parts]
        scatter = sum(w * r.T @ r for w, r in zip(weights, residuals, strict=True)) / (
            weights @ list(map(len, residuals))
        )
        without = cache(lambda fold: fitted(weights * np.where((folds == fold) & ~labelled, OWN_SHARE, 1), scatter))
        return Estimate(means, lambda index: without(folds[index]), lambda: fitted(weights, scatter))

    return run_em(parts, maximise, _ROUNDS)[0]


def fit_model(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], labels: Mapping[int, np.ndarray], classes: int, seed: int
) -> TaughtModel:
    """`labels` has, for some recordings, each row's class from 0, or NO_LABEL."""
    runs = [np.diff(edges := run_edges(rows))[rows[edges[:-1]] != NO_LABEL] for rows in labels.values()]
    pace = float(np.concatenate(runs).mean())
    partial = np.mean([(rows == NO_LABEL).mean() for rows in labels.values()]) > 0.02
    whole = np.median(lengths) < _CYCLES_FROM * pace * (max(classes, 5) if partial else classes)
    projection, sample = fit_projection(recordings, Scaler.fit(recordings), pace, bool(whole))
    count = max(classes + 1 if partial else classes, choose_count(sample.corpus, seed))
    discovered = search(sample, count, seed).solution.chain
    scorers = _scorers(recordings, labels, classes, projection, discovered)
    seen = [_scored(scorers, rows, labels.get(index))[0] for index, rows in enumerate(recordings)]
    labelled = np.array([index in labels for index in range(len(recordings))])
    return TaughtModel(scorers, _self_train(seen, labelled, projection), classes)
