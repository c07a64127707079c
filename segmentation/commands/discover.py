from collections.abc import Sequence

from segmentation.commands.protocol import Auto, Command, Config, Out, Path, Source, options_in
from segmentation.settings import DiscoverSettings
from segmentation.summary import Summary


@Command(DiscoverSettings, first=("steps", "labels", "group_by", "feature_fps", "frozen"))
def discover(
    source: Source,
    out: Out,
    *,
    steps: int | Auto | None = None,
    labels: Path | None = None,
    group_by: str | None = None,
    feature_fps: float | Auto | None = None,
    frozen: bool | None = None,
    method: str | None = None,
    seed: int | None = None,
    with_: Path | Sequence[Path] | None = None,
    same_footage: bool | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    picture_width: int | Auto | None = None,
    model: Path | None = None,
    feature_layout: str | None = None,
    background: str | None = None,
    tier: str | None = None,
    label_fps: float | Auto | None = None,
    label_column: str | None = None,
    allow_shrink: bool | None = None,
    moved: bool | None = None,
    keep_runs: int | None = None,
    reset: str | None = None,
    pictures: bool | None = None,
    strict: bool | None = None,
    engine: str | None = None,
    gpu_fraction: float | None = None,
    hang_timeout: float | None = None,
    wait_timeout: float | None = None,
    quiet: bool | None = None,
    detector: Path | None = None,
    boxes: Path | None = None,
    embedding: str | None = None,
    clustering: str | None = None,
    assignment: str | None = None,
    order: str | None = None,
    decoding: str | None = None,
    temporal_sigma: float | Auto | None = None,
    spatial_sigma: float | Auto | None = None,
    config: Config = None,
) -> Summary:
    """Find the steps that the recordings in SOURCE share, and publish their segments to OUT.

    Run again on the same OUT, it redoes only what changed, and takes the options that it is not given from there.
    """
    from segmentation.archive.job import run_job
    from segmentation.archive.jobs.discovery import Discovery

    return run_job(Discovery, source, out, config, options_in(locals(), DiscoverSettings))
