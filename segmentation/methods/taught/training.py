"""Fitting the scorers and the grammar: to the labels first, and then to what they make of the other recordings."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.taught.description import TICKS_PER_STEP, Described, blurred, own_mean
from segmentation.methods.taught.grammar import Grammar
from segmentation.methods.taught.marks import Marks
from segmentation.methods.taught.scorers import Gaussians, Kernel, Meaning, Moments, Timing

_MOST_EXAMPLES = 900
# A step with no labels is learned from so many of the draft's segments, and one with a whole segment from none.
_WANTED_SEGMENTS = 2.5
# In segments: the least that a labelled stretch counts for, a draft's step for itself, and anything else.
_LEAST_VOTE, _OWN_VOTE, _OTHER_VOTES = 0.7, 3.0, 0.15
# All unlabelled recordings together say as much about order and timing as this many labelled ones.
_GUESSED_RECORDINGS = 0.7
# Anything else counts for up to so many more, as the labels disagree with the draft.
_DOUBTING_VOTES = 15
_GROUPS = 5
_CERTAIN = 20.0


class Piece(NamedTuple):
    """A recording, or a stretch of a long one, in pooled rows. `time` is relative to the whole recording.

    `draft` has each row's step in the draft, or NO_LABEL.
    """

    recording: int
    described: Described
    time: np.ndarray
    labels: Marks
    draft: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.time)

    @property
    def is_labelled(self) -> bool:
        return bool((self.labels.labels != NO_LABEL).any())

    @property
    def is_wholly_labelled(self) -> bool:
        return NO_LABEL not in self.labels.labels

    def given(self, classes: int) -> np.ndarray:
        """(rows, classes), with zeros where nothing is labelled."""
        return np.asarray(self.labels.states(self.rows, classes).sum(1))

    def unlabelled(self) -> "Piece":
        return self._replace(labels=self.labels._replace(labels=np.full_like(self.labels.labels, NO_LABEL)))

    def path(self, labels: np.ndarray) -> Marks:
        return Marks.of_rows(labels)._replace(opens=self.labels.opens, closes=self.labels.closes)


class Evidence(NamedTuple):
    """Each scorer's log-odds for one piece. `Weights` has a number for each."""

    kernel: np.ndarray
    gaussians: np.ndarray
    timing: np.ndarray
    meaning: np.ndarray


Weights = np.ndarray


class Learner(NamedTuple):
    """`known` says which classes it has seen, and `typical` how each looks in its examples."""

    pace: float
    kernel: Kernel
    gaussians: Gaussians
    timing: Timing
    meaning: Meaning
    grammar: Grammar
    known: np.ndarray
    typical: np.ndarray

    def evidence(self, piece: Piece) -> Evidence:
        looks, looks_and_motion = piece.described.looks, piece.described.looks_and_motion
        # The kernel is most of the cost, and has no say where nothing is left to infer.
        kernel = np.zeros(0) if piece.is_wholly_labelled else self.kernel(looks_and_motion)
        return Evidence(kernel, self.gaussians(looks), self.timing(piece.time), self.meaning(piece.draft))

    def infer(self, piece: Piece, evidence: Evidence, weights: Weights) -> np.ndarray:
        """The posterior, (rows, classes), with the piece's labels held fixed."""
        if piece.is_wholly_labelled:
            return piece.given(len(self.known))
        scores = np.where(self.known, 0, -2 * _CERTAIN).astype(np.float32)
        if piece.is_labelled:
            scores = scores + _CERTAIN * piece.given(len(self.known))[:, None]
        for weight, odds in zip(weights[::-1], evidence[::-1], strict=True):  # only the kernel's have thirds
            scores = scores + np.float32(weight * TICKS_PER_STEP / self.pace) * odds
        return self.grammar.infer(scores, opens=piece.labels.opens, closes=piece.labels.closes)

    def recentred(self, piece: Piece, belief: np.ndarray) -> np.ndarray:
        """Its looks, less the offset that its camera and person add to all of its steps."""
        looks = piece.described.looks
        return np.asarray(looks - own_mean(looks - belief @ self.gaussians.means, self.pace))


