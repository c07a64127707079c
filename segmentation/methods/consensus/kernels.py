"""The loops over time that arrays cannot express, compiled on first use."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath=True)
def forward_backward(
    likelihood: np.ndarray,
    transitions: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    advance: np.ndarray,
    early: float,
) -> np.ndarray:
    """Each row's posterior, shaped as `likelihood`: (rows, phases, steps).

    `advance` is each step's chance of leaving a phase at a row. From any phase but the last, the step may also end
    at `early` times that rate.
    """
    rows, phases, steps = likelihood.shape
    ahead, scale = np.zeros((rows, phases, steps)), np.zeros(rows)
    leaving = np.zeros(steps)
    ahead[0, 0] = first
    for t in range(rows):
        for j in range(steps):
            for k in range(steps):
                ahead[t, 0, k] += leaving[j] * transitions[j, k]
        for phase in range(phases):
            for k in range(steps):
                if t:
                    ahead[t, phase, k] += ahead[t - 1, phase, k] * (1 - advance[k])
                    if phase:
                        ahead[t, phase, k] += ahead[t - 1, phase - 1, k] * advance[k]
                ahead[t, phase, k] *= likelihood[t, phase, k]
                scale[t] += ahead[t, phase, k]
        leaving[:] = 0
        for phase in range(phases):
            for k in range(steps):
                ahead[t, phase, k] /= scale[t]
                leaving[k] += ahead[t, phase, k] * advance[k] * (1.0 if phase == phases - 1 else early)

    behind, onward = np.zeros((phases, steps)), np.zeros((phases, steps))
    ending = 0.0
    for k in range(steps):
        ending += leaving[k] / advance[k] * last[k]
    for t in range(rows - 1, -1, -1):
        for j in range(steps):
            after = last[j] / advance[j] / ending if t == rows - 1 else 0.0
            for k in range(steps):
                after += transitions[j, k] * onward[0, k]
            for phase in range(phases):
                next_phase = after if phase == phases - 1 else onward[phase + 1, j] + early * after
                behind[phase, j] = (1 - advance[j]) * onward[phase, j] + advance[j] * next_phase
        for phase in range(phases):
            for k in range(steps):
                ahead[t, phase, k] *= behind[phase, k]
                onward[phase, k] = behind[phase, k] * likelihood[t, phase, k] / scale[t]
    return ahead


@numba.njit(cache=True, nogil=True, fastmath=True)
def warp(likelihood: np.ndarray, jump: float) -> np.ndarray:
    """For each row of one pass, its posterior over the rows of another: soft dynamic time warping.

    From one row to the next, the match stays, moves on by one or by two, or with chance `jump` goes anywhere.
    """
    rows, others = likelihood.shape
    move, anywhere = np.float32((1 - jump) / 3), np.float32(jump / others)
    posterior = np.empty((rows, others), np.float32)
    ahead = np.zeros(others + 2, np.float32)
    for t in range(rows):
        total = np.float32(0)
        for j in range(others):
            posterior[t, j] = (move * (ahead[j] + ahead[j + 1] + ahead[j + 2]) + anywhere) * likelihood[t, j]
            total += posterior[t, j]
        for j in range(others):
            ahead[j + 2] = posterior[t, j] / total
    onward = np.zeros(others + 2, np.float32)
    behind = np.empty(others, np.float32)
    for t in range(rows - 1, -1, -1):
        total, onward_total = np.float32(0), np.float32(0)
        for j in range(others):
            behind[j] = move * (onward[j] + onward[j + 1] + onward[j + 2]) + anywhere
            posterior[t, j] *= behind[j]
            total += posterior[t, j]
            onward_total += behind[j] * likelihood[t, j]
        for j in range(others):
            posterior[t, j] /= total
            onward[j] = behind[j] * likelihood[t, j] / onward_total
    return posterior


@numba.njit(cache=True, nogil=True, fastmath=True)
def best_cuts(rows: np.ndarray, count: int, longest: int) -> np.ndarray:
    """The edges of the `count` pieces whose means fit the rows best, by least squares."""
    length, width = rows.shape
    gains = np.zeros((length + 1, longest + 1))
    for end in range(1, length + 1):
        total = np.zeros(width)
        for size in range(1, min(end, longest) + 1):
            square = 0.0
            for column in range(width):
                total[column] += rows[end - size, column]
                square += total[column] ** 2
            gains[end, size] = square / size
    best, sizes = np.full((count + 1, length + 1), -1e30), np.ones((count + 1, length + 1), np.int64)
    best[0, 0] = 0
    for piece in range(1, count + 1):
        for end in range(piece, length + 1):
            for size in range(1, min(end, longest) + 1):
                if best[piece - 1, end - size] + gains[end, size] > best[piece, end]:
                    best[piece, end], sizes[piece, end] = best[piece - 1, end - size] + gains[end, size], size
    edges = np.full(count + 1, length)
    for piece in range(count, 0, -1):
        edges[piece - 1] = edges[piece] - sizes[piece, edges[piece]]
    return edges
