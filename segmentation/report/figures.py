"""The TAEC paper's figures for one video, on one axis of frames."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import log_softmax

from segmentation.report.palette import COLOURS, ink
from segmentation.segments import BACKGROUND, UNKNOWN, Segments

# So that the same result gives the same file.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def _ribbon(axes: Axes, title: str, segments: Segments, labels: list[str]) -> None:
    greys = {BACKGROUND: "#dde0e5", UNKNOWN: "#ffffff"}
    for label, start, end in zip(segments.labels.tolist(), segments.frames, segments.frames[1:], strict=False):
        colour = greys.get(label) or COLOURS[labels.index(label) % len(COLOURS)]
        axes.axvspan(start, end, facecolor=colour, edgecolor="white", linewidth=0.5)
        if end - start > segments.frames[-1] / 60:
            middle = (start + end) / 2
            axes.text(middle, 0.5, label, rotation=90, ha="center", va="center", size=7, c=ink(colour), clip_on=True)
    axes.set(yticks=[], ylabel=title)


def draw(
    video: str,
    affinity: np.ndarray,
    scores: np.ndarray,
    steps: list[str],
    found: Segments,
    truth: Segments | None,
    kind: str,
) -> bytes:
    """`scores` has a log-likelihood for each of `steps` in each of some equal parts of the video."""
    frames, labels = int(found.frames[-1]), list(dict.fromkeys([*found.labels.tolist(), *steps]))
    shares = log_softmax(scores, axis=1)
    grid = np.array([shares[:, [step == label for step in steps]].max(1, initial=-np.inf) for label in labels])
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": video}):
        figure = Figure((8, 12.5), layout="constrained")
        heights = [7, 3, 0.9, 0.9] if truth else [7, 3, 0.9]
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        panels[0].imshow(affinity, extent=(0, frames, frames, 0), aspect="auto", cmap="cividis")
        panels[0].set(title=f"{video}: similarity of frames", ylabel="frame")
        floor = np.percentile(shares, 25)
        extent = (0, frames, len(labels) - 0.5, -0.5)
        panels[1].imshow(grid.clip(floor), extent=extent, aspect="auto", cmap="cividis", interpolation="nearest")
        path = [labels.index(label) for label in found.labels.tolist()]
        panels[1].stairs(path, found.frames, baseline=None, color="#d5202a", linewidth=1.5)
        panels[1].set_title("Likelihood of each step, and the decoded path")
        panels[1].set_yticks(range(len(labels)), labels)
        _ribbon(panels[2], "result", found, labels)
        if truth:
            _ribbon(panels[3], "truth", truth, labels + sorted(set(truth.labels.tolist()) - set(labels)))
        panels[-1].set(xlabel="frame", xlim=(0, frames))
        figure.savefig(file := io.BytesIO(), format=kind, dpi=110, metadata=_UNDATED.get(kind))
    return file.getvalue()
