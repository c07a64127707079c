"""The models that the first version of the default method stored, in today's form.

They keep their steps, their projection and their chain. What is lost is small: rows are scaled by their typical
length and not each by its own, and a recording's offset is estimated once.
"""

import numpy as np

from segmentation.arrays import Arrays

_PARTS = ("means", "precision", "place_odds", "transitions", "first", "last", "advance")
# The constants that they were fitted with.
_PHASES, _EARLY, _EVIDENCE, _PLACE_WEIGHT = 4, 0.003, 2.2, 0.8
_SQUASH, _CHANGE_WIDTH, _DRIFT_WIDTH, _CENTRING, _SHORTEST = 0.4, 0.5, 10.0, 0.85, 0.6


def _chain(prefix: str, parts: list[np.ndarray], pace: float, norm: float) -> Arrays:
    means, precision, odds, *moves = parts
    weights = precision @ means.T * (_EVIDENCE / pace)
    chain = {
        # Today's rows have as many slopes again beside them.
        "weights": np.vstack([weights / norm, np.zeros_like(weights)])[:, None],
        "bias": np.tile(-0.5 * (means.T * weights).sum(0), (_PHASES, 1)),
        "by_place": np.log(odds) * (_PLACE_WEIGHT / pace),
        "early": np.array(_EARLY),
    }
    return {prefix + name: array for name, array in (chain | dict(zip(_PARTS[3:], moves, strict=True))).items()}


def _description(model: Arrays, pace: float) -> Arrays:
    kept = ("scaler.columns", "scaler.mean", "size", "pace", "mean", "basis")
    description = {name: model[f"projection.{name}"] for name in kept} | {
        "scaler.deviation": model["projection.scaler.deviation"] / _SQUASH,
        "slow_width": np.array(_CHANGE_WIDTH * pace),
        "drift_width": np.array(0.0 if model["projection.whole"] else _DRIFT_WIDTH * pace),
        "centring": np.array(_CENTRING),
        "views": np.repeat([0, 2], model["projection.basis"].shape[1]),
    }
    return {f"description.{name}": array for name, array in description.items()}


def migrated(model: Arrays) -> Arrays:
    """Any other model is given back as it is."""
    if "projection.basis" not in model:
        return model
    pace, norm = float(model["projection.pace"]), float(model["projection.typical_norm"])
    new = {name: array for name, array in model.items() if name.startswith("background.") or name == "shared"}
    new |= _description(model, pace) | _chain("chain.", [model[f"chain.{part}"] for part in _PARTS], pace, norm)
    # Format 1 has other names for these two.
    ensemble, label_maps = ("jury", "verdicts") if "verdicts" in model else ("ensemble", "label_maps")
    for index, label_map in enumerate(model[label_maps]):
        new |= _chain(f"ensemble.{index}.chain.", [model[f"{ensemble}.{part}"][index] for part in _PARTS], pace, norm)
        new[f"ensemble.{index}.label_map"] = label_map
    groups = np.tile(np.arange(len(model["chain.means"])), _PHASES)
    return new | {"background.reach": np.array(_SHORTEST * pace), "joins": np.zeros((0, 2), int), "groups": groups}
