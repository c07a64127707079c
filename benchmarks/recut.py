"""Three harder sets from a labelled set of videos: python -m benchmarks.recut SET DEST

`recut` has each recording as 4 s of each step, shuffled, with three steps repeated. `hour` is one recording
of 40 cycles, each taken from a random recording, with an idle gap after each. `wide` has the recordings
at half the width of a fixed, cluttered picture.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

from segmentation.video.synthetic import write_video

FPS, SIZE = 15, (288, 192)


def load(folder, size=SIZE, videos=None):
    """Each recording as a list of (label, pictures)."""
    rows = defaultdict(list)
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        rows[row["video"]].append((row["label"], *(round(float(row[edge]) * FPS) for edge in ("start_s", "end_s"))))
    recordings = {}
    for video in videos or rows:
        with av.open(str(folder / "videos" / video)) as container:
            every = round(container.streams.video[0].average_rate / FPS)
            frames = (frame for index, frame in enumerate(container.decode(video=0)) if index % every == 0)
            pictures = [frame.reformat(*size, "rgb24").to_ndarray() for frame in frames]
        recordings[video] = [(label, pictures[start:end]) for label, start, end in rows[video]]
    return recordings


def excerpt(step, seconds, rng):
    label, pictures = step
    start = rng.integers(max(len(pictures) - int(seconds * FPS), 0) + 1)
    return label, pictures[start : start + int(seconds * FPS)]


def idle(steps, rng):
    """The recording's median picture, in which the hands have melted away, under camera noise."""
    still = np.median([picture for _, pictures in steps for picture in pictures[::60]], axis=0)
    noisy = [(still + rng.normal(0, 2, still.shape)).clip(0, 255).astype(np.uint8) for _ in range(8)]
    return "background", [noisy[index] for index in rng.integers(8, size=int(rng.uniform(5, 25) * FPS))]


def save(folder, recordings, preset="superfast"):
    lines = ["video,label,start_frame,end_frame"]

    def frames(video, steps):
        end = 0
        for label, pictures in steps:
            start = end
            for picture in pictures:
                end += 1
                yield picture
            lines.append(f"{video},{label},{start},{end}")

    for video, steps in recordings.items():
        write_video(folder / "videos" / video, frames(video, steps), fps=FPS, preset=preset)
    (folder / "labels.csv").write_text("\n".join(lines))


def shuffled(recordings, rng):
    recut = {}
    for video, steps in recordings.items():
        order = rng.permutation([*range(len(steps)), *rng.integers(len(steps), size=3)])
        recut[video] = [excerpt(steps[index], 4, rng) for index in order]
    return recut


def in_a_wide_shot(recordings, rng):
    backdrop = rng.integers(256, size=(SIZE[1] // 8, SIZE[0] // 8, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1)

    def placed(pictures):
        for picture in pictures:
            shot = backdrop.copy()
            shot[SIZE[1] // 3 :, SIZE[0] // 3 :][: SIZE[1], : SIZE[0]] = picture
            yield shot

    return {video: [(label, placed(pictures)) for label, pictures in steps] for video, steps in recordings.items()}


def main(source, destination):
    recordings, rng = load(source), np.random.default_rng(0)
    save(destination / "recut", shuffled(recordings, rng))
    shift = []
    for video in rng.choice(list(recordings), 40):
        shift += [excerpt(step, rng.uniform(5, 8.5), rng) for step in recordings[video]] + [
            idle(recordings[video], rng)
        ]
    save(destination / "hour", {"shift.mp4": shift})
    save(destination / "wide", in_a_wide_shot(recordings, rng))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
