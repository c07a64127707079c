"""BORIS's aggregated export: a row for each event, of any number of observations."""

from collections.abc import Callable

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation
from segmentation.labels.elan import choose_tier
from segmentation.labels.table import interval_of
from segmentation.tables import read_table

_COLUMNS = {"video": ["observation_id"], "label": ["behavior"], "start": ["start_s"], "end": ["stop_s"]}


def read_boris(data: bytes, file: str, subject: str | None, warn: Callable[[str], None]) -> list[Annotation]:
    columns, events = read_table(data, file, _COLUMNS)
    states = [(number, row) for number, row in events if row.get("behavior_type", "").upper() != "POINT"]
    if points := len(events) - len(states):
        warn(f"{file}: {points:,} point events have no duration, and are left out")
    annotations: dict[str, Annotation] = {}
    subjects = {(row["observation_id"], row.get("subject", "")) for _, row in states}
    if subject or len(subjects) > len(dict(subjects)):
        chosen = choose_tier(file, sorted({name for _, name in subjects}), subject, "subject")
        states = [(number, row) for number, row in states if row.get("subject") == chosen]
    for number, row in states:
        name = row["observation_id"]
        media = row.get("media_file_name") or row.get("media_file") or name
        if annotations.setdefault(name, Annotation(media, file, "seconds", alias=name)).video != media or ";" in media:
            raise ActionsegError(f"{file}, row {number}: the observation {name} spans several media files")
        annotations[name].intervals.append(interval_of(row, columns, file, number))
    return list(annotations.values())
