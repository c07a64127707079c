"""Fitting a chain to labels, and refining them by it."""

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.chain import Chain
from segmentation.methods.consensus.corpus import Corpus


def states_of(corpus: Corpus, labels: np.ndarray, steps: int) -> np.ndarray:
    """Each row's phase times `steps`, plus its step. The phases of a segment are equally long."""
    runs = corpus.runs(labels)
    lengths = np.diff(runs)
    share = (np.arange(len(labels)) - np.repeat(runs[:-1], lengths) + 0.5) / np.repeat(lengths, lengths)
    return np.where(labels == NO_LABEL, NO_LABEL, (share * round(corpus.tuning.phases)).astype(int) * steps + labels)


def _scorer(corpus: Corpus, labels: np.ndarray, steps: int, phased: bool) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of Gaussians that share one covariance. A phase has one more row, at its step's mean."""
    tuning, width, seen = corpus.tuning, corpus.rows.shape[1], labels != NO_LABEL
    phases, states = (round(tuning.phases), states_of(corpus, labels, steps)) if phased else (1, labels)
    counts, sums = corpus.sums(states, phases * steps)
    counts, sums = counts.reshape(phases, steps, 1), sums.reshape(phases, steps, width)
    means = (sums + sums.sum(0) / np.maximum(counts.sum(0), 1)) / (counts + 1)

    residual = corpus.rows[seen] - means.reshape(-1, width)[states[seen]]
    scatter = (residual.T @ residual).astype(float) / len(residual)
    # A few recordings cannot fix a covariance, so its diagonal counts for as many segments as there are columns.
    shrinkage = width / (width + len(residual) / corpus.pace)
    precision = np.linalg.inv((1 - shrinkage) * scatter + shrinkage * np.diag(scatter.diagonal() + 1e-6))
    weights = (means @ precision * tuning.evidence / corpus.pace).astype(np.float32)
    return np.ascontiguousarray(weights.transpose(2, 0, 1)), -0.5 * (means * weights).sum(2)


def _by_place(corpus: Corpus, member: np.ndarray) -> np.ndarray:
    """The log odds of each step at each place. Timing that recordings do not share gives odds near 1."""
    share = (member.sum(0) + 1) / (member.sum(0) + 1).sum()
    counts = corpus.places.T @ member + share
    odds = counts / counts.sum(1, keepdims=True) / share
    return np.asarray(np.log(odds) / corpus.pace if corpus.whole else np.zeros_like(odds), np.float32)


def fit_chain(corpus: Corpus, labels: np.ndarray, steps: int, *, phased: bool) -> Chain:
    """Passes may have NO_LABEL throughout. Unless it is `phased`, a step looks the same from start to end.

    Each count starts from one case, spread evenly over the steps.
    """
    member = (labels[:, None] == np.arange(steps)).astype(np.float32)
    moves = corpus.moves(labels, steps)
    firsts, lasts = member[corpus.edges[:-1]].sum(0, dtype=float), member[corpus.edges[1:] - 1].sum(0, dtype=float)
    visits = moves.sum(0) + firsts
    length = (member.sum(0) + member.sum() / visits.sum()) / (visits + 1)
    phases = round(corpus.tuning.phases)
    advance = np.minimum(phases / length, 0.95)
    onward = moves + (1 - np.eye(steps)) / steps
    transitions = onward / np.maximum(onward.sum(1, keepdims=True), 1e-30)
    first, last = ((counts + 1 / steps) / (counts.sum() + 1) for counts in (firsts, lasts))
    weights, bias = _scorer(corpus, labels, steps, phased)
    bias = np.broadcast_to(bias, (phases, steps)).copy()
    return Chain(weights, bias, _by_place(corpus, member), transitions, first, last, advance, corpus.tuning.jump)


def posterior_of(corpus: Corpus, chain: Chain) -> np.ndarray:
    """Over steps: (rows, steps)."""
    return np.concatenate([chain.posterior(corpus.rows[one], corpus.places[one]).sum(1) for one in corpus.passes])
