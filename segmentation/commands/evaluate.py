from typing import Any

from segmentation.commands.protocol import Auto, Command, Config, Out, Path, options_in
from segmentation.config import load_settings
from segmentation.settings import EvaluateSettings


def _show(scores: dict[str, Any]) -> None:
    print(f"{scores['videos']} videos; matching: {scores['matching']}; background: {', '.join(scores['background'])}")
    print(f"{'':16}{'with background':>24}{'without background':>24}")
    print(f"{'':16}" + f"{'result':>10}{'equal slices':>14}" * 2)
    for metric in scores["result"]["with_background"]:
        cells = [
            f"{scores[who][frames].get(metric, float('nan')):{width}.1f}"
            for frames in ("with_background", "without_background")
            for who, width in (("result", 10), ("equal_slices", 14))
        ]
        print(f"{metric:16}{''.join(cells)}")


@Command(EvaluateSettings, _show, has_json=True)
def evaluate(
    out: Out,
    *,
    labels: Path | None = None,
    matching: str | None = None,
    mapping: Path | None = None,
    background: str | None = None,
    tier: str | None = None,
    label_fps: float | Auto | None = None,
    label_column: str | None = None,
    config: Config = None,
) -> dict[str, Any]:
    """Score the result in OUT against true labels, with the score of equal slices beside it."""
    from segmentation.archive.results.scoring import score_result

    return score_result(out, load_settings(EvaluateSettings, config, options_in(locals(), EvaluateSettings)))
