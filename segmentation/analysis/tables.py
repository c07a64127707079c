"""The report's statistics as tables. No column's name is a keyword of SQL."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from segmentation.analysis.statistics import Activity
from segmentation.storage.out.results import Result, segments_table

_TYPES = {"s": pa.string(), "i": pa.int64(), "f": pa.float64(), "l": pa.list_(pa.string())}
Rows = Iterable[tuple[object, ...]]


def _steps(activity: Activity) -> Rows:
    for label, recordings, share, confidence, durations in activity.steps:
        lengths = durations.mean(), *np.percentile(durations, [0, 10, 50, 90, 100])
        yield label, recordings, len(durations), share, confidence, activity.unit, *lengths


def _orders(activity: Activity) -> Rows:
    total = activity.orders.total()
    return ((list(order), passes, passes / total) for order, passes in activity.orders.most_common())


def _deviations(activity: Activity) -> Rows:
    for rank, (video, findings) in enumerate(activity.deviations.items(), 1):
        yield from ((rank, video, *finding, activity.unit) for finding in findings)


def _questions(activity: Activity) -> Rows:
    return ((rank, *question) for rank, question in enumerate(activity.questions, 1))


_TABLES = {
    "questions": (
        _questions,
        "question_rank:i video:s label:s start_frame:i end_frame:i start_s:f end_s:f confidence:f",
    ),
    "steps": (
        _steps,
        "label:s recordings:i occurrences:i time_share:f confidence:f unit:s "
        "mean_duration:f min_duration:f p10_duration:f median_duration:f p90_duration:f max_duration:f",
    ),
    "transitions": (Activity.moves, "label:s next_label:s occurrences:i share:f"),
    "orders": (_orders, "labels:l passes:i share:f"),
    "deviations": (_deviations, "video_rank:i video:s kind:s label:s score:f reason:s look_from:f look_to:f unit:s"),
}


def tables_of(result: Result, activities: list[Activity]) -> dict[str, pa.Table]:
    named = {video: segments for activity in activities for video, segments in activity.segments.items()}
    tables = {"segments": segments_table(named, result.activities)}
    for name, (rows_of, columns) in _TABLES.items():
        schema = pa.schema([(column[:-2], _TYPES[column[-1]]) for column in f"activity:s {columns}".split()])
        rows = [(activity.name, *row) for activity in activities for row in rows_of(activity)]
        tables[name] = pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()
    return tables
