"""Holding labels out, to see how well each scorer carries over and how far the posterior can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from segmentation.arrays import NO_LABEL
from segmentation.methods.taught import boundaries
from segmentation.methods.taught.description import blurred
from segmentation.methods.taught.marks import Marks
from segmentation.methods.taught.training import Evidence, Learner, Piece, Weights, from_labels, likeness, self_trained

# Kernel, Gaussians, timing and draft, before any labels have had a say. Gaussians of the labels alone count for less.
_USUAL = np.array([0.7, 1.0, 0.2, 2.4])
_BEFORE_SELF_TRAINING = np.array([1.4, 0.4, 1, 1])
_FOLDS, _UNLABELLED_ROWS, _MOST_HELD_OUT_ROWS = 3, 1500, 1500
# Each weight's logarithm is tried at these distances from its usual value, and is expected within this one.
_TRIED, _SPREAD = np.array([-1.2, -0.6, 0, 0.6, 1.2]), 0.5
# Held-out segments beyond this many are too alike to add certainty. One wrong row costs at most -log of the floor.
_MOST_SEGMENTS, _LOSS_FLOOR = 100, 0.2
# The boundary templates' strengths that are tried, and the error that makes one e times less likely.
_STRENGTHS, _ERROR_TICKS = np.array([0, 0.25, 0.5, 1, 2, 3]), 1.0
# At these likenesses, looks count so many times their usual weight.
_LOOKS_BY_LIKENESS = (0.15, 0.35, 0.7, 0.9), (0.5, 1, 1, 5)
# The posterior takes rows for independent, and is far too sure. Confidence starts from one with so much of the
# evidence, and has so much of its log-odds: both as fitted on the benchmark's sets.
_TEMPERING, _SLOPE = 0.3, 0.5
# How far, in log-odds, an archive is expected to lie from that.
_BIAS_SPREAD = 1.5


def usual_weights(pieces: Sequence[Piece], own: np.ndarray, classes: int, pace: float) -> Weights:
    """What needs no second labelled recording. Looks count by how well the labelled ones recur in other recordings.

    The draft counts for less as the labels grow.
    """
    learner, alike = from_labels(pieces, own, classes, pace), []
    for piece in pieces:
        if not piece.is_labelled:
            odds = blurred(learner.gaussians(piece.described.looks)[:, 0], pace / 4)
            alike.append(likeness(piece, learner.typical[np.where(learner.known, odds, -np.inf).argmax(1)], pace))
    looks = np.interp(np.median(alike), *_LOOKS_BY_LIKENESS) if alike else 1
    per_class = sum(int(piece.labels.closed.sum()) for piece in pieces) / classes
    return np.asarray(_USUAL * [min(looks, 1), looks, 1, 1 / (1 + 2 * per_class**2)])


def first_round(
    pieces: Sequence[Piece], own: np.ndarray, classes: int, pace: float, weights: Weights
) -> tuple[Learner, list[Evidence]]:
    learner = from_labels(pieces, own, classes, pace)
    return self_trained(learner, pieces, list(map(learner.evidence, pieces)), weights * _BEFORE_SELF_TRAINING)


def log_odds_of_right(
    learner: Learner, piece: Piece, evidence: Evidence, weights: Weights, path: np.ndarray
) -> np.ndarray:
    """For each row of the `path`, before the archive's own bias."""
    posterior = learner.infer(piece, evidence, _TEMPERING * weights)[np.arange(len(path)), path]
    return np.asarray(_SLOPE * logit(posterior.clip(0.02, 0.98)))


class HeldOut(NamedTuple):
    """A piece without its labels, what a learner of the others makes of it, and the labels of steps that that knows."""

    learner: Learner
    piece: Piece
    evidence: Evidence
    labels: Marks
    truth: np.ndarray
    segments: int

    def posterior(self, weights: Weights) -> np.ndarray:
        return self.learner.infer(self.piece, self.evidence, weights)


