"""The grammar's loop over time, compiled on first use."""

import numba
import numpy as np

# A node has two phases for each third, and a row may skip one, so a segment lasts at least three rows.
PHASES = 6
# Keeps every state possible, so that labels which break the grammar still give an answer.
_FLOOR = np.float32(1e-15)
_NEGLIGIBLE = 1e-10


@numba.njit(cache=True, nogil=True, fastmath=True)
def _spread(chances: np.ndarray, transitions: np.ndarray, total: np.ndarray) -> None:
    """Adds `chances @ transitions` to `total`."""
    for source in range(len(chances)):
        if chances[source] > _NEGLIGIBLE:
            for node in range(len(total)):
                total[node] += chances[source] * transitions[source, node]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _observe(states: np.ndarray, likelihood: np.ndarray, steps: np.ndarray) -> None:
    """Weighs (phases, nodes) by one row's likelihood, and scales it to add up to 1."""
    total = np.float32(0)
    for phase in range(PHASES):
        of_third = likelihood[phase // 2]
        for node in range(len(steps)):
            states[phase, node] = (states[phase, node] + _FLOOR) * of_third[steps[node]]
            total += states[phase, node]
    for phase in range(PHASES):
        for node in range(len(steps)):
            states[phase, node] /= total


@numba.njit(cache=True, nogil=True, fastmath=True)
def forward_backward(
    likelihood: np.ndarray,
    steps: np.ndarray,
    transitions: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    advance: np.ndarray,
) -> np.ndarray:
    """From a likelihood for each of (rows, thirds, classes), the posterior of (rows, classes)."""
    rows, nodes = len(likelihood), len(steps)
    ahead, leaving = np.zeros((rows, PHASES, nodes), np.float32), np.zeros(nodes, np.float32)
    ahead[0] = first
    for row in range(rows):
        if row:
            _spread(leaving, transitions, ahead[row, 0])
            for phase in range(PHASES):
                for moved in range(min(phase, 2) + 1):
                    for node in range(nodes):
                        ahead[row, phase, node] += ahead[row - 1, phase - moved, node] * advance[moved, node]
        _observe(ahead[row], likelihood[row], steps)
        for node in range(nodes):
            leaving[node] = ahead[row, -1, node] * (1 - advance[0, node]) + ahead[row, -2, node] * advance[2, node]

    posterior, backwards = np.zeros((rows, likelihood.shape[2]), np.float32), transitions.T.copy()
    behind, onward = last.copy(), np.zeros((PHASES + 2, nodes), np.float32)
    for row in range(rows - 1, -1, -1):
        leaving[:] = 0
        for phase in range(PHASES):
            for node in range(nodes):
                leaving[node] += ahead[row, phase, node] * (behind[phase, node] + _FLOOR)
                onward[phase, node] = behind[phase, node]
        total = leaving.sum()
        for node in range(nodes):
            posterior[row, steps[node]] += leaving[node] / total
        _observe(onward, likelihood[row], steps)
        onward[PHASES] = 0
        _spread(onward[0], backwards, onward[PHASES])
        onward[PHASES + 1] = onward[PHASES]
        behind[:] = 0
        for phase in range(PHASES):
            for moved in range(3):
                for node in range(nodes):
                    behind[phase, node] += onward[phase + moved, node] * advance[moved, node]
    return posterior
