"""Another run's `segments.parquet`."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from segmentation.labels.annotation import Annotation, Intervals, Unit, VideoName
from segmentation.labels.format import Format, LabelFile, Reading
from segmentation.segments import Segments
from segmentation.storage.out import formats
from segmentation.storage.out.results import table_segments


def read_result(result: Mapping[str, Segments], where: str) -> Reading:
    """In seconds where those are known, since the result may be of features and not of these frames."""
    annotations = []
    for video, segments in result.items():
        edges = np.column_stack([segments.edges[:-1], segments.edges[1:]]).astype(float)
        intervals = Intervals(edges, segments.labels.astype(object), 1 + np.arange(len(edges)))
        unit: Unit = "frames" if segments.seconds is None else "seconds"
        annotations.append(Annotation([VideoName(video)], where, unit, intervals))
    return Reading(annotations, "a result of actionseg")


def _recognises(file: LabelFile) -> bool:
    with suppress(formats.Unreadable):
        return file.suffix == "parquet" and "confidence" in formats.load_table(file.data, file.where)[0].column_names
    return False


def _read(file: LabelFile) -> Reading:
    return read_result(table_segments(formats.load_table(file.data, file.where)[0])[0], file.where)


FORMAT = Format(_recognises, _read)
