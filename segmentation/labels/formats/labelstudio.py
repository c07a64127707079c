"""Label Studio's JSON: regions in seconds, or in frames from 1 with both ends included, at the project's rate."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval, Intervals, VideoName
from segmentation.labels.format import GAPS, OWN_TIER, UNCHECKED, Exported, Format, LabelFile, Reading, Writer
from segmentation.storage.source.suffixes import FEATURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of

_DEFAULT_FPS = 24.0
_KIND = "timelinelabels"
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)$")
_SERVED = re.compile(r"^.*/data/local-files/\?d=")


class _Range(BaseModel, defer_build=True):
    start: float
    end: float


class _Value(BaseModel, defer_build=True):
    """One with neither ranges nor a start is a box, a choice or the like."""

    labels: list[str] = Field([], validation_alias=AliasChoices(_KIND, "labels"))
    ranges: list[_Range] = []
    start: float | None = None
    end: float | None = None


class _Region(BaseModel, defer_build=True):
    type: str
    from_name: str = ""
    value: dict[str, Any] = {}


class _Work(BaseModel, defer_build=True):
    result: list[_Region] = []
    was_cancelled: bool | None = False
    updated_at: str | None = None


class _Rate(BaseModel, defer_build=True):
    fps: FiniteFloat | None = None


class _Task(NamedTuple):
    data: dict[str, Any]
    timelines: dict[str, list[_Value]]


def _values(file: LabelFile, task: dict[str, Any], key: str) -> dict[str, list[Any]]:
    """Of each timeline in the latest annotation, or in the short form's row."""
    if "data" not in task:
        lists = {name: value for name, value in task.items() if isinstance(value, list)}
        return {name: [one for one in value if isinstance(one, dict)] for name, value in lists.items()}
    listed = task.get(key) if isinstance(task.get(key), list) else []
    works = file.parsed(list[_Work], [one for one in listed or () if isinstance(one, dict)], "Label Studio")
    done = [work for work in works if not work.was_cancelled]
    values = defaultdict(list)
    for region in max(reversed(done), key=lambda work: work.updated_at or "", default=_Work()).result:
        if region.type in (_KIND, "labels"):
            values[region.from_name].append(region.value)
    return values


def _task(file: LabelFile, task: dict[str, Any], key: str) -> _Task:
    timelines = {
        name: timed
        for name, values in file.parsed(dict[str, list[_Value]], _values(file, task, key), "Label Studio").items()
        if (timed := [value for value in values if value.labels and (value.ranges or value.end is not None)])
    }
    return _Task(file.parsed(dict[str, Any], task.get("data", task), "Label Studio"), timelines)


def _video(file: LabelFile, data: dict[str, Any], number: int) -> VideoName:
    if isinstance(own := data.get("actionseg_video"), str):
        return VideoName(own)
    urls = {key: value for key, value in data.items() if isinstance(value, str)}
    texts = {key: unquote(_SERVED.sub("", url).partition("?")[0]) for key, url in urls.items()}
    media = [text for text in texts.values() if suffix_of(text) in VIDEO_SUFFIXES | FEATURE_SUFFIXES]
    if not (path := texts.get("video") or texts.get("video_url") or next(iter(media), None)):
        raise ActionsegError(f"{file.where}: task {number} names no video; its data needs the video's path")
    upload = _UPLOAD.search(path)
    return VideoName(upload[1], "upload") if upload else VideoName(path)


def _intervals(file: LabelFile, values: list[_Value], fps: float) -> Intervals:
    """A frame that ends one range and begins the next is the next one's."""
    firsts, intervals = {span.start for value in values for span in value.ranges}, []
    for number, value in enumerate(values, 1):
        if len(value.labels) > 1:
            raise ActionsegError(
                f"{file.where}, row {number}: a region has the labels {' and '.join(value.labels)}; keep one"
            )
        for span in value.ranges:
            last = span.end - 1 if span.end in firsts and span.end > span.start else span.end
            intervals.append(Interval(max(span.start - 1, 0) / fps, last / fps, value.labels[0], number))
        if value.end is not None and not value.ranges:
            intervals.append(Interval(value.start or 0, value.end, value.labels[0], number))
    return Intervals.of(intervals)


