"""What labels make of a draft, the result that discovery gave: which of its steps they rename, and which stay."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.taught.marks import Marks
from segmentation.segments import BACKGROUND, UNKNOWN, Segments

# A step is shown once labels cover this share of one of its usual segments, or one of them lies within it.
_SHOWN = 0.5
# One that people have named takes more to rename or to move elsewhere: a whole segment gives two votes.
_OVERRULED = 5
# A step stands in for another that loses this share of its time in the recordings that have the first.
_STAND_IN = 0.4
# The share of the labels that must agree with the draft's steps, however those are called.
_AGREEING = 0.8
# Before any label, so many are taken to.
_TRUST = 4


class Fates(NamedTuple):
    """The draft's steps that are still `kept` as classes, and those that labels have left all but `untouched`."""

    kept: set[str]
    untouched: set[str]


def known(segments: Segments) -> Marks:
    """With one class for all that is labelled."""
    return Marks(np.where(segments.labels == UNKNOWN, NO_LABEL, 0), segments.edges)


def labels_in(segments: Mapping[str, Segments]) -> set[str]:
    return {label for own in segments.values() for label in own.labels.tolist()} - {UNKNOWN}


def shows_passes(truth: Mapping[str, Segments]) -> bool:
    """Whether most steps are labelled from end to end, beside their neighbours."""
    whole = {label for segments in truth.values() for label in segments.labels[known(segments).closed].tolist()}
    return 2 * len(whole) > len(labels_in(truth))


def _votes(truth: Mapping[str, Segments], draft: Mapping[str, Segments]) -> dict[str, Counter[str]]:
    """What the labels call each step. Only middles count, so a boundary that is a little off says nothing."""
    lengths, votes = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for segments in draft.values():
        for step, length in zip(segments.labels.tolist(), np.diff(segments.frames).tolist(), strict=True):
            lengths[step].append(length)
    usual = {step: np.median(own) for step, own in lengths.items()}
    for video in sorted(truth.keys() & draft.keys()):
        given, steps = truth[video], draft[video]
        for step, label in zip(steps.at(given.middles).tolist(), given.labels.tolist(), strict=True):
            votes[step][label] += 1
        for step, label, length in zip(steps.labels, given.at(steps.middles), np.diff(steps.frames), strict=True):
            votes[str(step)][str(label)] += min(length / usual[step], 1)
    return {
        step: Counter({label: n for label, n in votes[step].items() if label != UNKNOWN})
        for step in usual.keys() - {UNKNOWN}
    }


def _stands_in(step: str, meanings: Mapping[str, str], frames: list[Counter[str]]) -> bool:
    """Whether recordings have it in place of a labelled step, as when discovery tells two cameras apart.

    `frames` has each recording's, by what its steps mean.
    """
    having, lacking = ([own for own in frames if bool(own[step]) == has] for has in (True, False))
    for label in set(meanings.values()) if having and lacking else ():
        usual, beside = (np.mean([own[label] for own in some]) for some in (lacking, having))
        if usual - beside >= _STAND_IN * max(usual, np.mean([own[step] for own in having])):
            return True
    return False


def fates(truth: Mapping[str, Segments], draft: Mapping[str, Segments], named: Collection[str]) -> Fates:
    """A step goes if the labels call it by a new word. Taking some of it for another of the draft's only corrects it.

    A step that nobody has `named` or touched also goes if it stands in for a labelled one, or if labels in their own
    words show the draft to be poor.
    """
    votes, words = _votes(truth, draft), labels_in(truth)
    own_words = words.isdisjoint(votes.keys() - {BACKGROUND})
    renamed = set()
    for step, own in votes.items():
        needed = _SHOWN if step not in named or (own_words and shows_passes(truth)) else _OVERRULED
        if sum(own[word] for word in own.keys() - votes.keys()) >= needed:
            renamed.add(step)
    kept = votes.keys() - (renamed - words)
    untouched = {step for step in kept - words if votes[step].total() < (_OVERRULED if step in named else _SHOWN)}
    meanings = {step: votes[step].most_common(1)[0][0] for step in renamed - words}
    frames = [own.renamed(meanings).frames_by_label() for own in draft.values() if UNKNOWN not in own.labels]
    agreeing = sum(max(own.values(), default=0) for own in votes.values())
    total = sum(own.total() for own in votes.values())
    contradicted = own_words and agreeing + _TRUST < _AGREEING * (total + _TRUST)
    dropped = {step for step in untouched if step not in named and (contradicted or _stands_in(step, meanings, frames))}
    return Fates(kept - dropped, untouched - dropped)
