"""An outline as pixels, and changing it: with a brush, or by adding and cutting out rings."""

from typing import Any

import cv2
import numpy as np

from fishannot.model.geometry import Array, Box
from fishannot.model.shapes import Mask, Polygon, Polygons, Shape

_SUBPIXEL_BITS = 4
_REACH_PX = 100_000


def pixels_of(polygons: list[Polygon], window: Box) -> Array:
    """A uint8 array over a window of whole pixels, 1 where a pixel's centre is inside."""
    from pycocotools import mask as coco

    height, width = round(window.height), round(window.width)
    filled = np.zeros((height, width), np.uint8)
    for polygon in polygons:
        rings = [(ring - window[:2]).clip(-_REACH_PX, _REACH_PX).ravel().tolist() for ring in polygon if len(ring) >= 3]
        if len(polygon[0]) >= 3:
            layers = coco.decode(coco.frPyObjects(rings, height, width))
            filled |= layers[..., 0] & ~layers[..., 1:].any(axis=2)
    return filled


def on_pixels(shape: Shape) -> bool:
    """Whether it is a mask whose cells are the picture's own pixels."""
    return isinstance(shape, Mask) and shape.extent.width == shape.columns and not any(x % 1 for x in shape.extent)


def run_lengths(shape: Shape, size: tuple[int, int]) -> dict[str, Any]:
    """As COCO packs a mask, down the columns of a picture of this size."""
    from pycocotools import mask as coco

    width, height = size
    left, top = np.clip(np.floor(shape.extent[:2]), 0, (width - 1, height - 1)).astype(int).tolist()
    right, bottom = np.clip(np.ceil(shape.extent[2:]), (left + 1, top + 1), size).astype(int).tolist()
    window = Box(left, top, right, bottom)
    if isinstance(shape, Mask) and on_pixels(shape) and shape.extent == window and len(shape.cells()) == window.height:
        cells = shape.cells()
    else:
        cells = pixels_of(shape.polygons(), window)
    columns, rows = np.nonzero(np.diff(cells.T, prepend=0, append=0))
    edges, times = np.unique((columns + left) * height + rows + top, return_counts=True)
    counts = np.diff(edges[(times == 1) & (edges < width * height)], prepend=0, append=width * height).tolist()
    packed = coco.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return {"size": [height, width], "counts": packed["counts"].decode()}


def painted(shape: Shape | None, stroke: Array, radius: float, erase: bool, size: tuple[int, int]) -> Shape | None:
    """After a stroke through (n, 2) points on a picture of this size: itself if nothing changed, None if all went."""
    before, window = _canvas(shape, np.concatenate((stroke - radius - 1, stroke + radius + 1)), size)
    path = np.round((np.concatenate((stroke[:1], stroke)) - window[:2] - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    width = max(1, round(2 * radius - 0.5))
    cells = cv2.polylines(before.copy(), [path], False, (int(not erase),), width, cv2.LINE_8, _SUBPIXEL_BITS)
    return shape if (cells == before).all() else Mask.cropped(cells, window)


def with_ring(shape: Shape, ring: Array, cut: bool, size: tuple[int, int]) -> Shape | None:
    """With a part added, or cut out. Unless the ring crosses the outline, every point stays as it was drawn."""
    cells, window = _canvas(shape, ring, size)
    drawn, polygons = pixels_of([[ring]], window), shape.polygons()
    if not cut and not (cells & drawn).any():
        return Polygons.of([*polygons, [ring]])
    for polygon in polygons if cut else ():
        if drawn.any() and not (drawn > pixels_of([polygon], window)).any():
            polygon.append(ring)
            return Polygons.of(polygons)
    mask = Mask.cropped(cells > drawn if cut else cells | drawn, window)
    return Polygons.of(mask.polygons()) if mask else None


def _canvas(shape: Shape | None, points: Array, size: tuple[int, int]) -> tuple[Array, Box]:
    """The shape's pixels, with room for these points."""
    reach = np.concatenate((np.reshape(shape.extent if shape else [], (-1, 2)), points))
    corner = np.clip(np.floor(reach.min(axis=0)), 0, np.subtract(size, 1))
    window = Box(*corner.tolist(), *np.clip(np.ceil(reach.max(axis=0)), corner + 1, size).tolist())
    if isinstance(shape, Mask):  # tracing and filling again would move its edge a little with every stroke
        cells = shape.cells().astype(np.float32)
        zoom = np.array([shape.extent.width, shape.extent.height]) / cells.shape[::-1]
        warp = np.c_[np.diag(zoom), shape.extent[:2] - corner + (zoom - 1) / 2]
        return (cv2.warpAffine(cells, warp, (round(window.width), round(window.height))) > 0.5).astype(np.uint8), window
    return pixels_of(shape.polygons() if shape else [], window), window
