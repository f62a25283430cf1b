"""The lines of YOLO's label files: a class, then a box, four corners or an outline, as shares of the picture."""

from collections import Counter
from enum import StrEnum

import numpy as np

from fishannot.model import Array, Box, RotatedBox, Shape


class Kind(StrEnum):
    BOXES = "boxes"
    ROTATED = "rotated"
    MASKS = "masks"


def line_of(
    kind: Kind,
    place: int,
    box: Box,
    rotated: RotatedBox | None,
    shape: Shape | None,
    size: Array,
    changed: Counter[str],
) -> str:
    """Nothing for a box that lies outside the picture."""
    points = np.reshape(box, (2, 2))
    if not (np.ptp(points.clip(0, size), axis=0) > 0).all():
        changed["boxes that cover nothing of their picture were left out"] += 1
        return ""
    if kind is Kind.ROTATED:
        points = (rotated or (shape.rotated_box() if shape else box.turned())).corners()
    elif kind is Kind.MASKS:
        rings = [outer for outer, *_ in (shape.polygons() if shape else ()) if len(outer) >= 3]
        changed["boxes have no outline, and were written as rectangles"] += not rings
        points = _joined(rings) if rings else box.turned().corners()
    shares = (points / size).clip(0, 1)
    changed["shapes were cut at the edge of their picture"] += bool(abs(shares * size - points).max() > 0.5)
    if kind is Kind.BOXES:
        shares = np.array([shares.mean(axis=0), shares[1] - shares[0]])
    return f"{place} {' '.join(f'{share:.6f}' for share in shares.ravel().tolist())}\n"


def _joined(rings: list[Array]) -> Array:
    """YOLO has one ring for a fish, so each further part is reached by a bridge of no width."""
    from scipy.spatial import KDTree

    whole = rings[0]
    for ring in rings[1:]:
        distances, nearest = KDTree(whole).query(ring)
        there = int(np.argmin(distances))
        here = int(np.asarray(nearest)[there])
        whole = np.concatenate((whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]))
    return whole