def hold_out(pieces: Sequence[Piece], own: np.ndarray, classes: int, pace: float, weights: Weights) -> list[HeldOut]:
    """Whole recordings are held out where several have labels, and otherwise pieces of the one."""
    labelled = [piece for piece in pieces if piece.is_labelled]
    units = np.unique([piece.recording for piece in labelled], return_inverse=True)[1]
    folds = (units if units.any() else np.arange(len(units))) % _FOLDS
    others = [piece for piece in pieces if not piece.is_labelled]
    others = others[:: sum(piece.rows for piece in others) // _UNLABELLED_ROWS + 1]
    held = []
    for fold in np.unique(folds) if folds.any() else ():
        hidden = [piece.unlabelled() if folds[index] == fold else piece for index, piece in enumerate(labelled)]
        learner, evidence = first_round(hidden + others, own, classes, pace, weights)
        room = _MOST_HELD_OUT_ROWS
        for index in np.flatnonzero(folds == fold).tolist():
            marks = labelled[index].labels
            segments = int(learner.known[marks.labels[marks.labels != NO_LABEL]].sum())
            if segments and room > 0:
                truth = labelled[index].given(classes) * learner.known
                held.append(HeldOut(learner, hidden[index], evidence[index], marks, truth, segments))
                room -= labelled[index].rows
    return held


def _count(held: Sequence[HeldOut]) -> int:
    return min(sum(one.segments for one in held), _MOST_SEGMENTS)


def tuned_weights(held: Sequence[HeldOut], usual: Weights) -> Weights:
    """All weights together, which sets how much the grammar counts, and then each alone.

    Each moves to its posterior mean, which unlike a best value changes little with one more label.
    """

    def loss(weights: Weights) -> float:
        total = sum(-(one.truth * np.log(one.posterior(weights) + _LOSS_FLOOR)).sum() for one in held)
        return float(_count(held) * total / sum(one.truth.sum() for one in held))

    weights = usual
    if not held:
        return weights
    telling = [any(np.ptp(one.evidence[scorer], axis=2).any() for one in held) for scorer in range(len(usual))]
    for direction in [np.ones(len(usual)), *np.eye(len(usual))[telling]]:
        losses = np.array([loss(weights * np.exp(distance * direction)) for distance in _TRIED])
        weights = weights * np.exp(direction * (softmax(-losses - (_TRIED / _SPREAD) ** 2 / 2) @ _TRIED))
    return weights


def template_strength(held: Sequence[HeldOut], weights: Weights, templates: boundaries.Templates) -> float:
    """The one that brings held-out boundaries nearest. The `templates` must not have seen those."""
    errors = np.zeros(len(_STRENGTHS))
    for one in held:
        path, pace = boundaries.crossings(one.posterior(weights)), one.learner.pace
        placed = (templates.times(strength).placed(path, one.piece.described.changes, pace) for strength in _STRENGTHS)
        errors += [boundaries.errors(one.labels, found, pace).sum() for found in placed]
    return float(softmax(-errors / _ERROR_TICKS - _STRENGTHS / 2) @ _STRENGTHS)


def confidence_bias(held: Sequence[HeldOut], weights: Weights) -> float:
    """What must be added to the log-odds for held-out rows to be right as often as they say."""
    if not held:
        return 0.0
    rows = []
    for one in held:
        path = one.posterior(weights).argmax(1)
        odds = log_odds_of_right(one.learner, one.piece, one.evidence, weights, path)
        rows.append([odds, one.truth[np.arange(len(path)), path], one.truth.sum(1)])
    odds, right, counted = np.hstack(rows)
    biases = np.linspace(-4, 4, 81)
    chances = expit(odds + biases[:, None]).clip(1e-6, 1 - 1e-6)
    fit = (np.log(chances) @ right + np.log1p(-chances) @ (counted - right)) / counted.sum()
    return float(softmax(_count(held) * fit - (biases / _BIAS_SPREAD) ** 2 / 2) @ biases)
