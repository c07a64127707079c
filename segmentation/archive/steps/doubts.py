"""What to warn of in a result that was found with no labels."""

from collections import Counter

from segmentation.methods.protocol import Found, Workload
from segmentation.segments import BACKGROUND
from segmentation.storage import Store
from segmentation.storage.out import layout

_ONE_CLUSTER = 0.97


def _why_unshared(found: Found, asked: int | None) -> str | None:
    frames = sum((segments.frames_by_label() for segments in found.segments.values()), Counter[str]())
    steps = [count for label, count in frames.items() if label != BACKGROUND]
    if asked != 1 and max(steps, default=0) >= _ONE_CLUSTER * sum(steps):
        return "nearly all frames fall into one cluster"
    return None if found.shared else "the recordings are no more alike than chance would make them"


def draft_warnings(workload: Workload, found: Found, out: Store) -> list[str]:
    if found.procedures:
        *larger, smallest = (f"{len(videos):,}" for videos in found.procedures)
        return [
            f"{workload.prefix}these seem to be several procedures or views: groups of {', '.join(larger)} and "
            f"{smallest} recordings share no steps. To part them, discover {out.uri(layout.PROCEDURES)} into a new OUT"
        ]
    if cause := _why_unshared(found, workload.settings.steps):
        return [f"{workload.prefix}no shared steps were found: {cause}, so the labels mean little"]
    return []