def likeness(piece: Piece, expected: np.ndarray, pace: float) -> float:
    """The correlation between how its looks vary over time, and how they are `expected` to.

    Often only the levels or only their rates of change show the steps, so the better of the two counts.
    """
    seen = blurred(piece.described.looks, pace / 4)
    seen, expected = seen - own_mean(seen, pace), expected - own_mean(expected, pace)
    parts = (np.hsplit(rows, [piece.described.levels.shape[1]]) for rows in (seen, expected))
    return max(
        float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9)) for a, b in zip(*parts, strict=True)
    )


def _meaning(pieces: Sequence[Piece], own: np.ndarray, classes: int, pace: float) -> Meaning:
    """Labelled stretches vote on what the draft's steps are. The last row, for NO_LABEL, says nothing."""
    votes = np.zeros((len(own) + 1, classes))
    for piece in pieces:
        stretch = piece.labels.index_at(np.arange(piece.rows) + 0.5)
        is_within = piece.labels.labels[stretch] != NO_LABEL  # or else a moment lies beside the row's middle
        lengths = np.where(is_within, piece.labels.lengths[stretch].clip(min=1), 1)
        np.add.at(votes, piece.draft, piece.given(classes) * np.maximum(1 / pace, _LEAST_VOTE / lengths)[:, None])
    votes[NO_LABEL] = 0
    disagreement = 1 - (votes.max(1).sum() + 1) / (votes.sum() + 1)
    votes[np.flatnonzero(own != NO_LABEL), own[own != NO_LABEL]] += _OWN_VOTE
    votes += (_OTHER_VOTES + _DOUBTING_VOTES * disagreement**2) / classes
    return Meaning((votes / votes.sum(1, keepdims=True)).astype(np.float32))


def _guess(piece: Piece, meaning: Meaning) -> np.ndarray:
    """Each row's class by its labels, or else by the nearest in the same segment of the draft, or by the draft."""
    classes = meaning.chances.shape[1]
    telling = meaning.chances.max(1) > 0.5
    telling[NO_LABEL] = False
    guess = np.where(telling, meaning.chances.argmax(1), NO_LABEL)[piece.draft]
    given, rows = piece.given(classes), np.arange(piece.rows)
    if len(labelled := np.flatnonzero(given.any(1))):
        nearest = labelled[np.searchsorted((labelled[:-1] + labelled[1:]) / 2, rows)]
        segment = Marks.of_rows(piece.draft).index_at(rows)
        beside = (segment[nearest] == segment) & (piece.draft != NO_LABEL)
        guess = np.where(beside | (nearest == rows), given.argmax(1)[nearest], guess)
    return guess


def _evenly(rows: np.ndarray, most: float) -> np.ndarray:
    return np.asarray(rows[np.linspace(0, len(rows) - 1, int(np.clip(most, 0, len(rows)))).astype(int)])


