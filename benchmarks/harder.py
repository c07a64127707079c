"""Labelled sets that test the second paper's claims: python -m benchmarks.harder SET DEST

`wide` shows each recording at 288x192, drifting about in a cluttered 1280x720 picture. `reversed` has two classes
that differ only by the direction of time: a disc that grows, and the same frames backwards. `recut` has
the two test recordings, at their full size, as 4 s of each step in random order.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.recut import FPS, SIZE, load, save, shuffled

TEST = ["rec005.mp4", "rec010.mp4"]
WIDE = np.array([1280, 720])


def clutter(rng):
    """Shelves of parts: boxes, discs and rods of all colours, among them those of skin and steel."""
    picture = Image.new("RGB", tuple(WIDE), tuple(rng.integers(60, 160, 3)))
    pen = ImageDraw.Draw(picture)
    for _ in range(900):
        corner, tint = rng.uniform(-40, WIDE), (rng.random(3), (1, 0.7, 0.55), (1, 1, 0.95))[rng.integers(3)]
        box, colour = [*corner, *corner + rng.uniform(6, 90, 2)], tuple(int(c * rng.uniform(150, 160)) for c in tint)
        (pen.rectangle, pen.ellipse, pen.line)[rng.integers(3)](box, fill=colour, width=4)
    return np.asarray(picture)


def wide_shot(steps, rng):
    backdrop, phase, period = clutter(rng), rng.uniform(0, 7, 2), rng.uniform(7, 13, 2) * FPS
    frame = 0

    def placed(pictures):
        nonlocal frame
        for picture in pictures:
            x, y = ((np.sin(phase + frame / period) + 1) / 2 * (WIDE - SIZE)).astype(int)
            shot, frame = backdrop.copy(), frame + 1
            shot[y : y + SIZE[1], x : x + SIZE[0]] = picture
            yield shot

    return [(label, placed(pictures)) for label, pictures in steps]


def ripples(rng, segments=8):
    """A disc grows from nothing over and over, or shrinks likewise. Any one frame could be from either class."""
    distance = np.hypot(*(np.indices((96, 128)) - rng.uniform(35, 60, (2, 1, 1))))
    colours, steps = rng.integers(256, size=(2, 3)).astype(np.uint8) | np.array([[128], [0]], np.uint8), []
    colours[1] //= 2
    for index in rng.integers(2) + np.arange(segments):
        radii = (rng.uniform(0, 40) + 0.8 * np.arange(rng.integers(60, 100))) % 40 + 3
        pictures = [colours[(distance > radius).astype(int)] for radius in radii]
        steps.append(("grow", pictures) if index % 2 else ("shrink", pictures[::-1]))
    return steps


def main(source, destination):
    rng, recordings = np.random.default_rng(0), load(source)
    save(destination / "reversed", {video: ripples(rng) for video in recordings})
    save(destination / "wide", {video: wide_shot(steps, rng) for video, steps in recordings.items()}, "ultrafast")
    save(destination / "recut", shuffled(load(source, (720, 480), TEST), rng))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
