"""ActivityNet's JSON: segments in seconds, with background left out."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from segmentation.labels.annotation import Annotation, Interval
from segmentation.segments import BACKGROUND, Segments


def read_activitynet(document: dict[str, Any], file: str) -> list[Annotation]:
    """A video of the test subset has no segments because they are withheld."""
    annotations = []
    for video, entry in document["database"].items():
        if entry["annotations"] or entry.get("subset") not in ("test", "testing"):
            intervals = [
                Interval(float(event["segment"][0]), float(event["segment"][1]), str(event["label"]), number)
                for number, event in enumerate(entry["annotations"], 1)
            ]
            annotations.append(Annotation(video, file, "seconds", intervals, f"v_{video}", complete=True))
    return annotations


def write_activitynet(videos: Mapping[str, Segments], uri: Callable[[str], str]) -> bytes:
    database, labels = {}, set()
    for video, segments in videos.items():
        timed = list(segments.timed())
        events = [{"segment": [start, end], "label": label} for label, start, end in timed if label != BACKGROUND]
        database[video] = {"duration": timed[-1][2], "subset": "validation", "url": uri(video), "annotations": events}
        labels |= {label for label, _, _ in timed} - {BACKGROUND}
    taxonomy = [
        {"nodeId": number, "nodeName": label, "parentId": None, "parentName": None}
        for number, label in enumerate(sorted(labels))
    ]
    return json.dumps({"version": "actionseg", "taxonomy": taxonomy, "database": database}).encode()
