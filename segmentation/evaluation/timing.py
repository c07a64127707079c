"""How far off a result's times are, which is what a time study depends on. docs/results.md defines each figure."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from segmentation.evaluation.matching import Matching, Pair, matched
from segmentation.segments import Segments

_TOLERANCES_S = (0.25, 0.5, 1.0)


def _on_one_clock(truth: Segments, found: Segments, timed: bool) -> tuple[np.ndarray, np.ndarray]:
    if not timed:
        return truth.frames, found.frames
    return truth.edges if truth.seconds is not None else np.interp(truth.frames, found.frames, found.edges), found.edges


def timing_errors(activities: Sequence[Sequence[Pair]], matching: Matching) -> dict[str, Any]:
    """In seconds if every result has them, and otherwise in frames. A boundary that was not found is infinitely far."""
    pairs = [
        (truth, found if names is None else found.renamed(names))
        for some, names in matched(activities, matching)
        for truth, found in some
    ]
    timed = all(found.seconds is not None for _, found in pairs)
    errors, durations = [np.zeros(0)], defaultdict(list)
    for truth, found in pairs:
        true_edges, edges = _on_one_clock(truth, found, timed)
        for step in np.unique(truth.labels).tolist():
            is_true, is_found = truth.labels == step, found.labels == step
            starts, wanted = np.r_[-np.inf, edges[1:-1][is_found[1:]], np.inf], true_edges[1:-1][is_true[1:]]
            after = np.searchsorted(starts, wanted)
            errors.append(np.minimum(starts[after] - wanted, wanted - starts[after - 1]))
            durations[step].append([is_true.sum(), np.diff(true_edges)[is_true].sum(), np.diff(edges)[is_found].sum()])

    every = np.concatenate(errors)
    found_errors = every[np.isfinite(every)]
    boundaries: dict[str, Any] = {"count": len(every), "missed": len(every) - len(found_errors)}
    boundaries["median_error"] = round(float(np.median(found_errors)), 3) if len(found_errors) else None
    for tolerance in _TOLERANCES_S if timed and len(every) else ():
        boundaries[f"within_{tolerance:g}s"] = round(100 * float(np.mean(every <= tolerance + 1e-6)), 2)
    steps = {}
    for step, rows in sorted(durations.items()):
        count, true, got = np.array(rows).T
        figures = {"true_duration": true.sum(), "bias": (got - true).sum(), "error": np.abs(got - true).sum()}
        steps[step] = {name: round(float(total / count.sum()), 3) for name, total in figures.items()}
    return {"unit": "s" if timed else "frames", "boundaries": boundaries, "durations": steps}
