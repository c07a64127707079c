from typing import Annotated

from segmentation.commands.protocol import Auto, Command, Config, Path, Source, options_in
from segmentation.config import load_settings
from segmentation.settings import TrainSettings
from segmentation.summary import Summary


@Command(TrainSettings, first=("labels", "preset", "hands", "updates", "workers"))
def train(
    source: Source,
    model: Annotated[Path, "Where the model goes: a path or s3:// URI."],
    *,
    labels: Path | None = None,
    preset: str | None = None,
    hands: bool | str | None = None,
    updates: int | Auto | None = None,
    workers: int | Auto | None = None,
    shift: bool | str | None = None,
    surround: bool | str | None = None,
    mstcn: bool | str | None = None,
    frames: int | Auto | None = None,
    stride: int | Auto | None = None,
    batch: int | Auto | None = None,
    learning_rate: float | Auto | None = None,
    validation: float | None = None,
    device: str | None = None,
    weights: Path | None = None,
    hand_weights: Path | None = None,
    seed: int | None = None,
    background: str | None = None,
    tier: str | None = None,
    label_fps: float | Auto | None = None,
    label_column: str | None = None,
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
    """Fine-tune a hand-enhanced TSM on the videos in SOURCE that have labels, and write it to MODEL.

    Run again after an interruption, it goes on from its last checkpoint.
    """
    from segmentation.archive.jobs.training import run_training

    return run_training(source, model, load_settings(TrainSettings, config, options_in(locals(), TrainSettings)))
