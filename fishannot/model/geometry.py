"""Boxes, in pixels from the top-left corner of the upright picture, with y pointing down."""

import math
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_LONG = 1.2


class Box(NamedTuple):
    """An upright box. Its width is right - left."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Array) -> Self:
        """The smallest box that holds (n, 2) points."""
        return cls(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())

    @classmethod
    def between(cls, x1: float, y1: float, x2: float, y2: float) -> Self:
        """The box with these two opposite corners, in either order."""
        return cls(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def turned(self, angle: float = 0.0) -> RotatedBox:
        return RotatedBox(*self.centre, self.width, self.height, angle)

    def moved(self, x: float, y: float) -> Box:
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def towards(self, other: Box, share: float) -> Box:
        return Box(*(a + (b - a) * share for a, b in zip(self, other, strict=True)))

    def iou(self, other: Box) -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        if width <= 0 or height <= 0:
            return 0.0
        return width * height / (self.width * self.height + other.width * other.height - width * height)


class RotatedBox(NamedTuple):
    """A box turned about its centre (x, y) by `angle` radians, clockwise on screen."""

    x: float
    y: float
    width: float
    height: float
    angle: float

    @classmethod
    def around(cls, points: Array) -> RotatedBox:
        """The minimum-area rectangle of (n, 2) points, turned by at most 45 degrees."""
        (x, y), (width, height), degrees = cv2.minAreaRect(points.astype(np.float32, copy=False))
        return cls(x, y, width, height, math.radians(degrees)).nearest_to(0.0)

    def nearest_to(self, angle: float) -> RotatedBox:
        """The same rectangle, described with the angle closest to `angle`."""
        quarters = round((self.angle - angle) / (math.pi / 2))
        width, height = (self.height, self.width) if quarters % 2 else (self.width, self.height)
        return RotatedBox(self.x, self.y, width, height, self.angle - quarters * math.pi / 2)

    def towards(self, other: RotatedBox, share: float) -> RotatedBox:
        """Blend by the shortest turn. Between two boxes that are long the same way, that keeps their long sides."""
        wide = min(self.width - _LONG * self.height, other.width - _LONG * other.height) > 0
        if wide or min(self.height - _LONG * self.width, other.height - _LONG * other.width) > 0:
            other = other._replace(angle=self.angle + math.remainder(other.angle - self.angle, math.pi))
        else:
            other = other.nearest_to(self.angle)
        return RotatedBox(*(a + (b - a) * share for a, b in zip(self, other, strict=True)))

    def stretched(self, factors: Array, shift: Array) -> RotatedBox:
        """The rectangle of the same area that follows its long sides when x and y are scaled, then shifted."""
        turn = math.pi / 2 * (self.height > self.width)
        long = self.nearest_to(self.angle + turn)
        (x, y), (across, down) = (factors * self[:2] + shift).tolist(), factors.tolist()
        dx, dy = across * math.cos(long.angle), down * math.sin(long.angle)
        along = max(math.hypot(dx, dy), 1e-9)
        return RotatedBox(x, y, long.width * along, long.height * across * down / along, math.atan2(dy, dx)).nearest_to(
            0
        )

    def unturned(self) -> Box:
        return Box(self.x - self.width / 2, self.y - self.height / 2, self.x + self.width / 2, self.y + self.height / 2)

    def upright(self) -> Box:
        """The smallest upright box around it."""
        cos, sin = abs(math.cos(self.angle)) / 2, abs(math.sin(self.angle)) / 2
        across, down = cos * self.width + sin * self.height, sin * self.width + cos * self.height
        return Box(self.x - across, self.y - down, self.x + across, self.y + down)

    def _half_sides(self) -> Array:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos * self.width, sin * self.width], [-sin * self.height, cos * self.height]]) / 2

    def to_picture(self, points: ArrayLike) -> Array:
        """Map points from the box's own coordinates, in which its corners are at -1 and 1, to pixels."""
        return np.asarray(points) @ self._half_sides() + (self.x, self.y)

    def from_picture(self, points: ArrayLike) -> Array:
        """The inverse of `to_picture`."""
        sized = self._replace(width=max(self.width, 1e-6), height=max(self.height, 1e-6))
        return (np.asarray(points) - (self.x, self.y)) @ np.linalg.inv(sized._half_sides())

    def corners(self) -> Array:
        return self.to_picture([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def box_areas(boxes: Array) -> Array:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_overlap(a: Array, b: Array) -> Array:
    """The (n, m) areas shared by (n, 4) and (m, 4) boxes."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def paired_overlap(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """For boxes that broadcast against each other: their IoU, and the share of each that the other covers."""
    width, height = (np.minimum(a[..., k + 2], b[..., k + 2]) - np.maximum(a[..., k], b[..., k]) for k in (0, 1))
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    first, second = (np.maximum((x[..., 2] - x[..., 0]) * (x[..., 3] - x[..., 1]), 1e-9) for x in (a, b))
    return shared / (first + second - shared), shared / first, shared / second


def box_iou(a: Array, b: Array) -> Array:
    """The (n, m) intersection over union of (n, 4) and (m, 4) boxes."""
    shared = box_overlap(a, b)
    return shared / np.maximum(box_areas(a)[:, None] + box_areas(b) - shared, 1e-9)
