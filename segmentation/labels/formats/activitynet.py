"""ActivityNet's JSON, whose layout COIN and YouCook2 share: segments in seconds, with background left out."""

import json
from collections.abc import Sequence

from pydantic import AliasChoices, BaseModel, Field

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval, Intervals, VideoName
from segmentation.labels.format import GAPS, UNCHECKED, Exported, Format, LabelFile, Reading, Writer
from segmentation.segments import BACKGROUND


class _Event(BaseModel, extra="allow", defer_build=True):
    segment: tuple[float, float]


class _Video(BaseModel, defer_build=True):
    subset: str | None = None
    gaps: object = Field(None, validation_alias=GAPS)
    events: list[_Event] = Field(validation_alias=AliasChoices("annotations", "annotation"))


def _label_key(file: LabelFile, videos: dict[str, _Video]) -> str:
    keys = next((list(event.model_extra or ()) for video in videos.values() for event in video.events), ["label"])
    asked = file.option("label_column")
    for key in [asked] if asked else ["label", "sentence", "action", "step"]:
        if key in keys:
            return str(key)
    raise ActionsegError(f"{file.where}: say which key holds the labels with --label-column: {', '.join(keys)}")


def _read(file: LabelFile) -> Reading:
    """A video of the test subset has no segments because they are withheld."""
    videos = file.parsed(dict[str, _Video], file.json["database"], "its source")
    key, annotations = _label_key(file, videos), []
    for name, video in videos.items():
        if video.events or video.subset not in ("test", "testing"):
            labels = [(event.model_extra or {}).get(key) for event in video.events]
            intervals = Intervals.of(
                Interval(*event.segment, "" if label is None else str(label), number)
                for number, (event, label) in enumerate(zip(video.events, labels, strict=True), 1)
            )
            names = [VideoName(name), VideoName(f"v_{name}")]
            partial = video.gaps == UNCHECKED
            annotations.append(
                Annotation(names, file.where, "seconds", intervals, complete=not partial, partial=partial)
            )
    return Reading(annotations, f"ActivityNet's JSON, with the key {key}, in seconds")


def _write(videos: Sequence[Exported]) -> bytes:
    database, labels = {}, set()
    for video in videos:
        timed = [row for row in video.segments.timed() if row[0] != BACKGROUND or video.partial]
        events = [{"segment": [start, end], "label": label} for label, start, end in timed]
        duration = float(video.segments.edges[-1])
        database[video.video] = {"duration": duration, "subset": "validation", "url": video.uri, "annotations": events}
        if video.partial:
            database[video.video][GAPS] = UNCHECKED
        labels |= {label for label, _, _ in timed}
    taxonomy = [
        {"nodeId": number, "nodeName": label, "parentId": None, "parentName": None}
        for number, label in enumerate(sorted(labels))
    ]
    return json.dumps({"version": "actionseg", "taxonomy": taxonomy, "database": database}).encode()


FORMAT = Format(
    lambda file: isinstance(file.json, dict) and "database" in file.json, _read, Writer("activitynet", ".json", _write)
)
