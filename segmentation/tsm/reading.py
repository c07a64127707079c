"""From a stored video to the views that a TSM sees, with hands from the detector, the cache or the user."""

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.execution.engine import Engine, on_device
from segmentation.features.decoding import decoded
from segmentation.labels.boxes import Boxes, read_boxes
from segmentation.progress import warn
from segmentation.registry import call
from segmentation.settings import RunSettings
from segmentation.storage.out.cache import digest
from segmentation.storage.source.recordings import Recording, Source
from segmentation.tsm.design import Design, View
from segmentation.tsm.hands.weights import SHA256, read_detector
from segmentation.video.decode import Ending
from segmentation.video.resampling import Resampled, resample_video

# Raise this when the same video and settings would give other views, boxes or answers.
VERSION = 1
# In a larger picture, hands have more detail than any crop keeps.
LONGEST_SIDE = 1920
detect_palms = partial(call, "tsm.hands.palms:detect")


class ViewMaker(NamedTuple):
    """What a worker needs in order to view videos. It has a `detector` or `boxes` if the design has hands."""

    design: Design
    patience_s: float
    detector: Callable[[], bytes] | None = None
    boxes: Callable[[], dict[str, Boxes]] | None = None


class VideoViews:
    """One pass over a video. Afterwards it has the `ending`, each row's `hands`, and how often they were `found`."""

    ending: Ending

    def __init__(self, maker: ViewMaker, recording: Recording, known: np.ndarray | None = None) -> None:
        from segmentation.tsm.hands.tracking import Tracker

        self._maker, self._recording, self._known = maker, recording, known
        self._boxes = maker.boxes().get(recording.name) if maker.boxes else None
        design, detect = maker.design, partial(on_device, detect_palms, maker.detector)
        self._tracker = Tracker(detect, design.detect_every, design.fps) if maker.detector and known is None else None
        self.hands, self.found = array("f"), array("b")

    def _hands(self, row: Resampled) -> np.ndarray:
        if self._tracker:
            return self._tracker(row.picture)
        if self._known is not None:
            return np.asarray(self._known[len(self.found)])
        return self._boxes.at(row.frame, row.seconds, row.size) if self._boxes else np.full((2, 4), np.nan, np.float32)

    def __iter__(self) -> Iterator[View]:
        from segmentation.tsm.views import view_of

        design = self._maker.design
        longest = LONGEST_SIDE if design.hands else 4 * design.height
        resample = partial(resample_video, fps=design.fps, longest_side=longest)
        for row in decoded(self._recording, resample, self._maker.patience_s):
            if isinstance(row, Ending):
                self.ending = row
            else:
                self.hands.extend((hands := self._hands(row)).flat)
                self.found.append(self._tracker.found if self._tracker else not np.isnan(hands).all())
                yield view_of(row.picture, hands, design)


class TsmRecipe:
    """The part that all recipes for a TSM share."""

    has_network = True

    def __init__(self, design: Design, settings: RunSettings, source: Source) -> None:
        if not source.is_video:
            raise ActionsegError(f"{source.uri} holds feature files, and a TSM needs videos")
        self.design, self._settings = design, settings
        self.has_hands = design.hands
        self.tracked = design.hands and not settings.boxes
        names = [recording.name for recording in source.recordings]
        self._boxes = read_boxes(settings.boxes, names, warn) if design.hands and settings.boxes else {}
        self.fps: float | None = design.fps
        self.description: dict[str, Any] = {"views": VERSION, "detector": SHA256 if self.tracked else None}

    def particulars(self, name: str) -> tuple[str, ...]:
        boxes = self._boxes.get(name)
        return (digest(boxes.unit, [hand.tolist() for hand in boxes.hands]),) if boxes else ()

    def view_maker(self, engine: Engine) -> ViewMaker:
        maker = ViewMaker(self.design, self._settings.hang_timeout)
        if self.tracked:
            return maker._replace(detector=engine.share(read_detector(self._settings.detector)))
        return maker._replace(boxes=engine.share(self._boxes))
