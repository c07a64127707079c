"""The default method's model: how it is put together from the members' answers, and how it labels a recording."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.background import Background, find_background
from segmentation.methods.consensus.boundaries import sharpen
from segmentation.methods.consensus.chain import Chain
from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.count import idle_joins
from segmentation.methods.consensus.description import LOOKS, Description, Sample
from segmentation.methods.consensus.merging import joins
from segmentation.methods.consensus.refinement import fit_chain, posterior_of, states_of
from segmentation.methods.consensus.search import Member, side_members, vote
from segmentation.methods.nesting import groups_after
from segmentation.methods.rows import places, relative_time, unpool


class Voter(NamedTuple):
    """A member's chain, and for each of its clusters the share that each of the model's steps has in it."""

    chain: Chain
    label_map: np.ndarray


class StepModel(NamedTuple):
    """A state is a phase of one of the chain's steps. `joins` has the (kept, gone) pairs of states that make nested
    answers, and `groups` the state that stands for each one's step in the answer that is chosen.
    """

    description: Description
    chain: Chain
    background: Background
    ensemble: tuple[Voter, ...]
    joins: np.ndarray
    groups: np.ndarray
    shared: bool

    def label(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's state or NO_LABEL, and its confidence: the geometric mean of posterior and members' votes."""
        described, size = self.description(rows), self.description.size
        place = places(relative_time(len(described.rows)))
        by_phase = self.chain.posterior(described.rows, place)
        posterior = by_phase.sum(1)
        steps = posterior.argmax(1)

        votes = np.mean([chain.posterior(described.rows, place).sum(1) @ shares for chain, shares in self.ensemble], 0)
        confidence = (posterior * votes)[np.arange(len(steps)), steps].clip(0, 1) ** 0.5 * (1 if self.shared else 0.5)

        steps[self.background.rows(described.looks, described.activity, steps)] = NO_LABEL
        steps = sharpen(steps, size, described.sharp)
        phases = by_phase.argmax(1)[np.arange(len(rows)) // size, steps]
        states = np.where(steps == NO_LABEL, NO_LABEL, phases * posterior.shape[1] + steps)
        return states, unpool(confidence, size, len(rows))


def carried_on(sample: Sample, before: Mapping[int, np.ndarray]) -> np.ndarray | None:
    """From last run's row labels of some recordings, labels for all of the sample. None if most of it is new."""
    corpus, size = sample.corpus, sample.description.size
    labels = np.full(len(corpus.rows), NO_LABEL)
    for (recording, first), rows in zip(sample.origins, corpus.passes, strict=True):
        if (old := before.get(recording)) is not None:
            middles = (first + np.arange(rows.stop - rows.start)) * size + size // 2
            labels[rows] = old[middles.clip(max=len(old) - 1)]
    seen = labels != NO_LABEL
    if seen.mean() < 0.5:
        return None
    chain = fit_chain(corpus, labels, labels.max() + 1, phased=True)
    return np.where(seen, labels, posterior_of(corpus, chain).argmax(1))


def _phase_joins(corpus: Corpus, labels: np.ndarray) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The joins that make each step from its phases, cheapest first, and the state that then stands for each step."""
    steps, phases = labels.max() + 1, round(corpus.tuning.phases)
    states, roots, priced = states_of(corpus, labels, steps), np.arange(steps), []
    for step in range(steps):
        price = 0.0
        for kept, gone, error in joins(corpus, states, step + steps * np.arange(phases)):
            price, roots[step] = max(price, error), kept
            priced.append((price, kept, gone))
    return [(kept, gone) for _, kept, gone in sorted(priced, key=lambda join: join[0])], roots


def _voter(member: Member, labels: np.ndarray) -> Voter:
    together = np.full((len(member.chain.first), labels.max() + 1), 1e-6)
    np.add.at(together, (member.clusters, labels), 1)
    return Voter(member.chain, together / together.sum(1, keepdims=True))


def assemble(
    sample: Sample,
    members: Sequence[Member],
    before: np.ndarray | None,
    count: int,
    seed: int,
    *,
    asked: bool,
    shared: bool,
) -> StepModel:
    """Last run's labels, `before`, count for as much as all members.

    A `count` that was `asked` for includes background. Any other loses the steps that add little.
    """
    corpus = sample.corpus
    answers, weights = [member.labels for member in members], [1.0] * len(members)
    if before is not None:
        answers.append(before)
        weights.append(sum(weights))
    used, labels = np.unique(vote(corpus, answers, weights, count, seed), return_inverse=True)
    chain = fit_chain(corpus, labels, len(used), phased=True)
    background = find_background(sample, labels, count if asked else None)

    (pairs, roots), looks = _phase_joins(corpus, labels), corpus.view(LOOKS)
    coarser = [join[:2] for join in joins(looks, labels, np.setdiff1d(np.arange(len(used)), background.clusters))]
    applied = len(pairs) + (0 if asked else idle_joins(looks, labels, coarser))
    pairs += [(roots[kept], roots[gone]) for kept, gone in coarser]
    groups = groups_after(pairs[:applied], chain.bias.size)

    ensemble = tuple(_voter(member, labels) for member in members[: 2 * side_members(corpus.tuning)])
    return StepModel(
        sample.description, chain, background, ensemble, np.array(pairs, int).reshape(-1, 2), groups, shared
    )
