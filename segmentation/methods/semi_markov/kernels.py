"""The two loops over time that arrays cannot express, compiled on first use."""

import numba
import numpy as np

# A step passes through this many phases, so that its length is bell-shaped and not geometric.
PHASES = 4
# It may end from an earlier phase at this share of the usual rate, so that a short one is still possible.
_EARLY = 0.003


@numba.njit(cache=True, nogil=True, fastmath=True)
def forward_backward(
    likelihood: np.ndarray, transitions: np.ndarray, first: np.ndarray, last: np.ndarray, advance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each row's posterior over steps, the expected moves between steps, and the log evidence.

    `advance` is each step's chance of leaving a phase at a row.
    """
    rows, steps = likelihood.shape
    ahead, scale = np.zeros((rows, PHASES, steps)), np.zeros(rows)
    leaving = np.zeros((rows, steps))
    for t in range(rows):
        for j in range(steps):
            if t == 0:
                ahead[0, 0, j] = first[j]
                continue
            for k in range(steps):
                ahead[t, 0, k] += leaving[t - 1, j] * transitions[j, k]
        for phase in range(PHASES):
            for k in range(steps):
                if t:
                    ahead[t, phase, k] += ahead[t - 1, phase, k] * (1 - advance[k])
                    if phase:
                        ahead[t, phase, k] += ahead[t - 1, phase - 1, k] * advance[k]
                ahead[t, phase, k] *= likelihood[t, k]
                scale[t] += ahead[t, phase, k]
        for phase in range(PHASES):
            for k in range(steps):
                ahead[t, phase, k] /= scale[t]
                leaving[t, k] += ahead[t, phase, k] * advance[k] * (1.0 if phase == PHASES - 1 else _EARLY)

    behind, onward = np.zeros((PHASES, steps)), np.zeros((PHASES, steps))
    posterior, moves = np.zeros((rows, steps)), np.zeros((steps, steps))
    ending = 0.0
    for k in range(steps):
        ending += leaving[rows - 1, k] / advance[k] * last[k]
    for t in range(rows - 1, -1, -1):
        for j in range(steps):
            after = last[j] / advance[j] / ending if t == rows - 1 else 0.0
            for k in range(steps):
                move = transitions[j, k] * onward[0, k]
                after += move
                moves[j, k] += leaving[t, j] * move
            for phase in range(PHASES):
                next_phase = after if phase == PHASES - 1 else onward[phase + 1, j] + _EARLY * after
                behind[phase, j] = (1 - advance[j]) * onward[phase, j] + advance[j] * next_phase
        for phase in range(PHASES):
            for k in range(steps):
                posterior[t, k] += ahead[t, phase, k] * behind[phase, k]
                onward[phase, k] = behind[phase, k] * likelihood[t, k] / scale[t]
    evidence = np.log(ending)
    for t in range(rows):
        evidence += np.log(scale[t])
    return posterior, moves, evidence


@numba.njit(cache=True, nogil=True, fastmath=True)
def best_lengths(gains: np.ndarray, penalty: float) -> np.ndarray:
    """For each end, the length of the last piece in the best cutting, given gains[end, length - 1]."""
    ends, longest = gains.shape
    best, lengths = np.zeros(ends), np.zeros(ends, np.int64)
    for end in range(1, ends):
        best[end] = -1e30
        for length in range(1, min(end, longest) + 1):
            score = best[end - length] + gains[end, length - 1] - penalty * (1.0 if length > 2 else 3.0)
            if score > best[end]:
                best[end], lengths[end] = score, length
    return lengths
