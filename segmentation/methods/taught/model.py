"""Steps from a few labels: learning a model from a sample of recordings, and labelling any recording with it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from segmentation.arrays import NO_LABEL
from segmentation.methods.rows import relative_time
from segmentation.methods.taught import holdout
from segmentation.methods.taught.boundaries import Templates, crossings
from segmentation.methods.taught.description import Described, Describer, Streams
from segmentation.methods.taught.marks import Marks
from segmentation.methods.taught.training import Learner, Piece, likeness, self_trained

_DESCRIBED_RECORDINGS = 10
# A few long recordings are cut into about this many pieces, of at least so many segments and at most so many rows.
_PIECES, _SHORTEST_PIECE, _LONGEST_PIECE = 8, 16, 2000
_MOST_ROWS = 8000
# Outweighs the other scorers, however little the draft counts.
_BARRED = 1000
# At these shares of the usual likeness, a recording's confidence is cut to these shares.
_CONFIDENCE_BY_LIKENESS = (0.35, 0.65), (0.1, 1)
# It is unlike the others below this share, and unlike the examples below this likeness. Other people at the same work
# score 0.3 to 0.7 against those.
_UNFAMILIAR, _UNLIKE = 0.5, 0.15


class Example(NamedTuple):
    """A recording, with its labels and the draft's steps if it has those."""

    streams: Streams
    labels: Marks | None = None
    draft: Marks | None = None
    name: str = ""


class Describing:
    """How recordings are described. That is most of the work for long ones, so whoever learns often may remember it."""

    def describer(self, examples: Sequence[Example], pace: float) -> Describer:
        return Describer.fit([example.streams for example in islice(examples, _DESCRIBED_RECORDINGS)], pace)

    def described(self, describer: Describer, example: Example) -> Described:
        return describer(example.streams)

    def between_stages(self) -> None:
        """It may raise, to end a fit that is no longer wanted."""


class Labelling(NamedTuple):
    """`confidence` is the chance that each of the `path`'s segments is right at a given frame.

    A recording may be `unlike` the labelled ones.
    """

    path: Marks
    confidence: np.ndarray
    unlike: bool


def _whole(describing: Describing, describer: Describer, example: Example, recording: int = 0) -> Piece:
    described = describing.described(describer, example)
    rows = len(described.looks)
    nothing = Marks(np.array([NO_LABEL]), np.array([0.0, rows * describer.step]))
    labels, draft = (
        marks._replace(edges=marks.edges / describer.step)
        for marks in (example.labels or nothing, example.draft or nothing)
    )
    return Piece(recording, described, relative_time(rows), labels, draft.at(np.arange(rows) + 0.5))


def _cut(piece: Piece, length: float) -> Iterator[Piece]:
    edges = np.linspace(0, piece.rows, max(int(piece.rows / length), 1) + 1).astype(int).tolist()
    for start, end in pairwise(edges):
        described = Described(*(rows[start:end].copy() for rows in piece.described))
        labels = piece.labels.excerpt(start, end)._replace(closes=end == piece.rows)
        yield Piece(piece.recording, described, piece.time[start:end], labels, piece.draft[start:end])


