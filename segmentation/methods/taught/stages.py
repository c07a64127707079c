"""The stages of `discover --labels`: fit to the labelled recordings and a sample of the others, then label all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL, Arrays, flatten, restore
from segmentation.errors import ActionsegError
from segmentation.limits import MAX_STEPS
from segmentation.methods.protocol import FeatureSource, Workload, stages_of
from segmentation.methods.spectral import landmarks, similarity
from segmentation.methods.taught.description import Stream
from segmentation.methods.taught.draft import fates, known, labels_in, shows_passes
from segmentation.methods.taught.marks import Marks, labelled_pace
from segmentation.methods.taught.model import Describing, Example, Labelling, TaughtModel, fit_model
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.segments import BACKGROUND, Segments
from segmentation.storage.out.cache import digest
from segmentation.timeline import Timeline

# Begins the steps of a draft that was made only to learn from. Nobody has seen them, so they are background.
_UNSEEN = "\x01"
_MOST_LABELLED = 64


class Given(NamedTuple):
    """The labels and the draft. The model numbers its `classes` and the draft's `steps` as they are listed here.

    The `untouched` steps stay where the draft has them. Steps that people have merged are learned as one, and
    afterwards parted as the draft parts them.
    """

    truth: Mapping[str, Segments]
    classes: list[str]
    draft: Mapping[str, Segments]
    steps: list[str]
    untouched: Collection[str] = ()
    reshaping: Reshaping = Reshaping()
    describing: Describing = Describing()

    def of(self, recordings: Sequence[FeatureSource]) -> "Given":
        """All that a worker needs for these."""
        truth, draft = (
            {one.name: own[one.name] for one in recordings if one.name in own} for own in (self.truth, self.draft)
        )
        return self._replace(truth=truth, draft=draft)

    def as_learned(self, video: str) -> tuple[Segments | None, Segments | None]:
        """Its labels and its draft."""
        truth, draft, merged = self.truth.get(video), self.draft.get(video), self.reshaping.merged
        return truth and truth.renamed(merged), draft and self.reshaping.divided(draft).renamed(merged)

    def classes_of(self, chosen: Collection[str]) -> np.ndarray:
        """For each of the draft's steps, its class if it is `chosen`, and otherwise NO_LABEL."""
        return np.array([self.classes.index(step) if step in chosen else NO_LABEL for step in self.steps], int)

    def pace(self) -> float:
        """A typical labelled segment's length, in seconds where those are known."""
        both = [self.as_learned(video) for video in self.truth]
        return labelled_pace([known(truth) for truth, _ in both if truth], [known(draft) for _, draft in both if draft])

    def example(self, recording: FeatureSource) -> tuple[Example, Timeline]:
        rows, timeline, joined = recording.load_streams()
        streams = [Stream(rows, np.arange(len(rows) + 1.0)), *(one and Stream(*one) for one in joined)]
        labels, draft = self.as_learned(recording.name)
        marks = _marks(labels, self.classes, timeline), _marks(draft, self.steps, timeline)
        return Example(streams, *marks, recording.name), timeline


def _marks(segments: Segments | None, names: list[str], timeline: Timeline) -> Marks | None:
    if not segments:
        return None
    numbers = {name: number for number, name in enumerate(names)}
    labels = [numbers.get(label, NO_LABEL) for label in segments.labels.tolist()]
    edges = np.interp(segments.frames, timeline.frames, np.arange(len(timeline.frames)))
    if segments.frames[-1] < timeline.frames[-1]:
        labels, edges = [*labels, NO_LABEL], np.append(edges, len(timeline.frames) - 1)
    lasting = np.diff(edges) > 0
    return Marks(np.array(labels)[lasting], np.append(0, edges[1:][lasting]))


class _Examples(Sequence[Example]):
    """Loaded on demand."""

    def __init__(self, sample: list[FeatureSource], given: Given) -> None:
        self._count, self._load = len(sample), lru_cache(12)(lambda index: given.example(sample[index])[0])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        return self._load(index)


def _fit(sample: list[FeatureSource], given: Given) -> Arrays:
    examples = _Examples(sample, given)
    marks = [examples[index][1:3] for index, recording in enumerate(sample) if recording.name in given.truth]
    pace = labelled_pace([labels for labels, _ in marks if labels], [draft for _, draft in marks if draft])
    own = given.classes_of(given.classes)
    lengths = [recording.rows for recording in sample]
    return flatten("", fit_model(examples, lengths, own, len(given.classes), pace, given.describing))


def _segments(found: Labelling, classes: list[str], timeline: Timeline) -> Segments:
    frames = np.interp(found.path.edges, np.arange(len(timeline.frames)), timeline.frames).round().astype(int)
    lasting = np.diff(frames) > 0
    frames = np.append(0, frames[1:][lasting])
    labels = np.array(classes)[found.path.labels[lasting]]
    return Segments.from_rows(labels, Timeline(frames, timeline.seconds_at(frames)), found.confidence[lasting])


