"""Every option, with its default and its help. The command line and TOML files are both read through these."""

import keyword
import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from segmentation.errors import UsageError
from segmentation.limits import MAX_STEPS
from segmentation.redaction import without_secrets
from segmentation.registry import BACKBONES, METHODS


def _place(value: object) -> object:
    if isinstance(value, str) and "://" in value and without_secrets(value) != value:
        raise ValueError("a URI cannot hold a password or signature; S3 takes credentials from the AWS_* variables")
    return os.fspath(value) if isinstance(value, Path) else value


_PLACE = BeforeValidator(_place)
Place = Annotated[str, _PLACE]
Places = Annotated[list[Place], BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value)]
Switch = Annotated[Literal["on", "off"], BeforeValidator(lambda value: {True: "on", False: "off"}.get(value, value))]
DEFAULT_FPS = 2.0
# They say how this one run goes. An OUT remembers all other options.
_FOR_ONE_RUN = {"allow_shrink", "moved", "same_footage", "reset", "quiet", "engine", "gpu_fraction", "wait_timeout"}


def flag(name: str) -> str:
    return f"--{name.rstrip('_').replace('_', '-')}"


def python_name(option: str) -> str:
    name = option.lstrip("-").replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    command: ClassVar[str] = ""

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        try:
            return cls(**cls._plain(options))
        except ValidationError as error:
            raise _usage_error(error.errors()[0]) from None

    @classmethod
    def check_each(cls, options: dict[str, Any]) -> None:
        """Each option by itself. Whether they go together may depend on a file, or on what OUT remembers."""
        try:
            cls(**cls._plain(options))
        except ValidationError as error:
            for fault in error.errors():
                if fault["loc"] and fault["type"] != "missing":
                    raise _usage_error(fault) from None

    @classmethod
    def _plain(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if not cls.asks_for_default(name, value)}

    @classmethod
    def default(cls, name: str) -> Any:
        field = cls.model_fields[name]
        return None if field.is_required() else field.default

    @classmethod
    def help(cls, name: str) -> str:
        default = "" if cls.default(name) in (None, False) else f" [default: {cls.default(name)}]"
        return f"{cls.model_fields[name].description}{default}"

    @classmethod
    def group_of(cls, name: str) -> str:
        """The heading that `--help` lists it under."""
        if name in ABLATIONS:
            return "Ablations of taec and cte"
        return next(
            (title for kind, title in _GROUPS.items() if issubclass(cls, kind) and name in kind.model_fields), "Options"
        )

    @classmethod
    def is_place(cls, name: str) -> bool:
        field = cls.model_fields[name]
        return _PLACE in field.metadata or not {Place, Places}.isdisjoint(get_args(field.annotation))

    @classmethod
    def asks_for_default(cls, name: str, value: object) -> bool:
        """`none` and `auto` do, for an option that is unset by default, unless it could take that very word."""
        field = cls.model_fields.get(name)
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        word = value.lower() if isinstance(value, str) else None
        if word not in ("none", "auto") or not field or field.default is not None:
            return False
        kind = get_args(field.annotation)[0]
        return kind is not str and word not in get_args(kind)


def _usage_error(fault: Any) -> UsageError:
    option = f"{flag(str(fault['loc'][0]))}: " if fault["loc"] else ""
    cause = "no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
    return UsageError(option + cause.removeprefix("Value error, "))


