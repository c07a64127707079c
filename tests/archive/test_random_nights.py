"""Whatever happens from night to night, no name or label is lost, or comes to mean another step.

The long form: ACTIONSEG_HISTORIES=60.
"""

import itertools
import os
import random
import shutil

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from tests.helpers import damage, frame_labels, killed_after, npy, recording, table, write_labels

HISTORIES, EVENTS = int(os.environ.get("ACTIONSEG_HISTORIES", 1)), 22
STEPS = range(4)
OPTIONS = {"steps": 4, "feature_fps": 10, "group_by": "folder", "keep_runs": 3}


class Station:
    """The archive, and what its user knows: each frame's true step, what they call it, and what they labelled."""

    def __init__(self, folder, seed):
        self.source, self.out, self.folder = folder / "in", folder / "out", folder
        self.rng, self.serial = random.Random(seed), itertools.count(1000 * seed)
        self.truth, self.called, self.labelled = {}, {}, {}
        self.file, self.rows = folder / "labels.csv", {}
        (self.source / "line").mkdir(parents=True)
        for _ in range(6):
            self.add()
        self.night(**OPTIONS)

    def night(self, **options):
        """Any of the usual options may be forgotten."""
        usual = OPTIONS | ({"labels": self.file} if self.file.exists() else {})
        recalled = {name: value for name, value in usual.items() if self.rng.random() < 0.3}
        segmentation.discover(self.source, self.out, allow_shrink=True, quiet=True, **recalled | options)

    def check(self, *, all_shown=True):
        found = frame_labels(self.out)
        for video in found.keys() & self.truth.keys() if all_shown else ():
            if video in self.labelled:
                assert found[video].tolist() == [self.called[step] for step in self.labelled[video]]
            for step in STEPS:
                labels, counts = np.unique(found[video][self.truth[video] == step], return_counts=True)
                shown = labels[counts.argmax()]
                assert shown == self.called[step] if step in self.called else shown.startswith("step-")
        if all_shown:
            assert found.keys() == self.truth.keys()
        for step, name in self.called.items():
            steps = np.concatenate([self.truth[video][found[video] == name] for video in self.truth])
            assert (steps == step).sum() >= 0.6 * len(steps), name
        assert all(row["end_s"] == row["end_frame"] / 10 and row["activity"] == "line" for row in table(self.out))

    def some_video(self):
        return self.rng.choice(sorted(self.truth))

    def film(self, video):
        rows, self.truth[video] = recording(np.random.default_rng(next(self.serial)), STEPS, lengths=(20, 36))
        (self.source / video).write_bytes(npy(rows))
        self.labelled.pop(video, None)

    def add(self):
        self.film(f"line/r{next(self.serial)}.npy")

    def replace(self):
        self.film(self.rng.choice(sorted(self.labelled) or [self.some_video()]))

    def delete(self):
        (self.source / (video := self.some_video())).unlink()
        del self.truth[video]
        self.labelled.pop(video, None)
        if len(self.truth) < 5:
            self.add()

    def touch(self):
        for path in self.source.rglob("*.npy"):
            os.utime(path)

    def shown_as(self, step):
        video = self.some_video()
        frames = np.flatnonzero(self.truth[video] == step)
        return self.called.get(step, str(frame_labels(self.out)[video][frames[len(frames) // 2]]))

    def name(self):
        step, name = self.rng.choice(STEPS), f"name {next(self.serial)}"
        segmentation.name(self.out, {self.shown_as(step): name})
        self.called[step] = name
        self.check()

    def swap(self):
        if len(self.called) > 1:
            a, b = self.rng.sample(sorted(self.called), 2)
            segmentation.name(self.out, {self.called[a]: self.called[b], self.called[b]: self.called[a]})
            self.called[a], self.called[b] = self.called[b], self.called[a]
            self.check()

    def merge_and_undo(self):
        a, b = map(self.shown_as, self.rng.sample(STEPS, 2))
        segmentation.name(self.out, {a: b})
        self.add()
        self.night()
        segmentation.name(self.out, {b: ""})
        self.check()

    def teach(self):
        """In today's names. The rows that are in the file already stay as they were written, or it is a new file."""
        if self.rng.random() < 0.3:
            self.file, self.rows = self.folder / f"labels-{next(self.serial)}.csv", {}
        self.called = {step: self.called.get(step, f"word {next(self.serial)}") for step in STEPS}
        steps = self.truth[video := self.some_video()]
        self.labelled[video] = np.r_[steps[:2], steps[:-2]]
        self.rows[video] = [self.called[step] for step in self.labelled[video]]
        self.night(labels=write_labels(self.file, self.rows))

    def teach_with_an_export(self):
        if self.labelled:
            self.file = self.folder / f"export-{next(self.serial)}.csv"
            segmentation.export(self.out, self.file, format="csv")
            steps = {name: step for step, name in self.called.items()}
            self.rows = frame_labels(self.out)
            self.labelled = {video: [steps[name] for name in names] for video, names in self.rows.items()}
            self.night(labels=self.file)

    def lose_the_label_file(self):
        self.file.unlink(missing_ok=True)

    def other_steps(self):
        self.night(steps=self.rng.choice([1, 2, 3, 7]))
        self.check(all_shown=False)
        self.night(steps=4)

    def damage(self):
        files = sorted(path for path in self.out.rglob("[!.]*") if path.is_file() and "cache" not in path.parts)
        newest = [path for path in files if path.parent == max((self.out / "runs").iterdir())]
        damage(self.rng.choice(files + 3 * newest), self.rng.choice(["deleted", "truncated", "zeroed"]))

    def lose_the_runs(self):
        shutil.rmtree(self.out / "runs")

    def damage_the_cache(self):
        for video in self.truth.keys() & {row["video"] for row in table(self.out)}:
            items = table(self.out / "runs" / segmentation.runs(self.out)[0]["run"], "videos.parquet")
            key = next(item["key"] for item in items if item["video"] == video)
            damage(self.out / f"cache/{key}.safetensors", "zeroed")
        self.add()

    def kill(self):
        self.add()
        with killed_after(self.rng.randrange(18)):
            self.night()

    def restore(self):
        try:
            segmentation.runs(self.out, restore=self.rng.choice(segmentation.runs(self.out))["run"])
        except ActionsegError as error:
            assert "damaged" in str(error) or "does not exist" in str(error)
        self.night(steps=4)


HAPPENINGS = (
    "add add delete replace replace touch name name name swap merge_and_undo teach teach_with_an_export "
    "lose_the_label_file other_steps damage damage lose_the_runs damage_the_cache kill restore"
).split()


@pytest.mark.parametrize("seed", range(HISTORIES))
@pytest.mark.slow
def test_random_nights(tmp_path, seed):
    station = Station(tmp_path, seed)
    for _ in range(EVENTS):
        print(happening := station.rng.choice(HAPPENINGS))
        getattr(station, happening)()
        station.night()
        station.check()
