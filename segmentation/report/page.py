"""`report.html`: one file that loads nothing."""

from collections import defaultdict
from typing import Any

import jinja2
import numpy as np

from segmentation.segments import BACKGROUND, Segments
from segmentation.storage.results import Result

# Paul Tol's muted scheme and Okabe and Ito's, both made for colour-blind readers.
_COLOURS = tuple(
    "#332288 #88ccee #117733 #ddcc77 #cc6677 #44aa99 #882255 #e69f00 #0072b2 #f0e442 #aa4499 #999933 #d55e00".split()
)
_RIBBONS_SHOWN = 10_000


def _ribbon(video: str, segments: Segments, classes: dict[str, int]) -> dict[str, Any]:
    edges, unit = (segments.frames, "frames") if segments.seconds is None else (segments.seconds, "s")
    widths = (np.diff(edges) / edges[-1] * 100).round(2).tolist()
    marks = edges.round(1).tolist()
    parts = zip(segments.labels.tolist(), widths, marks, marks[1:], strict=False)
    return {
        "video": video,
        "length": f"{edges[-1]:,.0f} {unit}",
        "parts": [(classes[label], width, f"{label}: {start} to {end} {unit}") for label, width, start, end in parts],
    }


def render(result: Result) -> bytes:
    videos = defaultdict(list)
    for item in result.items:
        if not item.reason:
            videos[item.activity].append(item.video)
    activities = []
    for name, notes in sorted(result.record["activities"].items()):
        steps = [label for label in notes["used"] if label != BACKGROUND]
        classes = {label: index for index, label in enumerate(steps)} | {BACKGROUND: -1}
        shown = videos[name][: max(_RIBBONS_SHOWN * len(videos[name]) // len(result.segments), 1)]
        activities.append(
            {
                "name": name,
                "notes": notes,
                "count": len(videos[name]),
                "legend": [(classes[label], label) for label in notes["used"]],
                "ribbons": [_ribbon(video, result.segments[video], classes) for video in shown],
            }
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(
        record=result.record,
        activities=activities,
        colours=_COLOURS,
        most_steps=max(len(activity["legend"]) for activity in activities),
        skipped=[item for item in result.items if item.reason],
        damaged=[item for item in result.items if item.damaged],
    )
    return page.encode()