def _pieces(
    describing: Describing, describer: Describer, examples: Sequence[Example], lengths: Sequence[int]
) -> list[Piece]:
    """Of the unlabelled ones, only as many as there is room for. Nothing more is loaded once it is used up."""
    total = sum(lengths) / describer.step
    length = np.clip(total / _PIECES, _SHORTEST_PIECE * describer.pace, _LONGEST_PIECE)
    pieces, room = [], _MOST_ROWS
    for recording, example in enumerate(examples):
        cut = list(_cut(_whole(describing, describer, example, recording), length))
        unlabelled = [piece for piece in cut if not piece.is_labelled]
        unlabelled = unlabelled[:: int(len(unlabelled) * length * min(len(examples), _PIECES) // _MOST_ROWS) + 1]
        pieces += [piece for piece in cut if piece.is_labelled] + unlabelled
        room -= sum(piece.rows for piece in unlabelled)
        if room < 0 and not example.labels:
            break
    return pieces


class TaughtModel(NamedTuple):
    """`bias` is added to the log-odds that a row is right. `usual_likeness` is that of the sample to the Gaussians."""

    describer: Describer
    learner: Learner
    weights: np.ndarray
    templates: Templates
    bias: float
    usual_likeness: float

    def _familiarity(self, piece: Piece, steps: np.ndarray) -> tuple[float, bool]:
        """The share that it keeps of its looks' weight and of its confidence, and whether it is unlike the labelled."""
        learner = self.learner
        if learner.known.sum() == 1:  # its looks are then not expected to vary
            return 1.0, False
        familiar = likeness(piece, learner.gaussians.means[steps], learner.pace) / max(self.usual_likeness, 1e-3)
        unlike = familiar < _UNFAMILIAR or likeness(piece, learner.typical[steps], learner.pace) < _UNLIKE
        return float(np.interp(familiar, *_CONFIDENCE_BY_LIKENESS)), bool(unlike)

    def label(self, example: Example, fixed: np.ndarray, describing: Describing) -> Labelling:
        """`fixed` has the class of each of the draft's steps that is to be found nowhere else, or NO_LABEL."""
        learner, piece = self.learner, _whole(describing, self.describer, example)
        evidence, classes = learner.evidence(piece), np.arange(len(learner.known))
        barred = np.vstack([np.isin(classes, fixed) & (fixed[:, None] != classes), np.zeros(len(classes))])
        evidence = evidence._replace(meaning=evidence.meaning - _BARRED * barred[piece.draft, None].astype(np.float32))
        posterior = learner.infer(piece, evidence, self.weights)
        trust, unlike = self._familiarity(piece, posterior.argmax(1))
        weights = self.weights * [trust, trust, 1, 1]  # where its looks are strange, order and timing decide
        evidence = evidence._replace(gaussians=learner.gaussians(learner.recentred(piece, posterior)))
        posterior = learner.infer(piece, evidence, weights)

        runs = Marks.of_rows(steps := posterior.argmax(1))
        right = trust * expit(holdout.log_odds_of_right(learner, piece, evidence, weights, steps) + self.bias)
        confidence = np.add.reduceat(right, runs.edges[:-1].astype(int)) / runs.lengths
        path = self.templates.placed(crossings(posterior), piece.described.changes, learner.pace)
        return Labelling(path._replace(edges=path.edges * self.describer.step), confidence, unlike)


def _templates(
    pieces: list[Piece], found: list[Marks], describer: Describer, judge: Callable[[Templates], float]
) -> Templates:
    """Labelled boundaries are few, so those that were `found` count too: as they are, and then as they are placed."""
    fit = partial(Templates.fit, [piece.described.changes for piece in pieces], streams=describer.change_streams)
    unseen = [path.excerpt(0, 1) if piece.is_labelled else path for piece, path in zip(pieces, found, strict=True)]
    strength = judge(fit(unseen))
    first = fit(found).times(strength)
    placed = [
        path if piece.is_labelled else first.placed(path, piece.described.changes, describer.pace)
        for piece, path in zip(pieces, found, strict=True)
    ]
    return fit(placed).times(strength)


def fit_model(
    examples: Sequence[Example],
    lengths: Sequence[int],
    own: np.ndarray,
    classes: int,
    pace: float,
    describing: Describing,
) -> TaughtModel:
    """The labelled `examples` come first, and may load on demand. `pace` and `lengths` count the recordings' own rows.

    `own` has the class that each of the draft's steps is of itself, or NO_LABEL.
    """
    describer = describing.describer(examples, pace)
    pieces = _pieces(describing, describer, examples, lengths)
    describing.between_stages()
    usual = holdout.usual_weights(pieces, own, classes, describer.pace)
    held = holdout.hold_out(pieces, own, classes, describer.pace, usual)
    describing.between_stages()
    weights = holdout.tuned_weights(held, usual)
    learner, evidence = holdout.first_round(pieces, own, classes, describer.pace, weights)
    describing.between_stages()
    learner, evidence = self_trained(learner, pieces, evidence, weights)
    describing.between_stages()
    found = [crossings(learner.infer(*pair, weights)) for pair in zip(pieces, evidence, strict=True)]
    templates = _templates(pieces, found, describer, lambda tried: holdout.template_strength(held, weights, tried))
    steps = (path.at(np.arange(piece.rows) + 0.5) for piece, path in zip(pieces, found, strict=True))
    alike = [
        likeness(piece, learner.gaussians.means[rows], learner.pace) for piece, rows in zip(pieces, steps, strict=True)
    ]
    return TaughtModel(
        describer, learner, weights, templates, holdout.confidence_bias(held, weights), float(np.median(alike))
    )
