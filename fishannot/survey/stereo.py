"""Measuring with two cameras."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fishannot.errors import EditError
from fishannot.model import Array, Point
from fishannot.survey.calibration import Calibration

MAX_RANGE_MM, MAX_RAY_MISS_MM = 8000, 20
_NEAREST_MM, _FARTHEST_MM, _LINE_POINTS = 250, 30_000, 2000
_PATCH_PX, _HALF_DEPTH, _SURE_MATCH = 21, 0.09, 0.5
_OFF_LINE_STEPS = 17
_OFF_LINE_PENALTY = 0.1
"""Of the correlation, at the largest distance from the epipolar line."""
Ends = tuple[Point, Point]


class Measurement(NamedTuple):
    length_mm: float
    range_mm: float
    """From between the cameras to the middle of the fish."""
    ray_miss_mm: float
    """How far the two cameras' rays pass from each other, at the worse end."""


def doubts_of(range_mm: float, ray_miss_mm: float) -> list[str]:
    limits = {f"beyond {MAX_RANGE_MM / 1000:g} m": range_mm > MAX_RANGE_MM}
    limits[f"ray miss over {MAX_RAY_MISS_MM} mm"] = ray_miss_mm > MAX_RAY_MISS_MM
    return [doubt for doubt, passed in limits.items() if passed]


def measure(rig: Calibration, left: Ends, right: Ends) -> Measurement:
    """From a fish's head and tail in each picture."""
    ours = rig.get_camera("left").unproject_points(np.array(left, float))
    theirs = rig.get_camera("right").unproject_points(np.array(right, float)) @ rig.turn
    if not np.isfinite([ours, theirs]).all():
        raise EditError("One of those points lies outside the calibrated field of view")
    other = -rig.shift @ rig.turn
    reaches = np.array([np.linalg.lstsq(np.c_[a, -b], other)[0] for a, b in zip(ours, theirs, strict=True)])
    if not (reaches > 0).all():
        raise EditError("Those points do not meet in front of the cameras. Check the fish, and which video is the left")
    near, far = ours * reaches[:, :1], other + theirs * reaches[:, 1:]
    head, tail = (near + far) / 2
    sizes = np.linalg.norm([head - tail, (head + tail - other) / 2, *(near - far)], axis=1).tolist()
    return Measurement(sizes[0], sizes[1], max(sizes[2:]))


def epipolar_line(rig: Calibration, point: Point, size: tuple[int, int]) -> Array:
    """(n, 2): where in the right picture a point of the left one may be, from far to near. Distortion bends it."""
    ray = rig.get_camera("left").unproject_points(np.array([point], float))
    camera = rig.get_camera("right")
    seen = ray / np.linspace(1 / _FARTHEST_MM, 1 / _NEAREST_MM, _LINE_POINTS)[:, None] @ rig.turn.T + rig.shift
    seen = seen[np.arctan2(np.hypot(seen[:, 0], seen[:, 1]), seen[:, 2]) < camera.get_max_angle(size)]
    if not len(seen):
        return np.zeros((0, 2))
    line = camera.project_points(seen)
    return line[((line >= 0) & (line < size)).all(axis=1)]


def proposed_match(rig: Calibration, left: Array, right: Array, ends: Ends) -> Ends | None:
    """The same fish in the right picture. Its body is sought along the line first, and then each end near to that.

    An end may leave its line, so that a wrong offset or a poor calibration shows as a ray miss.
    """
    size, length = right.shape[1::-1], max(float(np.hypot(*np.subtract(*ends))), 1)
    middle, (dx, dy) = np.mean(ends, axis=0), np.subtract(*ends) / length
    axes = np.array([(dx, dy), (-dy, dx)])
    pictures = [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY).astype(np.float32) for each in (left, right)]

    def best(point: Array, side: float, near: Array | None = None) -> tuple[Array, float]:
        """The patch lies along the body and within it, since the water behind differs between the cameras."""
        line = epipolar_line(rig, (point[0], point[1]), size)
        line = line if near is None else line[np.hypot(*(line - near).T) < max(0.25 * length, 8)]
        if not len(line):
            return point, -1
        zoom = min(1, _PATCH_PX / side)
        ours, theirs = (cv2.GaussianBlur(x, (0, 0), 0.4 / zoom) for x in pictures)
        grid = np.meshgrid(np.linspace(-side / 2, side / 2, _PATCH_PX), np.linspace(-1, 1, 7) * _HALF_DEPTH * length)
        offsets = np.stack(grid, axis=-1).reshape(-1, 2) @ axes + (middle - point) * 0.8 * side / length
        template = _patches(ours, point[None] + offsets[None])[0]
        fractions = np.zeros(1) if near is None else np.linspace(-1, 1, _OFF_LINE_STEPS)
        tangent_x, tangent_y = (line[-1] - line[0]) / max(math.dist(line[0], line[-1]), 1e-6)
        max_shift = np.array((-tangent_y, tangent_x)) * _HALF_DEPTH * length
        candidates = line + fractions[:, None, None] * max_shift
        scores = np.array([_patches(theirs, row[:, None] + offsets) @ template for row in candidates])
        scores -= _OFF_LINE_PENALTY * np.abs(fractions)[:, None]
        return candidates.reshape(-1, 2)[scores.argmax()], float(scores.max())

    place, likeness = best(middle, 0.95 * length)
    found = [best(end, 0.3 * length, end + place - middle) for end in np.array(ends, float)]
    if likeness < _SURE_MATCH or min(fit for _, fit in found) < 0:
        return None
    (head_x, head_y), (tail_x, tail_y) = (point.tolist() for point, _ in found)
    return (head_x, head_y), (tail_x, tail_y)


def _patches(picture: Array, places: Array) -> Array:
    """Rows of unit length, without their means."""
    xs, ys = np.moveaxis(places, -1, 0).astype(np.float32, order="C")
    values = cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    values -= values.mean(axis=1, keepdims=True)
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3)
