"""What each part and constant of the default method earns: python -m benchmarks.ablation DATA [--part NAME]

`parts` removes each component in turn, and `constants` moves each by 30% either way. Cells are the change in the mean
MoF / mIoU / F1@50 over the sets, and the set that lost most MoF. `nights` adds a tenth to an archive, and gives the
share of the old frames that keep their label.
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np

import segmentation
from benchmarks.accuracy import find_sets
from benchmarks.teaching import LabelledSet, quietly
from segmentation.archive.results.stored import StoredRows
from segmentation.evaluation.metrics import score
from segmentation.execution.inline import InlineEngine
from segmentation.methods.consensus import description, model, refinement, stages, survey
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.protocol import Workload
from segmentation.methods.rows import unpool
from segmentation.progress import Progress
from segmentation.segments import Segments
from segmentation.settings import MethodSettings
from segmentation.storage.out.runs import Out

# These act only when the number of steps is open, and these only on warnings.
OF_THE_COUNT, OF_WARNINGS = {"fewer", "usual_steps"}, {"doubtful", "apart"}


def without_view(view):
    whole = description.Description.with_direction
    return patch.object(
        description.Description, "with_direction", lambda own, rows: whole(own, rows) * (own.views != view)
    )


def with_jump(jump):
    return patch.object(survey, "with_order", lambda corpus, seed: replace(corpus, jump=jump))


# Each is constants to set, or a function that gives a patch.
PARTS = {
    "time scale": {"aligned": np.inf},
    "rhythm": lambda: without_view(description.RHYTHM),
    "direction": lambda: without_view(description.DIRECTION),
    "squashing": {"squash": 0.01},
    "centring": {"centring": 0},
    "whitening": {"whitening": 0},
    "order in aligning": lambda: with_jump(1.0),
    "noticing a free order": lambda: with_jump(Tuning().jump),
    "neighbours in time": {"neighbours": 1e-4},
    "clusters of looks alone": {"white": -1},
    "overshoot and merging": {"overshoot": 0},
    "adjacency in merging": {"adjacency": 0},
    "the vote": {"members": 1},
    "phases": {"phases": 1},
    "place in the recording": lambda: patch.object(
        refinement, "_by_place", lambda corpus, member: np.zeros((corpus.places.shape[1], member.shape[1]), "f")
    ),
    "sharp boundaries": lambda: patch.object(
        model, "sharpen", lambda labels, size, rows: unpool(labels, size, len(rows))
    ),
}


def trial(draft, truth, change, asked, seed):
    """In a process of its own. The searches that only give warnings are left out."""
    result, change = (out := Out(draft)).current(), PARTS[change] if isinstance(change, str) else change
    recordings = [StoredRows(result, out.store).features(item) for item in result.items]
    steps = len({label for one in truth.values() for label in one.labels}) if asked else None
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(stages, halves=lambda *_: [], find_procedures=lambda *_: None))
        if callable(change):
            stack.enter_context(change())
        engine = stack.enter_context(closing(InlineEngine(Progress(quiet=True))))
        workload = Workload(recordings, MethodSettings(steps=steps, seed=seed), engine)
        found = stages.fit(workload, {}, Tuning() if callable(change) else Tuning(**change)).segments
    scores = score([[(truth[video], found[video]) for video in truth]])
    return [scores[metric] for metric in ("mof", "miou", "f1@50")]


class Trials:
    def __init__(self, sets, seeds, pool):
        self._names, self._seeds, self._pool, self._defaults = list(sets), seeds, pool, {}
        self._sets = [(data.draft, {v: Segments.from_rows(t) for v, t in data.truth.items()}) for data in sets.values()]

    def _scores(self, change, asked):
        futures = [[self._pool.submit(trial, *one, change, asked, s) for s in range(self._seeds)] for one in self._sets]
        return np.mean([[future.result() for future in own] for own in futures], axis=1)

    def cell(self, change, *, asked=True):
        if asked not in self._defaults:
            self._defaults[asked] = self._scores({}, asked)
        gains = self._scores(change, asked) - self._defaults[asked]
        worst = gains[:, 0].argmin()
        return " / ".join(f"{gain:+.1f}" for gain in gains.mean(0)) + f" | {self._names[worst]} {gains[worst, 0]:+.0f}"


def frames_kept(data, steps):
    files = sorted(data.source.iterdir())
    source, out = data.work / f"growing-{steps}", data.work / f"nights-{steps}"
    source.mkdir()
    for tonight in (files[: -max(len(files) // 10, 1)], files):
        for file in tonight:
            if not (source / file.name).exists():
                shutil.copy(file, source)
        quietly(segmentation.discover, source, out, steps=steps, pictures=False)
    return 100 * segmentation.runs(out)[0]["activities"]["default"]["frames_kept"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", nargs="+", choices=["parts", "constants", "nights"], default=["parts", "constants"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        found = (one for one in find_sets(arguments.data) if one[2].name != "groundTruth")
        sets = {name: LabelledSet(sources[0], labels, Path(work, name)) for name, sources, labels in found}
        trials = Trials(sets, arguments.seeds, pool)
        for part in PARTS if "parts" in arguments.part else ():
            print(part, trials.cell(part), sep=" | ", flush=True)
        for name, value in Tuning()._asdict().items() if "constants" in arguments.part else ():
            if name not in OF_WARNINGS:
                cells = (trials.cell({name: value * by}, asked=name not in OF_THE_COUNT) for by in (0.7, 1.3))
                print(name, *cells, sep=" | ", flush=True)
        for name, data in sets.items() if "nights" in arguments.part else ():
            if len(data.truth) > 1:
                steps = len(np.unique(np.concatenate(list(data.truth.values()))))
                print(name, *(f"{frames_kept(data, own):.1f}" for own in (steps, None)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