def _read(file: LabelFile) -> Reading:
    """Predictions count only in a file in which nothing has been annotated yet."""
    listed = file.parsed(list[dict[str, Any]], _tasks(file), "Label Studio")
    key = "annotations" if any(task.get("annotations") for task in listed) else "predictions"
    tasks = [_task(file, task, key) for task in listed]
    if not (timelines := list(dict.fromkeys(name for task in tasks for name in task.timelines))):
        return Reading([], "Label Studio's JSON")
    timeline, annotations, bases = file.choose_tier(timelines, "timeline"), [], dict[str, None]()
    for number, (data, own) in enumerate(tasks, 1):
        if values := own.get(timeline):
            fps, base = _DEFAULT_FPS, "seconds"
            if any(value.ranges for value in values):
                stated = file.option("label_fps") or file.parsed(_Rate, data, "Label Studio").fps or 0
                fps = stated if stated > 0 else _DEFAULT_FPS
                base = f"frames at {fps:g} a second" if stated > 0 else "frames at an assumed rate"
            bases[base] = None
            names, intervals = [_video(file, data, number)], _intervals(file, values, fps)
            partial = data.get(GAPS) == UNCHECKED
            annotations.append(
                Annotation(names, file.where, "seconds", intervals, partial=partial, on_player_clock=True)
            )
    if "frames at an assumed rate" in bases:
        file.warn(
            f"{file.where} does not say its project's frame rate; taking Label Studio's 24, unless --label-fps gives it"
        )
    counted_in = " or ".join(list(bases)[:3])
    return Reading(annotations, f"Label Studio's JSON, {key} on the timeline {timeline}, in {counted_in}")


def _tasks(file: LabelFile) -> list[Any]:
    return file.json if isinstance(file.json, list) else [file.json]


def _recognises(file: LabelFile) -> bool:
    tasks = [task for task in _tasks(file) if isinstance(task, dict)]
    exported = any(isinstance(task.get("data"), dict) or "annotation_id" in task for task in tasks)
    return exported or (bool(tasks) and f'"{_KIND}"' in file.text)


def _exported_task(video: Exported) -> dict[str, Any]:
    fps = round(int(video.segments.frames[-1]) / float(video.segments.edges[-1]), 4)
    regions = [
        {"id": f"s{index}", "type": _KIND, "from_name": OWN_TIER, "to_name": "video"}
        | {"value": {"ranges": [{"start": round(start * fps) + 1, "end": round(end * fps)}], _KIND: [label]}}
        for index, (label, start, end) in enumerate(video.on_player_clock())
        if round(start * fps) < round(end * fps)
    ]
    data = {"video": video.uri, "fps": fps, "actionseg_video": video.video}
    if video.partial:
        data[GAPS] = UNCHECKED
    return {"data": data, "predictions": [{"model_version": "actionseg", "result": regions}]}


def _write(videos: Sequence[Exported]) -> bytes:
    return json.dumps(list(map(_exported_task, videos))).encode()


def _interface(videos: Sequence[Exported]) -> bytes:
    """The project's configuration. It takes each task's own rate, which then comes back with the corrections."""
    labels = sorted({label for video in videos for label, _, _ in video.segments.timed()})
    view = ElementTree.Element("View")
    timeline = ElementTree.SubElement(view, "TimelineLabels", name=OWN_TIER, toName="video")
    timeline.extend([ElementTree.Element("Label", value=label) for label in labels])
    ElementTree.SubElement(view, "Video", name="video", value="$video", frameRate="$fps")
    ElementTree.indent(view)
    return bytes(ElementTree.tostring(view, encoding="utf-8"))


FORMAT = Format(_recognises, _read, Writer("labelstudio", ".json", _write, beside=((".xml", _interface),)))
