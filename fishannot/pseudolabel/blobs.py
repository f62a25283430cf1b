"""Candidate outlines, and the cues that tell a whole fish from a part, a pair, a shadow or a speck.

No one threshold suits both a faint fish and a bold one beside it. So the surprise picture is outlined at several
levels, every outline is measured, and the best of each nest of outlines is kept.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.model.geometry import box_areas, box_overlap
from fishannot.pseudolabel.background import Background, Comparison

_LEVELS = np.array([2.5, 3.5, 5.0, 7.0, 10.0, 15.0])
_MIN_AREA = 16
_MAX_PER_LEVEL = 150
_NESTED = 0.7
_USUAL_COLOUR = 0.3  # of the contrast: stands in for colour on dark fish, and in grey footage


class Candidates(NamedTuple):
    contours: list[Array]
    boxes: Array
    cues: dict[str, Array]


def find_candidates(seen: Comparison, background: Background) -> Candidates | None:
    contours, levels = [], []
    for index, level in enumerate(_LEVELS):
        found, _ = cv2.findContours(
            (seen.surprise > float(level)).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        large = [contour for contour in found if len(contour) >= 12 and cv2.contourArea(contour) >= _MIN_AREA]
        if not large:
            break
        large = sorted(large, key=len)[-_MAX_PER_LEVEL:]
        contours += large
        levels += [index] * len(large)
    if not contours:
        return None
    outlines = _Outlines(contours)
    return Candidates(contours, outlines.boxes, _cues(outlines, np.array(levels), seen, background))


def best_of_each_nest(boxes: Array, scores: Array, lowest: float) -> list[int]:
    order = np.argsort(-scores)[: int((scores >= lowest).sum())]
    areas = box_areas(boxes[order])
    nested = box_overlap(boxes[order], boxes[order]) > _NESTED * np.minimum(areas[:, None], areas)
    kept, beaten = [], np.zeros(len(order), bool)
    for rank, index in enumerate(order):
        if not beaten[rank]:
            kept.append(int(index))
            beaten |= nested[rank]
    return kept


class _Outlines:
    """Means of any picture along, inside and around many outlines at once."""

    def __init__(self, contours: list[Array]) -> None:
        self.lengths = np.array([len(contour) for contour in contours])
        self._starts = starts = np.cumsum(self.lengths) - self.lengths
        points = np.concatenate(contours)[:, 0]
        self._x, self._y = points.T
        ends = starts + self.lengths - 1
        before, after = np.roll(self._y, 1), np.roll(self._y, -1)
        before[starts], after[ends] = self._y[ends], self._y[starts]
        self._rise = (before - after) / 2
        self.areas = self._total(self._rise * self._x)
        self.boxes = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1])

    def _total(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def slope_along(self, picture: Array) -> Array:
        x, y, (height, width) = self._x, self._y, picture.shape
        across = picture[y, np.minimum(x + 1, width - 1)] - picture[y, np.maximum(x - 1, 0)]
        down = picture[np.minimum(y + 1, height - 1), x] - picture[np.maximum(y - 1, 0), x]
        return self._total(np.hypot(across, down)) / (2 * self.lengths)

    def inside(self, picture: Array) -> Array:
        return self._inside(_summed(picture))

    def _inside(self, sums: Array) -> Array:
        """By Green's theorem: the sums along rows, taken around the outline."""
        corner, below = self._y * sums.shape[1] + self._x, sums.shape[1]
        take = sums.ravel().take
        row_sums = (take(corner + below) - take(corner) + take(corner + below + 1) - take(corner + 1)) / 2
        return self._total(self._rise * row_sums) / self.areas

    def around(self, picture: Array) -> Array:
        sums = _summed(picture)
        room = (np.sqrt(box_areas(self.boxes)) * 0.4 + 3).astype(int)[:, None]
        left, top = np.maximum(self.boxes[:, :2] - room, 0).T
        right, bottom = np.minimum(self.boxes[:, 2:] + room, picture.shape[::-1]).T
        whole = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return (whole - self._inside(sums) * self.areas) / ((right - left) * (bottom - top) - self.areas)


def _summed(picture: Array) -> Array:
    return cv2.integral(picture, sdepth=cv2.CV_32S if picture.dtype == np.uint8 else cv2.CV_64F)


def _log(values: Array, floor: float = 0.05) -> Array:
    return np.log(np.maximum(values, 0) + floor)


def _cues(outlines: _Outlines, levels: Array, seen: Comparison, background: Background) -> dict[str, Array]:
    areas, boxes, level = outlines.areas, outlines.boxes, _LEVELS[levels]
    luma, red, blue = cv2.split(seen.difference)
    colour = np.maximum(outlines.inside(luma) * _USUAL_COLOUR, outlines.inside(cv2.add(red, blue)))
    holds = (box_overlap(boxes, boxes) == box_areas(boxes)) & (levels[:, None] + 1 == levels)
    parent = (holds * areas[:, None]).max(axis=0)
    return {
        "size": np.log(areas) - 5,
        "size_squared": (np.log(areas) - 5) ** 2,
        "compactness": _log(12 * areas / outlines.lengths**2),
        "colour": _log(colour, 1),
        "steepness": _log(outlines.slope_along(seen.surprise) / level),
        "headroom": _log(outlines.inside(seen.surprise) / level),
        "share_of_parent": np.where(parent > 0, areas / np.maximum(parent, areas), 0.3),
        "see_through": outlines.inside(seen.see_through),
        "busy_around": outlines.around(background.busy),
    }
