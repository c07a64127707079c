"""Steps from a few labelled recordings, spread to the rest.

Three things say what a row is. A linear classifier knows the labels best, but only as those few recordings show
them. The steps that discovery finds hold in all recordings, and the labelled rows say what each is called. Gaussians
are then fitted to what those two agree on, in labelled and unlabelled recordings alike. The first two keep their
say to the end, because self-training alone drifts on noisy features.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from segmentation.methods.consensus.count import choose_count
from segmentation.methods.consensus.projection import Projection, fit_projection
from segmentation.methods.consensus.search import search
from segmentation.methods.rows import Scaler, pool, relative_time, smooth, unpool
from segmentation.methods.semi_markov.boundaries import sharpen
from segmentation.methods.semi_markov.chain import Chain, Counts, places, recentred
from segmentation.segments import run_edges

UNLABELLED = -1
# As observations for each step's length of rows.
_CLASSIFIER_WEIGHT, _DISCOVERY_WEIGHT = 4.0, 6.0
_CLAMP = 50.0
_ROUNDS, _FOLDS, _OWN_SHARE = 4, 6, 0.08
_PRIOR_STEPS = 0.3
_TRAINING_VALUES = 8_000_000
# Recordings hold cycles if they are this many times as long as one of each step.
_CYCLES_FROM = 4
# A discovered step is none of the labelled ones if the labels leave out this much of it, and name this little
# of it, as a share of how much they name of everything.
_LEFT_OUT_STEPS, _NAMED_SHARE = 0.3, 0.25


class Witnesses(NamedTuple):
    """`meaning` gives each discovered step's chance of being each state."""

    projection: Projection
    discovered: Chain
    meaning: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    log_prior: np.ndarray


class _Seen(NamedTuple):
    """One recording, pooled. `evidence` is the witnesses' and the labels' part of each state's score."""

    rows: np.ndarray
    place: np.ndarray
    evidence: np.ndarray


def _shares(labels: np.ndarray, states: int, size: int) -> np.ndarray:
    """Of each pooled row, the share that is labelled as each state."""
    return pool((labels[:, None] == np.arange(states)).astype(np.float32), size)


def _see(witnesses: Witnesses, rows: np.ndarray, labels: np.ndarray | None) -> tuple[_Seen, np.ndarray]:
    projection, discovered, meaning, weights, bias, log_prior = witnesses
    (embedded, _, _), sharp = projection(rows)
    logits = sum(wide @ weights[columns] for columns, wide in projection.described(rows)) + bias
    evidence = _CLASSIFIER_WEIGHT * (np.log(softmax(logits, axis=1) + 1e-3) - log_prior)
    evidence += _DISCOVERY_WEIGHT * np.log(discovered.posterior(embedded, projection.pace)[0] @ meaning)
    evidence /= projection.pace
    if labels is not None:
        evidence += _CLAMP * _shares(labels, len(bias), projection.size)
    return _Seen(embedded, places(relative_time(len(embedded))), evidence), sharp


