from typing import Any

from segmentation.commands.protocol import Auto, Command, Config, Out, Path, options_in
from segmentation.config import load_settings
from segmentation.settings import EvaluateSettings


def _show_timing(unit: str, boundaries: dict[str, Any], durations: dict[str, dict[str, float]]) -> None:
    print(f"\n{boundaries['count']:,} boundaries, {boundaries['missed']:,} of them missed")
    if boundaries["median_error"] is not None:
        shares = (f"; {share:.0f}% {name.replace('_', ' ')}" for name, share in boundaries.items() if "within" in name)
        print(f"median error {boundaries['median_error']:g} {unit}{''.join(shares)}")
    width = max(map(len, durations)) + 2
    print(f"\n{'':{width}}{f'duration ({unit})':>18}{'error':>10}{'bias':>10}")
    for step, figures in durations.items():
        print(f"{step:{width}}{figures['true_duration']:18.2f}{figures['error']:10.2f}{figures['bias']:+10.2f}")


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
    _show_timing(**scores["timing"])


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
