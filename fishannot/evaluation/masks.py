"""The overlap of outlines, pixel by pixel as pycocotools finds it."""

from typing import Any

import numpy as np
from pycocotools import mask as coco

from fishannot.evaluation.pairs import Pairs, overlapping
from fishannot.evaluation.sides import Side
from fishannot.model import Array, Box, Shape
from fishannot.model.packed import present
from fishannot.model.painting import on_pixels, run_lengths


def mask_pairs(truth: Side, found: Side, sizes: list[tuple[int, int]]) -> tuple[Pairs, Array]:
    """With each found mask's area. A found box without an outline is an empty mask, and a true one its rectangle."""
    outlined = present(found.shapes)
    pairs = overlapping(truth.frames, _extents(truth), found.frames, _extents(found))
    pairs = pairs.take(outlined[pairs.found])
    theirs = {row: _encoded(found.shapes[row], sizes[found.videos[row]]) for row in np.flatnonzero(outlined).tolist()}
    areas, iou = np.zeros(len(outlined)), []
    areas[outlined] = [coco.area(each) for each in theirs.values()]
    rows, starts = np.unique(pairs.true, return_index=True)
    for row, rivals in zip(rows.tolist(), np.split(pairs.found, starts[1:]), strict=False):
        ours = _encoded(truth.shapes[row] or Box(*truth.boxes[row]), sizes[truth.videos[row]])
        iou += coco.iou([theirs[each] for each in rivals.tolist()], [ours], [int(truth.crowds[row])])[:, 0].tolist()
    return pairs._replace(iou=np.array(iou)), areas


def _extents(side: Side) -> Array:
    extents, outlined = side.boxes.copy(), present(side.shapes)
    extents[outlined] = np.reshape([shape.extent for shape in side.shapes[outlined]], (-1, 4))
    return extents


def _encoded(shape: Shape | Box, size: tuple[int, int]) -> Any:
    """COCO's polygons have no holes, so holes count as filled."""
    if not isinstance(shape, Box) and on_pixels(shape):
        return run_lengths(shape, size)
    rings = [shape.turned().corners()] if isinstance(shape, Box) else [outer for outer, *_ in shape.polygons()]
    # Rounding gives back the file's own decimals, on which a pixel can hang.
    flat = [x.astype(float).round(3).clip(-max(size), 2 * max(size)).ravel().tolist() for x in rings if len(x) >= 3]
    return coco.merge(coco.frPyObjects(flat or [[0.0] * 6], size[1], size[0]))
