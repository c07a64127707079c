"""A recording of features as a few traces, to show in place of a picture."""

from typing import NamedTuple

import numpy as np

from segmentation.archive.intake.features import Features

_MOST_COLUMNS, _COMPONENTS, _MOST_POINTS, _FITTED_ROWS = 16, 8, 100_000, 1000


class Traces(NamedTuple):
    """`values` has one for each of the `names`, from 0 to 255, at each of the `frames`."""

    names: list[str]
    frames: np.ndarray
    values: np.ndarray


def _components(rows: np.ndarray) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    sample = rows[:: len(rows) // _FITTED_ROWS + 1].astype(np.float32)
    scale = 1 / np.where((deviation := sample.std(0)) > 0, deviation, 1)
    axes = randomized_svd((sample - sample.mean(0)) * scale, _COMPONENTS, random_state=0)[2]
    return np.asarray((rows - sample.mean(0)) @ (axes * scale).T)


def traces_of(features: Features) -> Traces:
    """Its columns if they are few, and otherwise its principal components."""
    rows, timeline = features._replace(joined=()).load()
    every = len(rows) // _MOST_POINTS + 1
    rows, kind = rows[::every], "column"
    if rows.shape[1] > _MOST_COLUMNS:
        rows, kind = _components(rows), "component"
    low, high = np.percentile(rows.astype(float), [0.2, 99.8], axis=0)
    values = ((rows - low) / np.where(high > low, high - low, 1)).clip(0, 1) * 255
    names = [f"{kind} {number}" for number in range(1, rows.shape[1] + 1)]
    return Traces(names, timeline.frames[:-1:every], values.T.round().astype(np.uint8))
