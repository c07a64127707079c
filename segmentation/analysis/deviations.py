"""The recordings that deviate from the rest, and why.

Each finding is scored by its surprise: minus the logarithm of how often the other passes do the same.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segmentation.analysis.passes import Pass
from segmentation.segments import BACKGROUND, Segments

# What more than this share of the other passes do too is a variant, not a deviation.
_RARE = 0.2
_FEWEST_OTHERS = 3
# A step is slow from this many times its median and this many robust deviations, on a log scale.
_SLOW, _FAR, _LEAST_SPREAD = 1.5, 3.0, 0.1
# A recording is unlike the others if this share of the steps have findings.
_MOSTLY_WRONG = 0.5


class Deviation(NamedTuple):
    """`kind` is missing, repeated, order, slow or unlike. `start` and `end` are where to look."""

    kind: str
    label: str | None
    score: float
    reason: str
    start: float
    end: float


def _surprise(alike: int, others: int) -> float | None:
    rare = others >= _FEWEST_OTHERS and alike <= _RARE * others
    return math.log((others + 1) / (alike + 0.5)) if rare else None


def _far_surprise(deviations: float) -> float:
    """Under a heavy tail, since durations have one."""
    return 3 * math.log1p(deviations**2 / 5)


def _middle_and_spread(values: np.ndarray) -> tuple[float, float]:
    middle = float(np.median(values))
    return middle, max(1.4826 * float(np.median(np.abs(values - middle))), _LEAST_SPREAD)


class _Norms:
    """What the complete passes usually do."""

    def __init__(self, passes: list[Pass], unit: str) -> None:
        self.unit = unit
        orders = Counter(tuple(one.labels) for one in passes if one.complete)
        self.passes = orders.total()
        self.at_least = Counter[tuple[str, int]]()
        self.before = Counter[tuple[str, str]]()
        for order, count in orders.items():
            for label, times in Counter(order).items():
                self.at_least.update({(label, n + 1): count for n in range(times)})
            firsts = list(dict.fromkeys(order))
            self.before.update({(a, b): count for i, a in enumerate(firsts) for b in firsts[i + 1 :]})
        durations = defaultdict(list)
        for one in passes:
            for label, duration in zip(one.labels, one.durations, strict=True):
                durations[label].append(duration)
        common = (label for label, values in durations.items() if len(values) > _FEWEST_OTHERS)
        self.durations = {label: _middle_and_spread(np.log(durations[label])) for label in common}
        self.steps = list(durations)

    def of_order(self, labels: tuple[str, ...]) -> list[tuple[str, str, float, str, int, int]]:
        """Kind, step, score, reason, and the first and last step to look at."""
        found, counts, others = [], Counter(labels), self.passes - 1
        first = {label: labels.index(label) for label in counts}
        for label in self.steps:
            having = self.at_least[label, 1]
            if not (times := counts[label]):
                if score := _surprise(others - having, others):
                    after = sum(self.before[step, label] > self.before[label, step] for step in counts)
                    reason = f"{label} is missing; {having:,} of {others:,} others have it"
                    found.append(("missing", label, score, reason, after - 1, after))
            elif times > 1 and (score := _surprise(alike := self.at_least[label, times] - 1, having - 1)):
                reason = f"{label} is repeated, {times} times in all; {alike:,} of {having - 1:,} others do that"
                again = labels.index(label, first[label] + 1)
                found.append(("repeated", label, score, reason, again, again))
        swaps = []
        for a, b in ((a, b) for a in first for b in first if first[a] < first[b]):
            alike, usual = self.before[a, b] - 1, self.before[b, a]
            if score := _surprise(alike, alike + usual):
                swaps.append((score, a, b, usual, alike + usual))
        while swaps:  # one step out of place inverts many pairs, and is one finding
            blamed = Counter(step for _, a, b, *_ in swaps for step in (a, b)).most_common(1)[0][0]
            score, a, b, usual, both = max(swap for swap in swaps if blamed in swap[1:3])
            reason = f"{a} comes before {b}, out of order; {usual:,} of {both:,} others have it after"
            found.append(("order", blamed, score, reason, first[a], first[b]))
            swaps = [swap for swap in swaps if blamed not in swap[1:3]]
        return found

    def slow(self, one: Pass) -> Iterator[Deviation]:
        for label, start, duration in zip(one.labels, one.starts, one.durations, strict=True):
            middle, spread = self.durations.get(label, (math.inf, 1))
            if (excess := math.log(duration) - middle) >= max(math.log(_SLOW), _FAR * spread):
                usual = f"{math.exp(excess):.1f} times the usual {math.exp(middle):,.1f} {self.unit}"
                reason = f"{label} is unusually long: {duration:,.1f} {self.unit}, {usual}"
                yield Deviation("slow", label, _far_surprise(excess / spread), reason, start, start + duration)


def _unlike(segments: dict[str, Segments], findings: dict[str, list[Deviation]], steps: int) -> dict[str, Deviation]:
    """Recordings that the steps fit far worse than the rest, or in which most of the steps are amiss."""
    idle = [np.diff(s.frames)[s.labels == BACKGROUND].sum() / s.frames[-1] for s in segments.values()]
    doubt = [1 - s.mean_confidence for s in segments.values()]
    found = {}
    for values, what in (
        (idle, "{:.0%} of it is no step, against a usual {:.0%}"),
        (doubt, "its labels are {:.0%} in doubt, against a usual {:.0%}"),
    ):
        middle, spread = _middle_and_spread(np.array(values))
        for video, value in zip(segments, values, strict=True):
            if len(segments) > _FEWEST_OTHERS and value - middle >= _FAR * spread:
                found[video] = (_far_surprise((value - middle) / spread), what.format(value, middle))
    for video, own in findings.items():
        if len(amiss := {finding.label for finding in own}) > max(_MOSTLY_WRONG * steps, 2):
            found[video] = (0.0, f"{len(amiss)} of the {steps} steps are missing or amiss")
    unlike = {}
    for video, (score, why) in found.items():
        worst = max([score, *(finding.score for finding in findings.get(video, ()))])
        end = float(segments[video].edges[-1])
        unlike[video] = Deviation("unlike", None, worst + 1, f"unlike all the others: {why}", 0.0, end)
    return unlike


def video_score(findings: list[Deviation]) -> float:
    """The worst finding, and a little for each further one."""
    return sum(finding.score / 4**rank for rank, finding in enumerate(findings[:8]))


def find_deviations(segments: dict[str, Segments], passes: list[Pass], unit: str) -> dict[str, list[Deviation]]:
    """The deviating recordings, the worst first, and for each its findings, the worst first."""
    norms, findings, by_order = _Norms(passes, unit), defaultdict[str, list[Deviation]](list), {}
    for one in passes:
        findings[one.video] += norms.slow(one)
        if one.complete and one.labels:
            if (order := tuple(one.labels)) not in by_order:
                by_order[order] = norms.of_order(order)
            for kind, label, score, reason, first, last in by_order[order]:
                first, last = max(first, 0), min(last, len(order) - 1)
                span = one.starts[first], one.starts[last] + one.durations[last]
                findings[one.video].append(Deviation(kind, label, score, reason, *span))
    single = Counter(one.video for one in passes)
    of_one_pass = {video: found for video, found in findings.items() if single[video] == 1}
    for video, finding in _unlike(segments, of_one_pass, len(norms.steps)).items():
        findings[video].append(finding)
    ranked = {video: sorted(found, key=lambda f: -f.score) for video, found in findings.items() if found}
    return dict(sorted(ranked.items(), key=lambda item: (-video_score(item[1]), item[0])))