def _examples(
    pieces: Sequence[Piece], guesses: list[np.ndarray], classes: int, pace: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which of all the pieces' rows are learned from, and their states. Common steps give way first."""
    given = np.vstack([piece.labels.states(piece.rows, classes) for piece in pieces])
    guessed = np.vstack(
        [piece.path(guess).states(piece.rows, classes) for piece, guess in zip(pieces, guesses, strict=True)]
    )
    guess, labelled = np.concatenate(guesses), given.sum((1, 2)) > 0
    shares = np.bincount(guess[labelled], minlength=classes) * min(_MOST_EXAMPLES / max(labelled.sum(), 1), 1)
    wanted, chosen = min(_WANTED_SEGMENTS * pace, _MOST_EXAMPLES / classes), []
    for step in range(classes):
        chosen.append(own := _evenly(np.flatnonzero(labelled & (guess == step)), max(shares[step], pace)))
        chosen.append(_evenly(np.flatnonzero(~labelled & (guess == step)), wanted * (1 - len(own) / pace)))
    rows = np.sort(np.concatenate(chosen))
    return rows, np.where(labelled[rows, None, None], given[rows], guessed[rows])


def _order_and_timing(
    pieces: Sequence[Piece], guesses: list[np.ndarray], classes: int, pace: float
) -> tuple[Timing, Grammar]:
    """From the labels, and a little from what is guessed of the rest."""
    partly = [(piece, guess) for piece, guess in zip(pieces, guesses, strict=True) if not piece.is_wholly_labelled]
    weight = _GUESSED_RECORDINGS / max(len(partly), 1)
    paths = [(piece.labels, 1.0) for piece in pieces] + [(piece.path(guess), weight) for piece, guess in partly]
    beliefs = [(piece.time, piece.given(classes)) for piece in pieces if piece.is_wholly_labelled]
    beliefs += [(piece.time, weight * (guess[:, None] == np.arange(classes))) for piece, guess in partly]
    times = np.concatenate([time for time, _ in beliefs])
    timing = Timing.fit(times, np.vstack([belief / len(belief) for _, belief in beliefs]).astype(np.float32))
    if len({piece.recording for piece in pieces}) == 1:  # it has no other recording to be true of
        timing = Timing(np.ones_like(timing.odds))
    return timing, Grammar.fit(paths, classes, pace)


def from_labels(pieces: Sequence[Piece], own: np.ndarray, classes: int, pace: float) -> Learner:
    """`own` has the class that each of the draft's steps is of itself, or NO_LABEL."""
    meaning = _meaning([piece for piece in pieces if piece.is_labelled], own, classes, pace)
    guesses = [_guess(piece, meaning) for piece in pieces]
    rows, states = _examples(pieces, guesses, classes, pace)
    starts = np.cumsum([0, *(piece.rows for piece in pieces)])
    chosen = [rows[(rows >= start) & (rows < end)] - start for start, end in pairwise(starts)]
    looks, looks_and_motion = (
        np.vstack([piece.described[kind][some] for piece, some in zip(pieces, chosen, strict=True)]) for kind in (0, 1)
    )
    moments = Moments.of(looks, states.sum(1))
    timing, grammar = _order_and_timing(pieces, guesses, classes, pace)
    kernel, gaussians = Kernel.fit(looks_and_motion, states), Gaussians.fit(moments)
    return Learner(pace, kernel, gaussians, timing, meaning, grammar, moments.counts > 0, moments.means)


def self_trained(
    learner: Learner, pieces: Sequence[Piece], evidence: list[Evidence], weights: Weights
) -> tuple[Learner, list[Evidence]]:
    """One round. Each piece's new evidence is from Gaussians of the other pieces, so an error must recur to last."""
    beliefs = [learner.infer(*pair, weights) for pair in zip(pieces, evidence, strict=True)]
    plain = [Moments.of(piece.described.looks, belief) for piece, belief in zip(pieces, beliefs, strict=True)]
    learner = learner._replace(gaussians=Gaussians.fit(Moments.added(plain)))
    looks = list(map(learner.recentred, pieces, beliefs))
    moments = list(map(Moments.of, looks, beliefs))
    others = [[part for index, part in enumerate(moments) if index % _GROUPS != group] for group in range(_GROUPS)]
    held_out = [Gaussians.fit(Moments.added(some or moments)) for some in others]
    timing, grammar = _order_and_timing(
        pieces, [belief.argmax(1) for belief in beliefs], len(learner.known), learner.pace
    )
    evidence = [
        old._replace(gaussians=held_out[index % _GROUPS](looks[index]), timing=timing(pieces[index].time))
        for index, old in enumerate(evidence)
    ]
    return learner._replace(gaussians=Gaussians.fit(Moments.added(moments)), timing=timing, grammar=grammar), evidence