class MethodSettings(Settings):
    """All that shapes a segmentation, given the features."""

    steps: int | None = Field(
        None,
        ge=1,
        description="This many labels, background included, where possible. With auto, the default, the data decides.",
    )
    method: Literal[*METHODS] = Field("consensus", description="How steps are found.")  # type: ignore[valid-type]
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed and input give the same result.")
    embedding: Literal["ssten", "tcn", "mlp", "aemlp", "rankloss", "none"] | None = Field(
        None, description="The embedding."
    )
    clustering: Literal["two-step", "kmeans"] | None = Field(
        None, description="Per video and then across videos, or k-means on all frames."
    )
    assignment: Literal["hub", "time"] | None = Field(
        None, description="How each video's clusters are matched to the steps."
    )
    order: Literal["video", "shared"] | None = Field(
        None, description="Each video's own order of steps, or one for all."
    )
    decoding: Literal["viterbi", "mallows", "none"] | None = Field(
        None, description="The decoding; none gives the clusters as they are."
    )
    temporal_sigma: float | None = Field(None, ge=0, description="Width of the temporal kernel (1/6); 0 leaves it out.")
    spatial_sigma: float | None = Field(None, gt=0, description="A fixed sigma for local scaling.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps and self.steps > MAX_STEPS:
            raise ValueError(f"--steps {self.steps} is past the limit of {MAX_STEPS}")
        if self.method not in ("taec", "cte") and (given := list(self.ablations)):
            raise ValueError(f"{flag(given[0])} needs --method taec or cte")
        return self

    @property
    def ablations(self) -> dict[str, Any]:
        return self.model_dump(include=ABLATIONS, exclude_none=True)


ABLATIONS = MethodSettings.model_fields.keys() - {"steps", "method", "seed"}


class RunSettings(Settings):
    """Of every command that reads an archive."""

    strict: bool = Field(False, description="Publish nothing if any video is skipped.")
    engine: Literal["auto", "ray", "inline"] = Field("auto", description="On Ray, or in this process.")
    gpu_fraction: float = Field(1.0, ge=0, le=1, description="Share of a GPU for each Ray actor; 0 asks for none.")
    hang_timeout: float = Field(120.0, gt=0, description="Seconds without a frame before a video is skipped.")
    wait_timeout: float = Field(1800.0, gt=0, description="Seconds to wait for a cluster's CPUs or GPUs to come free.")
    quiet: bool = Field(False, description="No progress; warnings and errors only.")
    detector: Place | None = Field(None, description="The hand detector's weights, instead of a download.")
    boxes: Place | None = Field(None, description="A CSV of hand boxes, instead of the detector.")


class JobSettings(RunSettings):
    """Of every command that keeps runs in an OUT."""

    group_by: Literal["folder"] | None = Field(None, description="Each top-level folder is its own procedure.")
    allow_shrink: bool = Field(False, description="Publish even if over a fifth of the videos are gone.")
    moved: bool = Field(False, description="The archive in OUT has moved to this SOURCE on purpose.")
    keep_runs: int = Field(10, ge=1, description="How many runs are kept.")
    reset: str | None = Field(None, description="Options that OUT is to forget, such as steps,keep-runs; or all.")

    @classmethod
    def remembered(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in _FOR_ONE_RUN]


class SegmentingSettings(JobSettings):
    pictures: bool = Field(True, description="Show frames of the videos in the report. They may show people.")


class LabelSettings(Settings):
    background: str = Field("background,SIL,-1", description="The labels that count as background.")
    tier: str | None = Field(
        None, description="The tier, subject, observation or timeline to read, where there are several."
    )
    label_fps: float | None = Field(
        None, gt=0, description="The rate at which the labels count frames, if not the video's."
    )
    label_column: str | None = Field(None, description="The column that holds the labels, where that is not plain.")

    @property
    def background_names(self) -> list[str]:
        return sorted({"background", *filter(None, map(str.strip, self.background.split(",")))})


class ExtractSettings(JobSettings):
    command = "extract"
    feature_fps: float | None = Field(
        None,
        gt=0,
        le=1000,
        description=f"Rows a second: in feature files, or sampled from videos ({DEFAULT_FPS:g}, or more if short).",
    )
    backbone: str = Field(
        "resnet18", description=f"The pretrained network: {', '.join(BACKBONES)}, or a model of timm."
    )
    weights: Place | None = Field(None, description="The backbone's weights, instead of a download.")
    picture_width: int | None = Field(
        None, ge=64, le=1024, description="Width of the 4:3 picture that the backbone sees (resnets: 128; others: 224)."
    )
    model: Place | None = Field(None, description="A trained model, whose features replace the backbone's.")
    feature_layout: Literal["frames-by-dims", "dims-by-frames"] | None = Field(
        None, description="How feature files lie, where their shapes cannot tell."
    )


class DiscoverSettings(ExtractSettings, SegmentingSettings, LabelSettings, MethodSettings):
    command = "discover"
    labels: Place | None = Field(
        None, description="Labels for a few recordings, whose steps all others then get. none sets them aside."
    )
    with_: Places | None = Field(
        None, description="A folder with another camera's video, or signals, for each recording. May be repeated."
    )
    same_footage: bool = Field(
        False, description="Labelled videos that were replaced still show the same, as when re-encoded."
    )
    frozen: bool = Field(False, description="Apply the stored model to new videos, and leave the old as they are.")


class TrainSettings(RunSettings, LabelSettings):
    command = "train"
    labels: Place = Field(description="A label file, a folder of them, or the OUT of a run.")
    preset: Literal["paper", "small"] = Field("small", description="The paper's size needs GPUs; small does not.")
    hands: Switch = Field("on", description="The two hand streams. Without them it is a plain TSM.")
    shift: Switch = Field("on", description="The temporal shift. Without it and hands it is a TSN.")
    surround: Switch = Field("on", description="Whether training clips reach outside their segment.")
    mstcn: Switch = Field("off", description="Also fit an MS-TCN on the features, for offline prediction.")
    frames: int | None = Field(None, ge=1, le=32, description="Frames in a clip, T (paper 8, small 5).")
    stride: int | None = Field(None, ge=1, le=32, description="Their distance at 15 a second, tau (8).")
    updates: int | None = Field(None, ge=1, description="Optimiser steps. By default they grow with the classes.")
    batch: int | None = Field(None, ge=1, le=4096, description="Clips in an update, over all workers.")
    learning_rate: float | None = Field(None, gt=0, lt=1, description="The peak rate for pretrained weights.")
    validation: float = Field(0.2, ge=0, lt=1, description="Share of the videos to hold out, rounded down.")
    workers: int | None = Field(None, ge=1, description="Data-parallel workers: by default each GPU, or else CPUs.")
    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="gpu waits for GPUs that are not up yet.")
    weights: Place | None = Field(None, description="The backbone's ImageNet weights, instead of a download.")
    hand_weights: Place | None = Field(None, description="The same for the hand streams' ResNet-18.")
    seed: int = Field(0, ge=0, lt=2**31, description="Sets the split, the clips and their augmentation.")


