"""Label Studio's timeline JSON: frames from 1, both ends included, at the project's rate and not the video's."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from segmentation.labels.annotation import Annotation, Interval
from segmentation.segments import Segments

_DEFAULT_FPS = 24.0
_KIND = "timelinelabels"
_SERVED = re.compile(r"^/data/(upload/\d+/[0-9a-f]{8}-|local-files/\?d=)")


def _regions(task: dict[str, Any], key: str) -> list[dict[str, Any]] | None:
    """Of the latest annotation, or of the short form's row; None if nobody has labelled the task."""
    if "data" not in task:
        return [r for value in task.values() if isinstance(value, list) for r in value if _KIND in r] or None
    done = [a for a in task.get(key) or () if isinstance(a, dict) and not a.get("was_cancelled")]
    latest = max(reversed(done), key=lambda annotation: annotation.get("updated_at") or "", default=None)
    return [region["value"] for region in latest["result"] if region["type"] == _KIND] if latest else None


def read_labelstudio(
    tasks: list[dict[str, Any]], file: str, fps: float | None, warn: Callable[[str], None]
) -> list[Annotation]:
    """Predictions count only in a file in which nothing has been annotated yet."""
    key = "annotations" if any(task.get("annotations") for task in tasks) else "predictions"
    annotations, assumed = [], False
    for task in tasks:
        if regions := _regions(task, key):
            data = task.get("data", task)
            rate = fps or float(data.get("fps") or _DEFAULT_FPS)
            assumed |= not (fps or data.get("fps"))
            video = data.get("actionseg_video") or unquote(_SERVED.sub("", data.get("video") or data["video_url"]))
            intervals = [
                Interval((span["start"] - 1) / rate, span["end"] / rate, region[_KIND][0], number)
                for number, region in enumerate(regions, 1)
                for span in region["ranges"]
            ]
            annotations.append(Annotation(video, file, "seconds", intervals))
    if assumed:
        warn(f"{file} does not say its project's frame rate; taking Label Studio's 24, unless --label-fps gives it")
    return annotations


def _task(video: str, segments: Segments, uri: str) -> dict[str, Any]:
    timed = list(segments.timed())
    fps = round(int(segments.frames[-1]) / timed[-1][2], 4)
    regions = [
        {"id": f"s{index}", "type": _KIND, "from_name": "steps", "to_name": "video"}
        | {"value": {"ranges": [{"start": round(start * fps) + 1, "end": round(end * fps)}], _KIND: [label]}}
        for index, (label, start, end) in enumerate(timed)
        if round(start * fps) < round(end * fps)
    ]
    data = {"video": uri, "fps": fps, "actionseg_video": video}
    return {"data": data, "predictions": [{"model_version": "actionseg", "result": regions}]}


def write_labelstudio(videos: Mapping[str, Segments], uri: Callable[[str], str]) -> bytes:
    return json.dumps([_task(video, segments, uri(video)) for video, segments in videos.items()]).encode()


def labelling_interface(labels: list[str]) -> bytes:
    """The project's configuration. It takes each task's own rate, which then comes back with the corrections."""
    view = ElementTree.Element("View")
    timeline = ElementTree.SubElement(view, "TimelineLabels", name="steps", toName="video")
    timeline.extend([ElementTree.Element("Label", value=label) for label in labels])
    ElementTree.SubElement(view, "Video", name="video", value="$video", frameRate="$fps")
    ElementTree.indent(view)
    return bytes(ElementTree.tostring(view, encoding="utf-8"))
