"""`Stream`: the windows and cleaning of `predict`, for frames that arrive one by one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.errors import UsageError
from segmentation.storage import Location
from segmentation.tsm.crops import resized
from segmentation.tsm.design import View
from segmentation.tsm.hands.tracking import Tracker
from segmentation.tsm.hands.weights import read_detector
from segmentation.tsm.model_files import load_model
from segmentation.tsm.prediction.cleaning import Cleaner
from segmentation.tsm.prediction.recipes import Runner
from segmentation.tsm.prediction.windows import Windows
from segmentation.tsm.reading import LONGEST_SIDE, detect_palms
from segmentation.tsm.views import view_of
from segmentation.video.pictures import within
from segmentation.video.sampling import tick_at


class Labelled(NamedTuple):
    frame: int
    label: str
    confidence: float


class Stream:
    """Frames in, labels out: each frame's once, in order, and at most `delay_s` seconds of video after it went in.

    `fps` is the camera's rate. A smaller `window_step` shortens the delay, and runs the network more often.
    """

    def __init__(
        self, model: Location, fps: float, *, window_step: int | None = None, detector: str | None = None
    ) -> None:
        if not fps > 0 or (window_step is not None and window_step < 1):
            raise UsageError("fps and window_step must be above 0")
        card, parts, identity = load_model(model)
        self.classes: list[str] = card.classes
        self._fps, self._design = fps, card.design
        design, shortest = self._design, np.array(card.shortest_runs)
        step = window_step or int(shortest.min())
        self.delay_s = float(design.offsets[-1] + step + shortest.max()) / design.fps + 1 / fps
        self._windows = Windows(partial(Runner(design, identity, lambda: parts).answer, "probabilities"), design, step)
        self._cleaner = Cleaner(shortest)
        detect = partial(detect_palms, partial(read_detector, detector))
        self._tracker = Tracker(detect, design.detect_every, design.fps)
        self._last: tuple[np.ndarray, np.ndarray | None] | None = None
        self._final: list[tuple[int, float]] = []
        self._frames = self._rows = self._given = self._dropped = 0

    def _view(self, picture: np.ndarray, hands: np.ndarray | None) -> View:
        if hands is None and self._design.hands:
            hands = self._tracker(picture)
        return view_of(picture, hands, self._design)

    def _labels(self) -> list[Labelled]:
        labels = []
        while self._given < self._frames:
            row = tick_at(self._given / self._fps, self._design.fps) - self._dropped
            if row >= len(self._final):
                break
            labels.append(Labelled(self._given, self.classes[self._final[row][0]], self._final[row][1]))
            self._given, self._dropped, self._final = self._given + 1, self._dropped + row, self._final[row:]
        return labels

    def push(self, frame: np.ndarray, boxes: np.ndarray | None = None) -> list[Labelled]:
        """Takes upright RGB bytes, (height, width, 3), and gives the labels that are now final, often none.

        `boxes`, (2, 4), has each hand's left, top, right and bottom in pixels, or NaN. It replaces the detector.
        """
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
            raise UsageError(f"a frame is uint8 of shape (height, width, 3), not {frame.dtype} {frame.shape}")
        size, tick = (frame.shape[1], frame.shape[0]), tick_at(self._frames / self._fps, self._design.fps)
        self._frames += 1
        if tick >= self._rows:
            small = within(size, LONGEST_SIDE)
            picture = frame.copy() if small == size else resized(frame, small[1], small[0])
            now = picture, None if boxes is None else np.reshape(boxes, (2, 4)) / (size * 2)
            for row in [*[self._last or now] * (tick - self._rows), now]:
                for answers in self._windows.push(self._view(*row)):
                    self._final += self._cleaner.push(answers)
            self._last, self._rows = now, tick + 1
        return self._labels()

    def close(self) -> list[Labelled]:
        """The labels of the last frames."""
        for answers in self._windows.over([]):
            self._final += self._cleaner.push(answers)
        self._final += self._cleaner.close()
        return self._labels()