class PredictSettings(SegmentingSettings):
    command = "predict"
    model: Place = Field(description="The folder that train wrote.")
    cleaning: Switch = Field("on", description="Whether a run too short for its class takes the label before it.")
    mstcn: Switch = Field("on", description="Use the model's MS-TCN, if it was trained with one.")
    window_step: int | None = Field(
        None, ge=1, le=64, description="Frames at 15 a second between windows; 1 runs them all. Set by the model."
    )


class EvaluateSettings(LabelSettings):
    command = "evaluate"
    labels: Place = Field(description="A label file, a folder of them, or the OUT of another run.")
    matching: Literal["activity", "video", "none"] = Field(
        "activity", description="Match steps to classes once per activity, once per video, or by name."
    )
    mapping: Place | None = Field(None, description="A file of 'fine coarse' lines that merges classes.")


class ExportSettings(Settings):
    command = "export"
    format: Literal["csv", "frames", "elan", "vtt", "labelstudio", "activitynet"] = Field(
        description="frames, elan and vtt write a file for each video into the folder DEST; the others one file."
    )
    checked: bool = Field(False, description="Only what a person gave or confirmed.")
    overwrite: bool = Field(False, description="Replace files in DEST that differ. They may hold corrections.")


COMMANDS = (ExtractSettings, DiscoverSettings, TrainSettings, PredictSettings, EvaluateSettings, ExportSettings)
_GROUPS: dict[type[Settings], str] = {
    LabelSettings: "Reading labels",
    RunSettings: "Running",
    JobSettings: "Keeping runs",
    SegmentingSettings: "Keeping runs",
    ExtractSettings: "Features",
    MethodSettings: "Method",
    DiscoverSettings: "Method",
}
