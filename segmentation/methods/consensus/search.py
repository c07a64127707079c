"""The search for steps: refine many starts, then refine what they agree on."""

from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.moves import repair
from segmentation.methods.consensus.pieces import Cutter
from segmentation.methods.consensus.projection import Sample
from segmentation.methods.consensus.starts import Starts
from segmentation.methods.rows import kmeans
from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.methods.semi_markov.refinement import Solution, refine

# A small sample gets more starts: it needs them more, and they cost less.
_FEWEST_STARTS, _MOST_STARTS, _ROWS_IN_ALL_STARTS = 19, 46, 120_000
_START_ROUNDS, _FINAL_ROUNDS = 3, 5
# Held-out likelihood ranks close answers badly, so only a gap of many nats a step silences a start.
_CLEAR_GAP = 9.0
# In nats a step, if every step came back once; and the most that is charged, as some work does repeat.
_RETURN_COST, _MOST_RETURN_COST = 30.0, 10.0
_VOTE_PIECES_PER_STEP = 3.0


class Consensus(NamedTuple):
    solution: Solution
    members: list[Solution]
    weights: np.ndarray


def _merit(corpus: Corpus, solution: Solution) -> float:
    """The fit, less a cost for steps that come back within a recording.

    The chain forgets all but the last step, so it cannot hold that against an answer itself. Of two answers
    that fit alike, the one with more returns has usually cut one step up and run two others together.
    """
    starts = corpus.runs(labels := solution.labels)[:-1]
    returns = len(starts) - len(np.unique(corpus.owner[starts] * len(labels) + labels[starts]))
    cost = min(_RETURN_COST * returns * corpus.pace / len(labels), _MOST_RETURN_COST)
    return solution.fit - cost if corpus.whole else solution.fit


def search(sample: Sample, steps: int, seed: int) -> Consensus:
    corpus = sample.corpus
    starts = Starts(corpus, np.random.default_rng(seed))
    count = min(max(_ROWS_IN_ALL_STARTS // len(corpus.rows), _FEWEST_STARTS), _MOST_STARTS)
    members = [refine(corpus, labels, steps, _START_ROUNDS) for labels in starts(steps, count)]
    merits = np.array([_merit(corpus, member) for member in members])
    weights = np.exp((merits - merits.max()) / _CLEAR_GAP)
    weights /= weights.sum()
    votes = np.hstack([np.float32(np.sqrt(w)) * member.posterior for w, member in zip(weights, members, strict=True)])
    pieces = Cutter(corpus.holding(votes))(_VOTE_PIECES_PER_STEP)
    agreed = kmeans(pieces.means, steps, seed, weights=pieces.lengths, tries=20).labels_
    solution = refine(corpus, np.repeat(agreed, pieces.lengths), steps, _FINAL_ROUNDS)
    if solution.fit < (best := max(members, key=lambda member: member.fit)).fit - _CLEAR_GAP:
        solution = refine(corpus, best.labels, steps, _FINAL_ROUNDS)
    return Consensus(repair(sample, solution, steps), members, weights)
