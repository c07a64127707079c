"""What the network is shown of a frame: the scene made small, and each hand in full detail."""

from collections.abc import Sequence

import numpy as np

from segmentation.tsm.crops import resized, square_within
from segmentation.tsm.design import Design, View

_WIDEST = 4


def view_of(picture: np.ndarray, hands: np.ndarray | None, design: Design) -> View:
    """A crop is `hand_size` pixels of the full picture, or the whole hand scaled down where that is larger."""
    height, width, _ = picture.shape
    across = design.width or int(np.clip(round(design.height * width / height), 32, _WIDEST * design.height))
    size, scale = design.crop_size, np.array([width, height] * 2)
    crops, boxes = np.zeros((2, size, size, 3), np.uint8), np.full((2, 4), np.nan, np.float32)
    for slot, box in enumerate(() if hands is None else hands * scale):
        if not np.isnan(box[0]):
            x, y = (box[:2] + box[2:]) / 2
            left, top, side = square_within(picture, x, y, max(*(box[2:] - box[:2]), size))
            crops[slot] = resized(picture[top : top + side, left : left + side], size, size)
            boxes[slot] = np.array([left, top, left + side, top + side]) / scale
    return View(resized(picture, design.height, across), crops, boxes)


def stacked(clips: Sequence[Sequence[View]]) -> View:
    """As arrays of (clips x frames, ...). Narrower scenes are padded on the right, and their boxes follow."""
    views = [view for clip in clips for view in clip]
    widths = np.array([view.scene.shape[1] for view in views])
    scenes = np.zeros((len(views), len(views[0].scene), widths.max(), 3), np.uint8)
    for scene, view in zip(scenes, views, strict=True):
        scene[:, : view.scene.shape[1]] = view.scene
    boxes = np.array([view.boxes for view in views])
    boxes[..., ::2] *= (widths / widths.max())[:, None, None]
    return View(scenes, np.array([view.hands for view in views]), boxes)
