"""What is settled before the search: the time scale, the number of steps, and how rows are described."""

from collections.abc import Sequence

import numpy as np

from segmentation.methods.consensus.count import choose_count
from segmentation.methods.consensus.description import Sample, describe
from segmentation.methods.consensus.pace import count_cycles, cycles_within
from segmentation.methods.consensus.sharing import with_order
from segmentation.methods.consensus.trust import halves, labels_from, trust_in
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.rows import Scaler


def survey(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], steps: int | None, seed: int, tuning: Tuning, had: int = 0
) -> tuple[Scaler, Sample, int]:
    """`recordings` may load on demand. Without `steps`, the number that the last run `had` is kept if it is as good."""
    scaler, rows, usual = Scaler.fit(recordings), float(np.median(lengths)), round(tuning.usual_steps)

    def at_pace_of(count: int) -> Sample:
        cycles = count_cycles(recordings, scaler, rows, min(count, usual), tuning, seed)
        sample = describe(recordings, scaler, rows / cycles / count, cycles == 1, tuning)
        if cycles > 1 and (more := cycles_within(sample.corpus, count)) > 1:
            sample = describe(recordings, scaler, rows / cycles / more / count, False, tuning)
        return sample._replace(corpus=with_order(sample.corpus, seed))

    sample = at_pace_of(steps or usual)
    count = steps or choose_count(sample.corpus, seed, had)
    return scaler, sample if count == (steps or usual) else at_pace_of(count), count


def outline(
    recordings: Sequence[np.ndarray], lengths: Sequence[int], steps: int | None, seed: int
) -> tuple[Scaler, int, bool]:
    """What the published methods cannot tell for themselves: how many steps, and whether any are shared."""
    scaler, sample, count = survey(recordings, lengths, steps, seed, Tuning())
    answers = [labels_from(sample, count, seed, half) for half in halves(sample, seed)]
    return scaler, count, trust_in(sample, answers)[1]
