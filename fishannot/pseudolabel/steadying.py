"""Undoing camera shake, by fitting a turn, zoom and shift to the flow of the background's most textured points."""

import cv2
import numpy as np

from fishannot.model import Array

_GRID = (6, 10)
_MIN_POINTS = 12
_AGREE_PIXELS = 1.0
_STEADY_PIXELS = 0.3
_WORTHWHILE = 0.93
_GLANCE_STEP = 4


class Steadier:
    """Points come from a median picture, which holds no fish. So a passing school is not taken for the camera."""

    def __init__(self, background: Array) -> None:
        self._background = background
        self._grey = grey = cv2.extractChannel(background, 0)
        # The best corner of each grid cell, so that one bold object such as a clock cannot outvote the scene.
        rows, columns = _GRID
        height, width = grey.shape[0] // rows, grey.shape[1] // columns
        corners = cv2.cornerMinEigenVal(grey, 9)[: height * rows, : width * columns]
        cells = corners.reshape(rows, height, columns, width).swapaxes(1, 2).reshape(rows * columns, -1)
        best = np.argsort(cells.max(axis=1))[len(cells) // 3 :]
        y, x = np.divmod(cells[best].argmax(axis=1), width)
        self._points = np.c_[best % columns * width + x, best // columns * height + y].astype(np.float32)
        nudged = (self._misfit(np.roll(background, 1, axis)) for axis in (0, 1))
        self._calm_misfit = _STEADY_PIXELS * min(nudged)

    def steadied(self, pixels: Array) -> tuple[Array, Array | None]:
        """The frame laid on the background, and the 2 x 3 map from there back to the frame if it had to move."""
        misfit = self._misfit(pixels)
        motion = self._motion(cv2.extractChannel(pixels, 0)) if misfit > self._calm_misfit else None
        if motion is None:
            return pixels, None
        flags, canvas = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self._background.copy()
        moved = cv2.warpAffine(pixels, motion, self._grey.shape[::-1], canvas, flags, cv2.BORDER_TRANSPARENT)
        return (moved, motion) if self._misfit(moved) < _WORTHWHILE * misfit else (pixels, None)

    def _misfit(self, pixels: Array) -> float:
        """Between neighbouring samples, so that light does not count; capped, so that fish count little."""
        glance = slice(None, None, _GLANCE_STEP)
        difference = pixels[glance, glance, 0].astype(np.int16) - self._grey[glance, glance]
        return float(np.minimum(np.abs(np.diff(difference, axis=0)), 12).mean())

    def _motion(self, grey: Array) -> Array | None:
        gain = (cv2.mean(self._grey)[0] + 1) / (cv2.mean(grey)[0] + 1)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            self._grey,
            cv2.convertScaleAbs(grey, alpha=gain),
            self._points,
            self._points.copy(),
            winSize=(24, 24),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
            minEigThreshold=1e-6,
        )
        before, after = self._points[found[:, 0] > 0], moved[found[:, 0] > 0]
        if len(before) < _MIN_POINTS or np.median(np.hypot(*(after - before).T)) < _STEADY_PIXELS:
            return None
        motion, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=_AGREE_PIXELS, maxIters=100)
        return motion if motion is not None and agree.sum() >= _MIN_POINTS else None
