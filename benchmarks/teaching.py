"""Teaching by example on a folder of labelled sets: python -m benchmarks.teaching DATA [--part NAME ...]

Every run is `discover` with no option but `--labels`. It is scored by name, on the frames that it was not given.

`recordings` labels three whole recordings, spread evenly by name; two of five to eight, one of fewer, and the first
quarter of a single one. `answers` labels what the result asks for, until half as many segments are labelled, and then
as many. `corrections` names a draft's steps, and corrects one recording or one segment of it.
"""

import argparse
import io
import shutil
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import segmentation
from benchmarks.accuracy import find_sets, true_steps
from segmentation.archive.results.scoring import labelled_pairs
from segmentation.evaluation.matching import hungarian, shared_frames
from segmentation.evaluation.metrics import score
from segmentation.evaluation.timing import timing_errors
from segmentation.segments import UNKNOWN, Segments
from segmentation.settings import EvaluateSettings
from segmentation.storage.out.runs import Out
from tests.helpers import frame_labels, write_labels


def quietly(command, *arguments, **options):
    with redirect_stderr(io.StringIO()):
        return command(*arguments, **options)


class LabelledSet:
    """Its true labels, frame by frame, and an OUT with its draft, from which others take the features."""

    def __init__(self, source, labels, work):
        self.source, self.labels, self.work, self.draft = source, labels, work, work / "draft"
        quietly(segmentation.discover, source, self.draft, pictures=False)
        pairs = quietly(labelled_pairs, Out(self.draft), EvaluateSettings(labels=labels))[0]
        videos = sorted(frame_labels(self.draft))
        self.truth = {
            video: np.repeat(one.labels, np.diff(one.frames)) for video, (one, _) in zip(videos, pairs, strict=True)
        }

    def fresh(self, *, with_draft=False):
        shutil.rmtree(out := self.work / "out", ignore_errors=True)
        shutil.copytree(*((self.draft, out) if with_draft else (self.draft / "cache", out / "cache")))
        return out

    def chosen(self, draw=0):
        """Draw 0 is the one that is spread evenly. The others are at random."""
        videos = list(self.truth)
        if len(videos) == 1:
            frames = np.arange(len(labels := self.truth[videos[0]]))
            return {videos[0]: np.where(4 * frames // len(frames) == draw % 4, labels, UNKNOWN)}
        count = 3 if len(videos) >= 9 else 2 if len(videos) >= 5 else 1
        evenly = np.linspace(0, len(videos) - 1, count + 2).round()[1:-1].astype(int)
        indices = np.random.default_rng(draw).permutation(len(videos))[:count] if draw else evenly
        return {videos[index]: self.truth[videos[index]] for index in indices}

    def teach(self, out, given, **options):
        file = write_labels(self.work / "labels.csv", given, lambda video, label: label != UNKNOWN)
        return quietly(segmentation.discover, self.source, out, labels=file, pictures=False, **options)

    def scores(self, found, given):
        pairs = []
        for video, labels in self.truth.items():
            rest = np.flatnonzero(given[video] == UNKNOWN) if video in given else np.arange(len(labels))
            if len(rest := rest[rest < len(found[video])]):
                pairs.append((Segments.from_rows(labels[rest]), Segments.from_rows(found[video][rest])))
        figures = score([pairs], matching="none")
        return np.array([figures[metric] for metric in ("mof", "miou", "f1@50")])

    def stretched(self, given):
        """The baseline that reads no features: the MoF of the best labelled recording, stretched to fit."""
        examples = [labels[labels != UNKNOWN] for labels in given.values()]
        return max(
            self.scores({v: one[np.arange(len(t)) * len(one) // len(t)] for v, t in self.truth.items()}, given)[0]
            for one in examples
        )

    def miscalibration(self, out, given):
        """The mean distance from confidence to accuracy, over five equal groups of frames by confidence."""
        rows = []
        for video, found in Out(out).current().segments.items():
            frames = np.flatnonzero(given[video] == UNKNOWN) if video in given else np.arange(len(self.truth[video]))
            rows.append([found.confidence[found.index_at(frames)], found.at(frames) == self.truth[video][frames]])
        sure, right = np.hstack(rows)
        return 100 * np.mean([abs((sure - right)[group].mean()) for group in np.array_split(np.argsort(sure), 5)])

    def near_boundaries(self, out, given):
        segments = Out(out).current().segments
        pairs = [
            (Segments.from_rows(labels), segments[video]) for video, labels in self.truth.items() if video not in given
        ]
        return timing_errors([pairs], "none")["boundaries"].get("within_0.25s")


def segments_in(given):
    return sum(int((Segments.from_rows(labels).labels != UNKNOWN).sum()) for labels in given.values())


def recordings(data, arguments):
    """MoF, mIoU, F1@50; stretched; expected; miscalibration; seconds to learn and label one; boundaries in 0.25 s."""
    runs = []
    for draw in arguments.draws:
        for seed in range(arguments.seeds):
            given, out = data.chosen(draw), data.fresh()
            summary = data.teach(
                out, given, seed=seed, with_=arguments.streams and data.source.parent / arguments.streams
            )
            shutil.copytree(out / "cache", data.draft / "cache", dirs_exist_ok=True)
            stages, near = segmentation.runs(out)[0]["seconds"], data.near_boundaries(out, given)
            seconds = stages["fit"] + stages["label"] / len(data.truth)
            figures = data.scores(frame_labels(out), given)
            runs.append(
                [
                    *figures,
                    data.stretched(given),
                    100 * summary.expected_accuracy,
                    data.miscalibration(out, given),
                    seconds,
                    near or np.nan,
                ]
            )
    return np.mean(runs, 0)


def answers(data, arguments):
    """MoF with the whole recordings, with half as many segments and with as many; the worst loss over ten answers."""
    out, whole = data.fresh(), data.chosen()
    data.teach(out, whole)
    goal, budget = data.scores(frame_labels(out), whole)[0], segments_in(whole)
    out, given, curve, count = data.fresh(with_draft=True), {}, [(0, 0, 0.0)], 0
    while (used := segments_in(given)) < budget:
        limit, asked = budget / 2 if used < budget / 2 else budget, count
        for question in pq.read_table(out / "tables/questions/data.parquet").to_pylist()[
            : int(np.clip(budget // 5, 2, 10))
        ]:
            video, stretch = question["video"], slice(question["start_frame"], question["end_frame"])
            given.setdefault(video, np.full_like(data.truth[video], UNKNOWN))[stretch] = data.truth[video][stretch]
            count += 1
            if segments_in(given) >= limit:
                break
        if count == asked:
            break
        data.teach(out, given)
        curve.append((count, segments_in(given), data.scores(frame_labels(out), given)[0]))
    print("  answers (segments): MoF |", ", ".join(f"{n} ({used}): {mof:.0f}" for n, used, mof in curve[1:]))
    losses = [before[2] - after[2] for before in curve for after in curve if 0 < after[0] - before[0] <= 10]
    return [goal, next(mof for _, used, mof in curve if used >= budget / 2), curve[-1][2], max(0, *losses)]


def corrections(data, arguments):
    """MoF of the named draft; the mean and the least gain on the rest from a recording; the same from a segment."""
    shutil.rmtree(data.draft / "runs")
    steps = quietly(true_steps, data.source, data.labels, {})
    quietly(segmentation.discover, data.source, data.draft, steps=steps)
    draft = frame_labels(data.draft)
    names = hungarian(shared_frames((Segments.from_rows(data.truth[v]), Segments.from_rows(draft[v])) for v in draft))
    segmentation.name(data.draft, names)
    draft, gains = frame_labels(data.draft), []
    for draw in range(3):
        video, labels = next(iter(data.chosen(draw).items()))
        runs = Segments.from_rows(labels)
        segment = runs.index_at(np.arange(len(labels))) == runs.index_at(np.median(np.flatnonzero(labels != UNKNOWN)))
        for given in ({video: labels}, {video: np.where(segment, labels, UNKNOWN)}):
            data.teach(out := data.fresh(with_draft=True), given)
            gains.append(data.scores(frame_labels(out), given)[0] - data.scores(draft, given)[0])
    by_recording, by_segment = np.reshape(gains, (-1, 2)).T
    return [data.scores(draft, {})[0], by_recording.mean(), by_recording.min(), by_segment.mean(), by_segment.min()]


def main():
    parts = {part.__name__: part for part in (recordings, answers, corrections)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", help="only the sets of these names")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--draws", type=int, nargs="+", default=[0], help="which recordings are labelled")
    parser.add_argument("--with", dest="streams", help="a folder of each set, to be joined")
    arguments = parser.parse_args()
    tables = {part: [] for part in parts if part in arguments.part}
    for name, sources, labels in find_sets(arguments.data):
        if labels.name != "groundTruth" and name in (arguments.sets or [name]):
            with tempfile.TemporaryDirectory() as work:
                data = LabelledSet(sources[0], labels, Path(work))
                for part, rows in tables.items():
                    rows.append(parts[part](data, arguments))
                    print(part, name, *(f"{figure:.1f}" for figure in rows[-1]), sep=" | ", flush=True)
    for part, rows in tables.items():
        print(part, "mean", *(f"{figure:.1f}" for figure in np.mean(rows, 0)), parts[part].__doc__, sep=" | ")


if __name__ == "__main__":
    main()
