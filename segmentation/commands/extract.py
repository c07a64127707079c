from segmentation.commands.protocol import Auto, Command, Config, Out, Path, Source, options_in
from segmentation.settings import ExtractSettings
from segmentation.summary import Summary


@Command(ExtractSettings)
def extract(
    source: Source,
    out: Out,
    *,
    feature_fps: float | Auto | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    picture_width: int | Auto | None = None,
    model: Path | None = None,
    feature_layout: str | None = None,
    group_by: str | None = None,
    allow_shrink: bool | None = None,
    moved: bool | None = None,
    keep_runs: int | None = None,
    reset: str | None = None,
    strict: bool | None = None,
    engine: str | None = None,
    gpu_fraction: float | None = None,
    hang_timeout: float | None = None,
    wait_timeout: float | None = None,
    quiet: bool | None = None,
    detector: Path | None = None,
    boxes: Path | None = None,
    config: Config = None,
) -> Summary:
    """Write each video's features to OUT/<video>.npy, as frames by dimensions."""
    from segmentation.archive.job import run_job
    from segmentation.archive.jobs.extraction import Extraction

    return run_job(Extraction, source, out, config, options_in(locals(), ExtractSettings))
