from segmentation.commands.protocol import Auto, Command, Config, Out, Path, Source, options_in
from segmentation.settings import PredictSettings
from segmentation.summary import Summary


@Command(PredictSettings)
def predict(
    source: Source,
    out: Out,
    *,
    model: Path | None = None,
    cleaning: bool | str | None = None,
    mstcn: bool | str | None = None,
    window_step: int | Auto | None = None,
    group_by: str | None = None,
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
    config: Config = None,
) -> Summary:
    """Segment the videos in SOURCE with a trained model, and publish the segments to OUT.

    Run again on the same OUT, it reads only the videos that changed, or all of them if the model did.
    """
    from segmentation.archive.job import run_job
    from segmentation.archive.jobs.prediction import Prediction

    return run_job(Prediction, source, out, config, options_in(locals(), PredictSettings))
