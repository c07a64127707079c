"""A manifest that parts the procedures which discovery found in one activity."""

import csv
import io

from segmentation.labels.rows import guarded
from segmentation.storage.out.results import Result
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY, recording_uri


def procedures_manifest(result: Result) -> bytes | None:
    """Of all recordings, so that it can stand in for the source. None if no activity has several procedures."""
    parted = {
        video: f"procedure-{number}" + ("" if activity == DEFAULT_ACTIVITY else f" of {activity}")
        for activity, notes in result.record.activities.items()
        for number, videos in enumerate(notes.procedures, 1)
        for video in videos
    }
    if not parted:
        return None
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["video", "activity"])
    for video, activity in result.activities.items():
        writer.writerow([recording_uri(result.record.folder, video), guarded(parted.get(video, activity))])
    return text.getvalue().encode("utf-8-sig")
