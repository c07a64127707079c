"""`figures`: the TAEC paper's figures, for one video of a result."""

from contextlib import closing
from pathlib import PurePosixPath

from segmentation.archive.results.export import write_files
from segmentation.archive.results.stored import StoredRows
from segmentation.errors import ActionsegError, UsageError
from segmentation.execution.inline import InlineEngine
from segmentation.labels.annotation import VideoName
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import VideoNames, assign_videos
from segmentation.methods.protocol import Workload, stages_of
from segmentation.methods.taught import stages as taught
from segmentation.progress import Progress, warn
from segmentation.registry import TAUGHT_VERSION
from segmentation.report.figures import draw
from segmentation.settings import LabelSettings
from segmentation.storage import Location, open_parent
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.runs import Out

_KINDS = ("png", "pdf", "svg")


def draw_figures(out: Location, video: str, dest: Location, labels: Location | None, *, overwrite: bool) -> None:
    (store, key), place = open_parent(dest), Out(out)
    if (kind := PurePosixPath(key).suffix[1:].lower()) not in _KINDS:
        raise UsageError(f"{dest} must end in one of {', '.join(_KINDS)}")
    if place.command != "discover":
        raise ActionsegError(f"the figures show discovery, and {place.store.root} holds the result of {place.command}")
    result = Kept(place).current()
    if not (found := VideoNames(result.segments).find([VideoName(video)], place.store.root)):
        example = next(iter(result.segments))
        raise ActionsegError(f"{place.store.root} has no video {video}; one of its own is {example}")
    item = next(item for item in result.items if item.video == found)
    notes, names = result.record.activities[item.activity], result.names(item.activity)
    if not (notes.method and item.activity in result.models):
        raise ActionsegError(f"{result.damage[0]}; the next `actionseg discover` repairs that")
    if notes.taught and notes.version != TAUGHT_VERSION:
        raise ActionsegError("an earlier release taught this result; `actionseg discover --no-frozen` learns it again")
    explain = taught.explain if notes.taught else stages_of(notes.method).explain
    with closing(InlineEngine(Progress(quiet=True))) as engine:
        workload = Workload([StoredRows(result, place.store).features(item)], notes.method, engine)
        affinity, scores = explain(workload, result.models[item.activity])
    columns = [column for column in range(scores.shape[1]) if notes.labels.get(str(column)) in notes.used]
    steps = [notes.labels[str(column)] for column in columns]
    segments, truth = result.segments[found].renamed(names), result.truth.get(found)
    if labels:
        annotation = assign_videos(read_labels(labels, LabelSettings.of({}), warn), result.segments, warn).get(found)
        if not annotation:
            raise ActionsegError(f"{labels} has no labels for {found}")
        truth = annotation.on_frames(segments, warn, origin_s=item.origin_s)
    drawing = draw(found, affinity, scores[:, columns], [names.get(s, s) for s in steps], segments, truth, kind)
    write_files(store, {key: lambda: drawing}, overwrite=overwrite)
