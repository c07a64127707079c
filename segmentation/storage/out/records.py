"""What OUT says about itself and about each of its runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from segmentation.settings import MethodSettings

Option = bool | int | float | str | list[str] | None
# Each activity's names, by the labels that its steps have of their own.
ShownNames = dict[str, dict[str, str]]


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Marker(Stored):
    """Whose OUT this is. `extract` adds the rate of its files, or the run that has yet to finish writing them."""

    format: int = 0
    command: str
    feature_fps: float | None = None
    unfinished: str | None = None


class LabelChanges(Stored):
    """The labels in use, and how they differ from the last run's."""

    used: list[str] = []
    new: list[str] = []
    retired: list[str] = []
    frames_kept: float | None = None


class Estimate(Stored):
    """Of the `frames` that a step got and nobody labelled, so many are expected to be `right`."""

    frames: int
    right: float


def expected_accuracy(estimates: Iterable[Estimate]) -> float | None:
    """None where no frame is left to estimate."""
    listed = list(estimates)
    frames = sum(estimate.frames for estimate in listed)
    return round(sum(estimate.right for estimate in listed) / frames, 3) if frames else None


class ActivityNotes(LabelChanges):
    """One procedure's part of a run. `labels` turns the model's steps or classes into labels.

    The rest is `discover`'s. `fitted_to` is a hash of all that the model was fitted to, and `founded_on` the
    number of recordings at its last fresh search. `version` is that of the method or learner that made the model.
    Discovery says how far to `trust` it, parts the recordings if they show several `procedures`, and keeps to the
    number of labels that was `chosen` in the editor. A taught model may see motion at `motion_fps`, and found the
    recordings in `unlike` to resemble no labelled one.
    """

    labels: dict[str, str] = {}
    warnings: list[str] = []
    method: MethodSettings | None = None
    taught: bool = False
    features: dict[str, Any] = {}
    fitted_to: str | None = None
    founded_on: int = 0
    version: int = 1
    trust: float | None = None
    procedures: list[list[str]] = []
    chosen: int | None = None
    motion_fps: float | None = None
    estimates: dict[str, Estimate] = {}
    unlike: list[str] = []

    def expected_by_step(self, names: Mapping[str, str]) -> dict[str, float | None]:
        merged = defaultdict(list)
        for label, estimate in self.estimates.items():
            merged[names.get(label, label)].append(estimate)
        return {name: expected_accuracy(estimates) for name, estimates in sorted(merged.items())}


class Arrangement(Stored):
    """The order that people put one activity's steps in, and the number of each, by the steps' own labels."""

    order: list[str] = []
    numbers: dict[str, int] = {}


class StreamNotes(Stored):
    """How the cached rows of a joined stream are read."""

    transposed: bool
    fps: float | None
    own_seconds: bool


class Changes(Stored):
    added: int = 0
    removed: int = 0
    changed: int = 0


class EngineNotes(Stored):
    name: str
    network_jobs: dict[str, int]


class Inputs(Stored):
    """All that a result depends on, besides its recordings and the code. `work` is the command's own part."""

    source: str
    folder: str
    fps: float | None
    transposed: bool
    work: str | None
    pictures: bool


class RunRecord(Inputs):
    """`run.json`. `history` has the runs that are kept, this one first, and `names` those in force when it ended.

    `features` is whatever the recipe says that its rows depend on, and is only ever compared. `absent` has the
    activities with no recording in this run whose models it carries on. No label is handed out below `next_numbers`.
    A run that is `regrouped` is another's with fewer or more steps.
    """

    run: str
    history: list[str]
    time: str
    restored: str | None = None
    regrouped: bool = False
    features: dict[str, Any]
    videos: int
    skipped: int
    changes: Changes
    settings: dict[str, Option]
    versions: dict[str, str]
    names: ShownNames = {}
    arrangements: dict[str, Arrangement] = {}
    activities: dict[str, ActivityNotes] = {}
    absent: dict[str, ActivityNotes] = {}
    streams: dict[str, StreamNotes] = {}
    next_numbers: dict[str, int] = {}
    engine: EngineNotes | None = None
    seconds: dict[str, float] = {}

    @property
    def of_videos(self) -> bool:
        return "width" not in self.features

    @property
    def command(self) -> str:
        return "discover" if "method" in self.settings else "predict" if "cleaning" in self.settings else "extract"
