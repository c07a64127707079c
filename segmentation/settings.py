"""Every option, with its default and its help. The command line and TOML files are both read through these."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from segmentation.errors import UsageError
from segmentation.limits import MAX_STEPS

Place = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, Path) else value)]
DEFAULT_FPS = 2.0


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    from segmentation.storage import read_file
    from segmentation.tables import to_text

    try:
        return tomllib.loads(to_text(read_file(path)))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def snake_keys(options: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in options.items()}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None, options: dict[str, Any]) -> Self:
        """Options override the file. One file serves every command, each taking the keys that it knows."""
        stored = snake_keys(read_toml(config)) if config else {}
        others = {name for kind in (DiscoverSettings, EvaluateSettings) for name in kind.model_fields}
        stored = {key: value for key, value in stored.items() if key in cls.model_fields or key not in others}
        try:
            return cls(**stored | options)
        except ValidationError as error:
            fault = error.errors()[0]
            option = f"--{str(fault['loc'][0]).replace('_', '-')}: " if fault["loc"] else ""
            cause = "no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
            raise UsageError(option + cause.removeprefix("Value error, ")) from None


class MethodSettings(Settings):
    """All that shapes a segmentation, given the features."""

    steps: int | None = Field(
        None,
        ge=1,
        description="At most this many labels, background included. Chosen from the data if left out.",
    )
    method: Literal["consensus", "taec", "cte"] = Field("consensus", description="How steps are found.")
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed and input give the same result.")
    embedding: Literal["ssten", "tcn", "mlp", "aemlp", "rankloss", "none"] | None = Field(
        None, description="Ablation of taec or cte: the embedding."
    )
    clustering: Literal["two-step", "kmeans"] | None = Field(
        None, description="Ablation: per video and then across videos, or k-means on all frames."
    )
    assignment: Literal["hub", "time"] | None = Field(
        None, description="Ablation: how each video's clusters are matched to the steps."
    )
    order: Literal["video", "shared"] | None = Field(
        None, description="Ablation: each video's own order of steps, or one for all."
    )
    decoding: Literal["viterbi", "mallows", "none"] | None = Field(
        None, description="Ablation: the decoding; none gives the clusters as they are."
    )
    temporal_sigma: float | None = Field(
        None, ge=0, description="Ablation: width of the temporal kernel (1/6); 0 leaves it out."
    )
    spatial_sigma: float | None = Field(None, gt=0, description="Ablation: a fixed sigma for local scaling.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps and self.steps > MAX_STEPS:
            raise ValueError(f"--steps {self.steps} is past the limit of {MAX_STEPS}")
        if self.method == "consensus" and (given := list(self.ablations)):
            raise ValueError(f"--{given[0].replace('_', '-')} needs --method taec or cte")
        return self

    @property
    def ablations(self) -> dict[str, Any]:
        names = MethodSettings.model_fields.keys() - {"steps", "method", "seed"}
        return self.model_dump(include=names, exclude_none=True)


class ExtractSettings(Settings):
    feature_fps: float | None = Field(
        None,
        gt=0,
        le=1000,
        description=f"Feature rows a second: sampled from videos ({DEFAULT_FPS:g}), or held in feature files.",
    )
    backbone: Literal["resnet18", "resnet50", "dinov2"] = Field("resnet18", description="The pretrained network.")
    weights: Place | None = Field(None, description="The backbone's weights, instead of a download.")
    picture_width: int | None = Field(
        None,
        ge=64,
        le=1024,
        description="Width of the 4:3 picture that the backbone sees (128; dinov2: 224).",
    )
    feature_layout: Literal["frames-by-dims", "dims-by-frames"] | None = Field(
        None, description="How feature files lie, where their shapes cannot tell."
    )
    group_by: Literal["folder"] | None = Field(None, description="Each top-level folder is its own procedure.")
    strict: bool = Field(False, description="Publish nothing if any video is skipped.")
    allow_shrink: bool = Field(False, description="Publish even if over a fifth of the videos are gone.")
    moved: bool = Field(False, description="The archive in OUT has moved to this SOURCE on purpose.")
    keep_runs: int = Field(10, ge=1, description="How many runs are kept.")
    engine: Literal["auto", "ray", "inline"] = Field("auto", description="On Ray, or in this process.")
    gpu_fraction: float = Field(1.0, ge=0, le=1, description="Share of a GPU for each Ray actor; 0 asks for none.")
    hang_timeout: float = Field(120.0, gt=0, description="Seconds without a frame before a video is skipped.")
    quiet: bool = Field(False, description="No progress; warnings and errors only.")


class DiscoverSettings(ExtractSettings, MethodSettings):
    frozen: bool = Field(False, description="Apply the stored model to new videos, and leave the old as they are.")


class EvaluateSettings(Settings):
    labels: Place = Field(description="A CSV of segments, or a folder of label-per-line files.")
    matching: Literal["activity", "video", "none"] = Field(
        "activity", description="Match steps to classes once per activity, once per video, or by name."
    )
    background: str = Field("background,SIL,-1", description="The labels that count as background.")
    mapping: Place | None = Field(None, description="A file of 'fine coarse' lines that merges classes.")

    @property
    def background_names(self) -> list[str]:
        return sorted({"background", *filter(None, map(str.strip, self.background.split(",")))})
