"""From a video's stored pixels to its displayed picture: upright, unmirrored, and with square pixels."""

import math
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np

from fishannot.model import Array
from fishannot.model.transforms import PixelTransform

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_MAX_PIXEL_ASPECT = 4
"""A larger ratio, or one below its inverse, is a damaged tag."""


class PictureGeometry(NamedTuple):
    """The stored picture is flipped vertically if `is_mirrored`, then rotated, then scaled to `width` x `height`."""

    stored_width: int
    stored_height: int
    quarter_turns: int
    """Anticlockwise."""
    is_mirrored: bool
    width: int
    height: int

    @classmethod
    def from_size(cls, size: tuple[int, int]) -> PictureGeometry:
        """Return the geometry of a picture that is displayed as it is stored."""
        return cls(*size, 0, False, *size)

    @classmethod
    def from_frame(cls, frame: av.VideoFrame, pixel_aspect: Fraction) -> PictureGeometry:
        """Match DIVE, which applies the display matrix and then FFmpeg's `scale=ceil(iw*sar/2)*2`.

        `pixel_aspect` is a stored pixel's width over its height, or 0 if the file does not state it.
        """
        is_mirrored = False
        if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
            matrix = np.frombuffer(side_data, np.int32).reshape(3, 3)
            is_mirrored = bool(np.linalg.det(matrix[:2, :2]) < 0)
        quarter_turns = round(frame.rotation / 90) % 4
        width, height = (frame.height, frame.width) if quarter_turns % 2 else (frame.width, frame.height)
        if pixel_aspect != 1 and 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
            width = 2 * math.ceil((width / pixel_aspect if quarter_turns % 2 else width * pixel_aspect) / 2)
        return cls(frame.width, frame.height, quarter_turns, is_mirrored, width, height)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def uncorrected(self) -> PictureGeometry:
        """The picture as OpenCV and most detectors decode it: rotated, but neither flipped nor scaled."""
        stored_size = self.stored_width, self.stored_height
        width, height = stored_size[::-1] if self.quarter_turns % 2 else stored_size
        return self._replace(is_mirrored=False, width=width, height=height)

    def orient_pixels(self, pixels: Array) -> Array:
        """Flip and rotate a stored picture of shape (height, width, channels), without scaling it."""
        if self.is_mirrored:
            pixels = cv2.flip(pixels, 0)
        if self.quarter_turns:
            return cv2.rotate(pixels, _ROTATIONS[self.quarter_turns])
        return np.ascontiguousarray(pixels)

    def get_transform_to(self, target: PictureGeometry) -> PixelTransform:
        """Return the map from this display's pixels to those of another display of the same stored picture."""
        return PixelTransform(target._get_matrix() @ np.linalg.inv(self._get_matrix()))

    def _get_matrix(self) -> Array:
        """Return the (3, 3) map from the unit square of the stored picture to displayed pixels."""
        flip = np.array([(1, 0, 0), (0, -1, 1), (0, 0, 1)]) if self.is_mirrored else np.eye(3)
        rotation = np.linalg.matrix_power([(0, 1, 0), (-1, 0, 1), (0, 0, 1)], self.quarter_turns)
        return np.diag((self.width, self.height, 1)) @ rotation @ flip
