"""Following one fish by its pixels, with no detector: a small likeness of it is sought on each next picture."""

import math
from functools import cached_property

import cv2
import numpy as np

from fishannot.model import Array, Box, Sight

SIDE = 12
"""Cells along each side of a likeness."""
_SEARCH = 8  # cells on every side
_THINNEST = 0.45  # the short side of what is sampled, over the long one
_PULL = 0.2  # how much correlation it is worth to be where the fish was expected
_MOMENTUM = 0.7
_LEVELS = 4
_OFFSETS = np.arange(-_SEARCH, _SEARCH + 1, dtype=np.float32)
_PRIOR = _PULL * (_OFFSETS[:, None] ** 2 + _OFFSETS**2) / _SEARCH**2
_BELL = np.hanning(SIDE + 4)[2:-2].astype(np.float32)
_WINDOW = np.sqrt(_BELL[:, None] * _BELL)[..., None]  # the corners of a box are mostly water


class Picture:
    """A frame that can be sampled at any scale, in the pixels of its source."""

    def __init__(self, sight: Sight) -> None:
        self._levels = [sight.pixels]
        self.sight = sight
        self._scale = sight.pixels.shape[1] / sight.source_size[0], sight.pixels.shape[0] / sight.source_size[1]

    def sample(self, x: float, y: float, cell: tuple[float, float], side: int) -> Array:
        """(side, side, 3) cells of this size, around x and y."""
        across, down = self._scale
        level = min(max(round(math.log2(max(cell[0] * across * cell[1] * down, 1)) / 2 - 0.3), 0), _LEVELS)
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        shrink, half = 0.5**level, (side - 1) / 2
        left, top = (x - half * cell[0]) * across - 0.5, (y - half * cell[1]) * down - 0.5
        warp = np.array([(cell[0] * across, 0, left), (0, cell[1] * down, top)]) * shrink
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._levels[level], warp, (side, side), None, flags, cv2.BORDER_REPLICATE)

    def camera_step(self, before: Picture) -> tuple[float, float]:
        """How far the middle of the scene has moved since an earlier picture."""
        if self.sight.pose is None or before.sight.pose is None:
            return 0.0, 0.0
        middle = np.array([self.sight.pixels.shape[1] / 2, self.sight.pixels.shape[0] / 2, 1])
        x, y, _ = (self.sight.pose @ np.linalg.solve(before.sight.pose, middle) - middle).tolist()
        return x / self._scale[0], y / self._scale[1]


class Follower:
    def __init__(self, picture: Picture, box: Box) -> None:
        self.box, self.velocity = box, (0.0, 0.0)
        least = _THINNEST * max(box.width, box.height, 1)
        self._cell = max(box.width, least) / SIDE, max(box.height, least) / SIDE
        self.likeness = picture.sample(*box.centre, self._cell, SIDE)

    @cached_property
    def _template(self) -> Array:
        faded = self.likeness * _WINDOW
        return faded - _WINDOW * (faded.sum(axis=(0, 1)) / _WINDOW.sum())

    @cached_property
    def _middle(self) -> Array:
        return self.likeness[3:-3, 2:-2].astype(np.float32)

    @cached_property
    def _contrast(self) -> float:
        return float(cv2.meanStdDev(self.likeness)[1].mean())

    def step(self, picture: Picture, camera_step: tuple[float, float] = (0, 0)) -> tuple[float, float]:
        """Move the box to the fish's place on the next picture.

        Returns how well the pattern there agrees, up to 1, and how far its light and colour are off, from 0.
        """
        (x, y), (across, down) = self.box.centre, self._cell
        dx, dy = (camera + _MOMENTUM * own for camera, own in zip(camera_step, self.velocity, strict=True))
        around = picture.sample(x + dx, y + dy, self._cell, SIDE + 2 * _SEARCH).astype(np.float32)
        alike = cv2.matchTemplate(around, self._template, cv2.TM_CCOEFF_NORMED)
        column, row = cv2.minMaxLoc(alike - _PRIOR)[3]
        dx += (column - _SEARCH + _peak(alike[row].tolist(), column)) * across
        dy += (row - _SEARCH + _peak(alike[:, column].tolist(), row)) * down
        self.box, self.velocity = self.box.moved(dx, dy), (dx - camera_step[0], dy - camera_step[1])
        middle = around[row + 3 : row + SIDE - 3, column + 2 : column + SIDE - 2]
        change = cv2.norm(middle, self._middle, cv2.NORM_L1) / middle.size / (self._contrast + 0.5)
        return float(alike[row, column]) * (self._contrast > 0), change


def _peak(values: list[float], best: int) -> float:
    """Where the top of a parabola through the best value and its neighbours lies, in cells from the best."""
    if not 0 < best < len(values) - 1:
        return 0.0
    before, top, after = values[best - 1 : best + 2]
    bend = 2 * top - before - after
    return min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 1e-6 else 0.0
