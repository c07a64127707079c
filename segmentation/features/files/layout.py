"""Which way bare arrays lie: as frames by dimensions, or the other way round."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_FEATURE_WIDTH

Layout = Literal["frames-by-dims", "dims-by-frames"]
# The shapes decide if this many times as many files share one axis as share the other.
_CLEAR_VOTE = 3
_EXAMPLES = 3


def _by_smoothness(array: np.ndarray) -> Layout | None:
    """Neighbouring frames are alike and neighbouring dimensions are not. None unless that is plain to see."""
    corner = array[:4096, :4096].astype(np.float64)

    def likeness(rows: np.ndarray) -> float:
        centred = rows - rows.mean(0)
        scaled = centred / np.maximum(centred.std(0), 1e-30)
        scaled -= scaled.mean(1, keepdims=True)
        return float((scaled[1:] * scaled[:-1]).sum() / max((scaled * scaled).sum(), 1e-30))

    down, across = likeness(corner), likeness(corner.T)
    if max(down, across) < max(0.1, 2 * min(down, across)):
        return None
    return "frames-by-dims" if down > across else "dims-by-frames"


def find_layout(shapes: Sequence[tuple[int, int]], load: Callable[[int], np.ndarray]) -> Layout:
    """Recordings differ in length and share their width. Where shapes do not show it clearly, values may."""
    (_, same_rows), (_, same_columns) = (Counter(axis).most_common(1)[0] for axis in zip(*shapes, strict=True))
    voted: Layout = "frames-by-dims" if same_columns > same_rows else "dims-by-frames"
    fewer, more = sorted((same_rows, same_columns))
    if more >= _CLEAR_VOTE * fewer:
        return voted
    usual = Counter(shapes).most_common(1)[0][0]
    examples = sorted(range(len(shapes)), key=lambda index: shapes[index] != usual)[:_EXAMPLES]
    seen = {layout for index in examples if (layout := _by_smoothness(load(index)))}
    if len(seen) == 1:
        return seen.pop()
    if not seen and more > fewer == 1:  # no two files are of one length, so nothing speaks against it
        return voted
    raise ActionsegError(
        "cannot tell frames from dimensions in feature files of shape {}x{}; ".format(*usual)
        + "give --feature-layout frames-by-dims or dims-by-frames"
    )


def usual_width(widths: Sequence[int]) -> int:
    width = Counter(widths).most_common(1)[0][0]
    if width > MAX_FEATURE_WIDTH:
        raise ActionsegError(f"features {width:,} wide are past the limit of {MAX_FEATURE_WIDTH:,}")
    return width
