"""Between pixels and rays, for OpenCV's two lens models."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import Polynomial

from fishannot.model import Array

_NEWTON_STEPS = 8
_FIELD_MARGIN = 1.3
_ANGLE_TABLE_SIZE = 20_000


class PinholeCamera(NamedTuple):
    """The model of `cv2.calibrateCamera`: radial and tangential distortion."""

    matrix: Array
    distortion: Array

    def unproject_points(self, points: Array) -> Array:
        """Return (n, 3) unit rays for (n, 2) pixels. OpenCV's own few steps fall short in the corners."""
        normalized = (points - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        for _ in range(_NEWTON_STEPS):
            projected, jacobian = self._project(np.c_[normalized, np.ones(len(normalized))])
            residuals = (points - projected[:, 0])[..., None]
            normalized = normalized + np.linalg.solve(jacobian[:, 3:5].reshape(-1, 2, 2), residuals)[..., 0]
        rays = np.c_[normalized, np.ones(len(normalized))]
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def project_points(self, points: Array) -> Array:
        """Return (n, 2) pixels for (n, 3) points."""
        return self._project(points)[0][:, 0]

    def get_max_angle(self, size: tuple[int, int]) -> float:
        """Return the angle from the axis, in radians, beyond which distortion may fold points back into the picture."""
        return float(np.arctan(_FIELD_MARGIN * np.hypot(*size) / 2 / abs(self.matrix[0, 0])))

    def _project(self, points: Array) -> tuple[Array, Array]:
        return cv2.projectPoints(points, np.zeros(3), np.zeros(3), self.matrix, self.distortion)


class FisheyeCamera(NamedTuple):
    """The model of `cv2.fisheye` (Kannala and Brandt 2006): the radius is an odd polynomial of the ray's angle.

    OpenCV's own functions stop at 90 degrees from the axis, which such lenses can exceed.
    """

    matrix: Array
    distortion: Array

    def unproject_points(self, points: Array) -> Array:
        """Return (n, 3) unit rays for (n, 2) pixels, or NaN for a pixel that no ray reaches."""
        distorted = np.linalg.solve(self.matrix[:2, :2], (points - self.matrix[:2, 2]).T).T
        radii = np.hypot(*distorted.T)
        table_angles, table_radii = self._tabulate_radii()
        angles = np.interp(radii, table_radii, table_angles, right=np.nan)
        return np.c_[distorted * (np.sin(angles) / np.maximum(radii, 1e-12))[:, None], np.cos(angles)]

    def project_points(self, points: Array) -> Array:
        """Return (n, 2) pixels for (n, 3) points."""
        axis_distances = np.hypot(points[:, 0], points[:, 1])
        radii = self._get_polynomial()(np.arctan2(axis_distances, points[:, 2]))
        distorted = points[:, :2] * (radii / np.maximum(axis_distances, 1e-12))[:, None]
        return distorted @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def get_max_angle(self, size: tuple[int, int]) -> float:
        """Return the angle from the axis, in radians, beyond which distortion folds points back into the picture."""
        return float(self._tabulate_radii()[0][-1])

    def _get_polynomial(self) -> Polynomial:
        k1, k2, k3, k4 = self.distortion
        return Polynomial((0, 1, 0, k1, 0, k2, 0, k3, 0, k4))

    def _tabulate_radii(self) -> tuple[Array, Array]:
        """Return angles and their radii, as far as the radius increases."""
        angles = np.linspace(0, np.pi, _ANGLE_TABLE_SIZE)
        radii = self._get_polynomial()(angles)
        stop = int(np.append(np.diff(radii) <= 0, True).argmax()) + 1
        return angles[:stop], radii[:stop]


type Camera = PinholeCamera | FisheyeCamera
