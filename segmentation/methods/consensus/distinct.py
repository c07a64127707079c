"""Steps that are each one look plus noise, as in a machine's log. They need no aligning, and may return in any way."""

from dataclasses import replace

import numpy as np

from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.pieces import Pieces


def _persistence(looks: Corpus, rows: np.ndarray) -> np.ndarray:
    """Each pass's correlation from one row to the next, which is 0 for white noise."""
    # Rows with no noise at all leave a trace that is smooth, and too faint to matter.
    faint = looks.rows.var(0).sum() / 50 + 1e-9
    centred = (rows[one] - rows[one].mean(0) for one in looks.passes)
    return np.array([np.vdot(own[1:], own[:-1]) / (np.vdot(own, own) + faint * len(own)) for own in centred])


def by_looks(looks: Corpus, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster, and each pass's persistence in what those leave, as a share of that in its looks.

    That is near 0 only if the clusters are the whole story.
    """
    # A column counts as far as it persists, so one of noise alone does not.
    weights = (looks.rows[1:] * looks.rows[:-1]).sum(0) / ((looks.rows**2).sum(0) + 1e-9)
    looks = replace(looks, rows=looks.rows * weights.clip(min=0))
    clusters = Pieces.of([looks.rows[one] for one in looks.passes], looks.node_size).clusters(count, seed, tries=3)
    rows, sums = looks.sums(clusters, count)
    left = looks.rows - (sums / np.maximum(rows, 1)[:, None])[clusters]
    whole = np.median(_persistence(looks, looks.rows))
    if whole < looks.tuning.white / 3:  # the looks were noise to begin with
        return clusters, np.ones(len(looks.passes))
    # Clusters fit one pass alone too easily, so there what they leave counts double.
    return clusters, _persistence(looks, left) / whole * (2 if len(looks.passes) == 1 else 1)
