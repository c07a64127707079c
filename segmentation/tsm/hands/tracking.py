"""Following two hands with a detector that sees only small tiles, and only now and then."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.tsm.crops import resized, square_within

TILE, PALMS_PER_TILE = 192, 16
_HAND_IN_PALMS = 2.8
# The detector is at its best where a palm is about a fifth of the tile.
_TILE_IN_PALMS = 5.0
_TILE_OVERLAP = 0.25
# The scores at which a hand is taken up, if still and if moving, and at which it is followed.
_NEW_STILL, _NEW_MOVING, _FOLLOWED = 0.8, 0.6, 0.4
# A square moves if this share of its cells, of so many pixels, have changed by so many grey levels.
_MOVING, _CELL, _CHANGED = 0.1, 8, 10
_REACH_PALMS = 2.5
_HOLD_S = 5.0
_TILES_A_LOOK = 3

Tile = tuple[int, int, int]


def _sweep(height: int, width: int) -> list[Tile]:
    """Left, top and side of squares that cover the picture: itself, then at its height, then at half of that."""
    tiles, short = [(0, 0, max(height, width))], min(height, width)
    for side in (short, short // 2):
        if TILE <= side < tiles[-1][2]:
            counts = (1 + int(np.ceil((length - side) / side / (1 - _TILE_OVERLAP))) for length in (width, height))
            lefts, tops = (
                np.linspace(0, n - side, c).astype(int) for n, c in zip((width, height), counts, strict=True)
            )
            tiles += [(int(left), int(top), side) for top in tops for left in lefts]
    return tiles


def _cut(picture: np.ndarray, left: int, top: int, side: int) -> np.ndarray:
    part, tile = picture[top : top + side, left : left + side], np.zeros((TILE, TILE, 3), np.uint8)
    height, width = (max(round(length * TILE / side), 1) for length in part.shape[:2])
    tile[:height, :width] = resized(part, height, width)
    return tile


def _distinct(palms: np.ndarray) -> np.ndarray:
    """Joins the rows (score, x, y, side) that are one palm, and puts the likeliest first."""
    palms = palms[np.argsort(-palms[:, 0])]
    found = []
    while len(palms):
        same = np.hypot(*(palms[:, 1:3] - palms[0, 1:3]).T) <= 0.7 * np.maximum(palms[:, 3], palms[0, 3])
        found.append([palms[0, 0], *np.average(palms[same, 1:], 0, palms[same, 0])])
        palms = palms[~same]
    return np.array(found).reshape(-1, 4)


class Tracker:
    """Call it on each row of a video. It never looks ahead, so a stream gets the same boxes as a file.

    It looks closely around the hands that it has. While one is missing it also looks at the few tiles of the
    picture in which most has moved since it last looked there. A hand keeps its slot by being nearest, and its
    last box through misses. What looks like a hand and does not move gives way to what does.
    """

    def __init__(self, detect: Callable[[np.ndarray], np.ndarray], every: int, fps: float) -> None:
        self._detect, self._every, self._hold = detect, every, _HOLD_S * fps
        self._palms = np.full((2, 3), np.nan)
        self._seen, self._moved = np.full((2, 2), -np.inf)
        self._small: np.ndarray = np.zeros(0)
        self._row = -1
        self.found = False

    def _watch(self, picture: np.ndarray) -> None:
        height, width, _ = picture.shape
        small = resized(picture, -(-height // _CELL), -(-width // _CELL)).astype(np.int16)
        if small.shape != self._small.shape:
            self._sweep, self._small = _sweep(height, width), small
            self._urge = np.full(len(self._sweep), np.inf)
        self._moving, self._small = np.abs(small - self._small).max(2) > _CHANGED, small

    def _motion(self, left: float, top: float, side: float) -> float:
        """The share of a square that has changed since the last look."""
        x, y, cells = max(int(left / _CELL), 0), max(int(top / _CELL), 0), int(side / _CELL) + 1
        return float(self._moving[y : y + cells, x : x + cells].sum() / cells**2)

    def _tiles(self, picture: np.ndarray) -> list[Tile]:
        known = self._palms[~np.isnan(self._palms[:, 0])]
        if len(known) == 2 and np.abs(known[0, :2] - known[1, :2]).max() < _REACH_PALMS * known[:, 2].mean():
            known = known.mean(0, keepdims=True)
        self._urge += [self._motion(*tile) + 0.01 for tile in self._sweep]
        active = int((self._row - self._moved <= 2 * self._every).sum())
        # With one hand in view, the other is mostly beside it or out of sight.
        count = (_TILES_A_LOOK, self._row // self._every % 4 == 0, 0)[active]
        chosen = np.argsort(-self._urge, kind="stable")[: max(count, np.isinf(self._urge).sum())]
        self._urge[chosen] = 0
        near = [square_within(picture, x, y, _TILE_IN_PALMS * side) for x, y, side in known]
        return near + [self._sweep[index] for index in chosen]

    def _look(self, picture: np.ndarray) -> np.ndarray:
        self._watch(picture)
        tiles = np.array(self._tiles(picture))
        palms = self._detect(np.array([_cut(picture, *tile) for tile in tiles.tolist()])).astype(float)
        palms[..., 1:] *= tiles[:, None, 2:]
        palms[..., 1:3] += tiles[:, None, :2]
        return _distinct(palms[(palms[..., 0] >= _FOLLOWED) & (palms[..., 3] > 0)])

    def _take(self, slot: int, palm: np.ndarray, side: float, *, moving: bool) -> None:
        self._palms[slot], self._seen[slot] = (*palm[1:3], side), self._row
        if moving:
            self._moved[slot] = self._row

    def _assign(self, palms: np.ndarray, width: int) -> None:
        moving = [self._motion(x - side, y - side, 2 * side) > _MOVING for _, x, y, side in palms]
        distance = np.linalg.norm(self._palms[:, None, :2] - palms[None, :, 1:3], axis=2) / self._palms[:, 2:]
        pairs = zip(*linear_sum_assignment(np.fmin(distance, _REACH_PALMS)), strict=True)
        followed = {slot: index for slot, index in pairs if distance[slot, index] < _REACH_PALMS}
        for slot, index in followed.items():
            # A palm that is half hidden looks small, so a size is quick to grow and slow to shrink.
            side, change = self._palms[slot, 2], palms[index, 3] - self._palms[slot, 2]
            self._take(slot, palms[index], side + change * (0.5 if change > 0 else 0.1), moving=moving[index])
        least = [_NEW_MOVING if moves else _NEW_STILL for moves in moving]
        new = [i for i, palm in enumerate(palms) if i not in followed.values() and palm[0] >= least[i]]
        new = sorted(new, key=lambda index: not moving[index])[:2]
        for index in new:
            middle = palms[new, 1].mean() if len(new) == 2 else width / 2
            idle = self._moved < self._row if moving[index] else np.isnan(self._palms[:, 0])
            # The slot that has been idle for longest, or else that of its side.
            ranks = [(self._moved[s], self._seen[s], s != (palms[index, 1] > middle), s) for s in (0, 1) if idle[s]]
            if ranks:
                side = np.fmax(palms[index, 3], 0.8 * np.fmax(*self._palms[:, 2]))
                self._take(min(ranks)[-1], palms[index], side, moving=moving[index])

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """Each hand's left, top, right and bottom, as shares of the picture: (2, 4), NaN for no hand."""
        self._row += 1
        height, width, _ = picture.shape
        if self._row % self._every == 0:
            self._assign(self._look(picture), width)
            self._palms[self._row - self._seen > self._hold] = np.nan
            self.found = self._row in self._seen
        centre, reach = self._palms[:, :2], self._palms[:, 2:] * _HAND_IN_PALMS / 2
        return (np.hstack([centre - reach, centre + reach]) / [width, height, width, height]).astype(np.float32)