class TaughtModel(NamedTuple):
    """The first `classes` states are the labels'. Any others are steps that the labels leave out."""

    witnesses: Witnesses
    chain: Chain
    classes: int

    def label(self, rows: np.ndarray, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, or UNLABELLED if it is none of them, and its confidence."""
        size, pace, chain = self.witnesses.projection.size, self.witnesses.projection.pace, self.chain
        seen, sharp = _see(self.witnesses, rows, labels)
        posterior = witnessed = chain.decode(seen.evidence).posterior
        for _ in range(2):
            scores = chain.scores(recentred(seen.rows, posterior, chain.means), seen.place, pace)
            posterior = chain.decode(scores + seen.evidence).posterior
        states = posterior.argmax(1)
        nearby = softmax(smooth(seen.evidence, pace / 2) * pace / 4, axis=1)
        confidence = (posterior * witnessed * nearby)[np.arange(len(states)), states].clip(0, 1) ** (1 / 3)
        found = sharpen(states, size, sharp)
        return np.where(found < self.classes, found, UNLABELLED), unpool(confidence, size, len(rows))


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


def _witnesses(
    recordings: Sequence[np.ndarray],
    labels: Mapping[int, np.ndarray],
    classes: int,
    projection: Projection,
    chain: Chain,
) -> Witnesses:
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
    return Witnesses(projection, chain, meaning, *_classifier(wide, shares[usable].argmax(1), shares.shape[1]))


def _self_train(seen: list[_Seen], labelled: np.ndarray, projection: Projection) -> Chain:
    """The unlabelled recordings together weigh no more than the labelled. Each is decoded by a model of the others."""
    states, (width, pace) = seen[0].evidence.shape[1], (seen[0].rows.shape[1], projection.pace)
    rows, folds = [one.rows for one in seen], np.cumsum(~labelled) % _FOLDS
    beliefs = [
        softmax(one.evidence, axis=1).astype(np.float32) * known for one, known in zip(seen, labelled, strict=True)
    ]
    moves = [np.zeros((states, states)) for _ in seen]
    for index in np.flatnonzero(labelled).tolist():
        order = (states_of := smooth(seen[index].evidence, 2).argmax(1))[run_edges(states_of)[:-1]]
        np.add.at(moves[index], (order[:-1], order[1:]), 1)
    weights = labelled.astype(float)
    for done in range(_ROUNDS + 1):
        counts = [
            Counts(belief.sum(0), belief.T @ own, one.place.T @ belief, moved, belief[0], belief[-1])
            for belief, own, one, moved in zip(beliefs, rows, seen, moves, strict=True)
        ]
        stacked = [np.array(part) for part in zip(*counts, strict=True)]

        def fitted(weights: np.ndarray, scatter: np.ndarray, stacked: list[np.ndarray] = stacked) -> Chain:
            total = Counts(*(np.tensordot(weights, part, 1) for part in stacked))
            return Chain.fit(total.means(pace), scatter, total, pace, placed=projection.whole)

        means = fitted(weights, np.eye(width)).means
        residuals = [smooth(own - belief @ means, 0.3 * pace) for own, belief in zip(rows, beliefs, strict=True)]
        scatter = sum(w * r.T @ r for w, r in zip(weights, residuals, strict=True)) / (weights @ list(map(len, rows)))
        if done == _ROUNDS:
            break
        chains = [
            fitted(weights * np.where((folds == fold) & ~labelled, _OWN_SHARE, 1), scatter) for fold in range(_FOLDS)
        ]
        for index, one in enumerate(seen):
            chain = chains[folds[index]]
            # At first the Gaussians know only the labelled recordings' cameras and people, so they have no say.
            chain = chain if done else chain._replace(means=0 * means)
            decoded = chain.decode(chain.scores(rows[index], one.place, pace) + one.evidence)
            beliefs[index] = (beliefs[index] + decoded.posterior) / 2 if done else decoded.posterior
            moves[index], rows[index] = decoded.moves, recentred(one.rows, beliefs[index], means)
        weights[~labelled] = min(labelled.sum() / max((~labelled).sum(), 1), 1)
    return fitted(weights, scatter)


def fit(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], labels: Mapping[int, np.ndarray], classes: int, seed: int
) -> TaughtModel:
    """`labels` has, for some recordings, each row's class from 0, or UNLABELLED."""
    runs = [np.diff(edges := run_edges(rows))[rows[edges[:-1]] != UNLABELLED] for rows in labels.values()]
    pace = float(np.concatenate(runs).mean())
    partial = np.mean([(rows == UNLABELLED).mean() for rows in labels.values()]) > 0.02
    whole = np.median(lengths) < _CYCLES_FROM * pace * max(classes, 5 * partial)
    projection, sample = fit_projection(recordings, Scaler.fit(recordings), pace, bool(whole))
    count = max(classes + partial, choose_count(sample.corpus, seed))
    discovered = search(sample, count, seed).solution.chain
    witnesses = _witnesses(recordings, labels, classes, projection, discovered)
    seen = [_see(witnesses, rows, labels.get(index))[0] for index, rows in enumerate(recordings)]
    labelled = np.array([index in labels for index in range(len(recordings))])
    return TaughtModel(witnesses, _self_train(seen, labelled, projection), classes)
