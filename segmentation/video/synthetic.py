"""Renders a made-up assembly procedure as real video, for the demo and the tests."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

STEPS = ("fetch base", "fit gear", "drive screws", "polish", "pack")
FPS = 15
_WIDTH, _HEIGHT = 320, 240
_STATIONS = np.array([(55, 60), (160, 55), (265, 60), (110, 175), (240, 180)])
_COLOURS = np.array([(70, 110, 190), (225, 170, 50), (190, 70, 70), (80, 170, 130), (160, 120, 80)])
_FAULTS = {1: "early", 5: "skipped", 8: "slow"}
_Y, _X = np.mgrid[:_HEIGHT, :_WIDTH].astype(np.float32)


def write_video(
    path: Path, pictures: Iterable[np.ndarray], *, fps: int = FPS, codec: str = "libx264", preset: str = "veryfast"
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, options={"preset": preset})
        assert isinstance(stream, av.VideoStream)
        for index, picture in enumerate(pictures):
            if not index:
                stream.height, stream.width, _ = picture.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def _bench(rng: np.random.Generator) -> np.ndarray:
    light = rng.uniform(175, 215) + rng.uniform(-0.08, 0.08) * (_X - _WIDTH / 2) + rng.normal(0, 2, _X.shape)
    bench = light[..., None] * rng.uniform(0.93, 1.0, 3)
    for (x, y), colour in zip(_STATIONS, _COLOURS, strict=True):
        bench[y - 28 : y + 28, x - 36 : x + 36] = 0.6 * bench[y, x] + 0.4 * colour
    return bench.clip(0, 255).astype(np.uint8)


def _gesture(step: int, seconds: float) -> np.ndarray:
    turn = 2 * np.pi * seconds * (0.6, 0.9, 1.7, 1.2, 0.5)[step]
    reach = ((4, 16), (13, 13), (3, 6), (26, 3), (16, 10))[step]
    return np.array([np.cos(turn), np.sin(turn)]) * reach


def plan(rng: np.random.Generator, fault: str | None = None) -> list[tuple[int, int]]:
    """(step, frames) in the order worked. The polishing may be `skipped` or come `early`, or the screws be `slow`."""
    order = {"skipped": (0, 1, 2, 4), "early": (0, 1, 3, 2, 4)}.get(fault or "", range(len(STEPS)))
    return [(step, int(rng.uniform(3.5, 6.5) * FPS * (2.8 if (fault, step) == ("slow", 2) else 1))) for step in order]


def pictures(steps: list[tuple[int, int]], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An arm carries each step's tool to its station and works there. There are no cuts."""
    bench, hand = _bench(rng), _STATIONS[steps[0][0]].astype(float)
    shoulder, skin = np.array([_WIDTH / 2, _HEIGHT + 40]), rng.uniform(0.6, 1) * np.array([235, 185, 150])
    for step, frames in steps:
        station = _STATIONS[step] + rng.normal(0, 3, 2)
        for frame in range(frames):
            hand += 0.5 * (station + _gesture(step, frame / FPS) - hand)
            dx, dy = _X - np.float32(hand[0]), _Y - np.float32(hand[1])
            arm = (shoulder - hand).astype(np.float32)
            along = ((dx * arm[0] + dy * arm[1]) / (arm @ arm)).clip(0, 1)
            picture = bench.copy()
            picture[(dx - along * arm[0]) ** 2 + (dy - along * arm[1]) ** 2 < 12**2] = (60, 70, 95)
            picture[dx * dx + dy * dy < 17**2] = skin
            picture[(abs(dx) < 6 + 3 * step) & (abs(dy + 14) < 16 - 3 * step)] = _COLOURS[step]
            yield picture


def render_archive(folder: Path, *, videos: int, seed: int = 0) -> None:
    """Writes `videos/` and `labels.csv`. A video that is there already is kept."""
    rows = ["video,label,start_frame,end_frame"]
    for index in range(videos):
        rng, name = np.random.default_rng([seed, index]), f"unit-{index + 1:02d}.mp4"
        steps, start = plan(rng, _FAULTS.get(index % 10)), 0
        if not (path := folder / "videos" / name).exists():
            write_video(unfinished := path.with_name(f".{name}"), pictures(steps, rng))
            unfinished.replace(path)
        for step, frames in steps:
            rows.append(f"{name},{STEPS[step]},{start},{start + frames}")
            start += frames
    (folder / "labels.csv").write_text("\n".join(rows) + "\n")