def _label(arrays: Callable[[], Arrays], batch: list[tuple[FeatureSource, Given]]) -> list[tuple[Segments, bool]]:
    model, answers = restore("", TaughtModel, arrays()), []
    for recording, given in batch:
        example, timeline = given.example(recording)
        draft, truth = given.draft.get(recording.name), given.truth.get(recording.name)
        found = model.label(example, given.classes_of(given.untouched), given.describing)
        segments = _segments(found, given.classes, timeline)
        if draft:
            draft, merged = given.reshaping.divided(draft), given.reshaping.merged
            segments = segments.corrected(draft.renamed(merged).only(given.untouched), sure=False).parted(draft, merged)
        answers.append((segments.corrected(truth) if truth else segments, not truth and found.unlike))
    return answers


def shown(classes: list[str]) -> list[str]:
    return [BACKGROUND if step.startswith(_UNSEEN) else step for step in classes]


def label(workload: Workload, model: Arrays, given: Given) -> tuple[dict[str, Segments], list[str]]:
    """Each recording's segments, and those recordings that are unlike the labelled ones."""
    batches = [[(recording, given.of([recording])) for recording in batch] for batch in workload.batches()]
    names, segments, unlike = dict(zip(given.classes, shown(given.classes), strict=True)), {}, []
    stage = partial(_label, workload.engine.share(model))
    for batch, answers in workload.engine.map(workload.prefix + "label", stage, batches):
        for (recording, _), (found, is_unlike) in zip(batch, answers, strict=True):
            segments[recording.name] = found.renamed(names)
            if is_unlike:
                unlike.append(recording.name)
    return dict(sorted(segments.items())), sorted(unlike)


def apply(workload: Workload, model: Arrays, classes: list[str]) -> tuple[dict[str, Segments], list[str]]:
    return label(workload, model, Given({}, classes, {}, []))


def explain(workload: Workload, model: Arrays) -> tuple[np.ndarray, np.ndarray]:
    taught, example = restore("", TaughtModel, model), Given({}, [], {}, []).example(workload.recordings[0])[0]
    looks, looks_and_motion, *_ = taught.describer(example.streams)
    return similarity(landmarks(looks)[0], temporal_sigma=0), taught.learner.kernel(looks_and_motion).max(1)


def _sample(workload: Workload, given: Given) -> list[FeatureSource]:
    """The labelled recordings first, and among them and the others an example of every class."""
    drawn = sorted(workload.recordings, key=lambda recording: digest(recording.name, workload.settings.seed))
    labelled, others = ([one for one in drawn if (one.name in given.truth) == has] for has in (True, False))
    first, lacking = [], set(given.classes)
    for recording in labelled + others:
        segments = next(filter(None, given.as_learned(recording.name)), None)
        if segments and not lacking.isdisjoint(segments.labels.tolist()):
            first.append(recording)
            lacking -= set(segments.labels.tolist())
    sample = {recording.name: recording for recording in first + labelled[:_MOST_LABELLED] + others[:_MOST_LABELLED]}
    return sorted(sample.values(), key=lambda recording: recording.name not in given.truth)


def prepared(
    workload: Workload, truth: Mapping[str, Segments], draft: Mapping[str, Segments], reshaping: Reshaping
) -> Given:
    """Scattered labels need a draft to say what lies between them, so one is made if there is none."""
    truth = {video: segments for video, segments in truth.items() if labels_in({video: segments})}
    if not 1 <= len(words := labels_in(truth)) <= MAX_STEPS:
        raise ActionsegError(
            f"{workload.prefix}the labels name {len(words):,} steps, and 1 to {MAX_STEPS} are possible"
        )
    if not draft and not shows_passes(truth):
        settings = workload.settings.model_copy(update={"steps": None, "method": "consensus"})
        found = stages_of(settings).fit(workload._replace(settings=settings), {})
        draft = {
            video: own.renamed({step: _UNSEEN + step for step in found.steps}) for video, own in found.segments.items()
        }
    drafted = labels_in(draft)
    merged = {step: one for step, one in reshaping.merged.items() if step in drafted}
    labels = {video: own.renamed(merged) for video, own in truth.items()}
    steps = {video: reshaping.divided(own).renamed(merged) for video, own in draft.items()}
    kept, untouched = fates(labels, steps, reshaping.named)
    reshaping = reshaping._replace(merged=merged)
    return Given(truth, sorted(labels_in(labels) | kept), draft, sorted(labels_in(steps)), untouched, reshaping)


def fit(workload: Workload, given: Given) -> Arrays:
    sample = _sample(workload, given)
    return workload.engine.run(workload.prefix + "fit", partial(_fit, sample, given.of(sample)))
