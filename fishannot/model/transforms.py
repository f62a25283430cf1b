"""Moving annotations between two pixel coordinate systems of one picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fishannot.model.geometry import Array, Box, RotatedBox
from fishannot.model.packed import PackedTracks, flat_points, named_points, objects, present
from fishannot.model.shapes import Mask, Polygons, Shape
from fishannot.model.survey import BY_SCALE, MEASURED_BY
from fishannot.model.tracks import Details, Detection, Point


@dataclass(frozen=True, eq=False)
class PixelTransform:
    """An affine map that scales, mirrors or swaps the axes, so that upright boxes stay upright."""

    matrix: Array
    """Shape (3, 3), for homogeneous column vectors."""

    @property
    def is_identity(self) -> bool:
        return bool(np.allclose(self.matrix, np.eye(3)))

    @property
    def preserves_distances(self) -> bool:
        return bool(np.allclose(np.abs(self.matrix[:2, :2]).sum(axis=1), 1))

    def map_points(self, points: ArrayLike) -> Array:
        """Map points of shape (..., 2)."""
        return np.asarray(points, float) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def map_box(self, box: Box) -> Box:
        return Box.around(self.map_points([box[:2], box[2:]]))

    def map_shape(self, shape: Shape) -> Shape:
        if isinstance(shape, Polygons):
            return Polygons.of([[self.map_points(ring) for ring in polygon] for polygon in shape.polygons()])
        cells = shape.cells() if self.matrix[0, 0] else shape.cells().T
        column_step, row_step = np.sign(self.matrix[:2, :2].sum(axis=1)).astype(int)
        return Mask.from_cells(cells[::row_step, ::column_step], self.map_box(shape.extent))

    def map_rotated_box(self, box: RotatedBox) -> RotatedBox:
        """Unequal scales make a parallelogram. Return the rectangle with its area and its long axis."""
        if box.height > box.width:
            box = box.nearest_to(box.angle + math.pi / 2)
        linear = self.matrix[:2, :2]
        axis_x, axis_y = (linear @ (math.cos(box.angle), math.sin(box.angle))).tolist()
        axis_scale = math.hypot(axis_x, axis_y)
        x, y = self.map_points(box[:2]).tolist()
        height = box.height * abs(float(np.linalg.det(linear))) / axis_scale
        return RotatedBox(x, y, box.width * axis_scale, height, math.atan2(axis_y, axis_x)).nearest_to(0)

    def map_detection(self, detection: Detection) -> Detection:
        return replace(
            detection,
            box=self.map_box(detection.box),
            rotated=detection.rotated and self.map_rotated_box(detection.rotated),
            shape=detection.shape and self.map_shape(detection.shape),
            details=self._map_details(detection.details),
        )

    def map_tracks(self, tracks: PackedTracks) -> PackedTracks:
        """Apply `map_detection` to every row."""
        if self.is_identity:
            return tracks
        rows = tracks.rows
        corners = self.map_points(rows.boxes.reshape(-1, 2, 2))
        columns = {"boxes": np.hstack((corners.min(axis=1), corners.max(axis=1)))}
        functions: dict[str, Callable[[Any], object]] = {
            "rotated": self.map_rotated_box,
            "shapes": self.map_shape,
            "points": lambda points: flat_points(self._map_named_points(named_points(points))),
            "details": self._map_details,
        }
        for name, function in functions.items():
            column = getattr(rows, name).copy()
            has_value = present(column)
            column[has_value] = objects(map(function, column[has_value]))
            columns[name] = column
        return tracks.with_rows(**columns)

    def _map_named_points(self, points: dict[str, Point]) -> dict[str, Point]:
        return {name: tuple(self.map_points(point).tolist()) for name, point in points.items()}

    def _map_details(self, details: Details) -> Details:
        """A length from a single scale is wrong if the pixels were not square. `set_scale` measures it again."""
        is_invalid = details.attributes.get(MEASURED_BY) == BY_SCALE and not self.preserves_distances
        length = None if is_invalid else details.length
        return replace(details, length=length, points=self._map_named_points(details.points))
