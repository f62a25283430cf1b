"""What the network looks at: a frame beside what is usually there."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.video.base import Size

CHANNELS = 8
STEP = 32
"""The network's pictures have sides that divide by this."""
NOISE_STEPS = 4
"""Steps of the noise plane in one grey level."""
UNKNOWN = 255
"""The noise of a pixel whose background is not known."""
_MAX_ENLARGEMENT = 1.12
_NOISE_FLOOR, _TINT_NOISE = 5, 0.7
_CONTRAST_FLOOR = 14
_TO_RGB = np.array([[1, 1.403, 0], [1, -0.714, -0.344], [1, 0, 1.773]])
_EIGHTHS = np.arange(256, dtype=np.uint8).view(np.int8) / 8
_SQUASH = np.round(128 + 42 * np.arcsinh(_EIGHTHS / 2.5)).astype(np.uint8)
_NOISE_CODE = np.round(88 + 30 * np.log1p(np.arange(256) / 3)).astype(np.uint8)


class Planes(NamedTuple):
    now: Array
    """(h, w, 4) uint8: the frame as YCrCb, and each pixel's usual distance from the background."""
    usual: Array
    """(h, w, 4) uint8: the background as YCrCb in this frame's place and light, and the brightness a moment away."""

    @classmethod
    def of_still(cls, pixels: Array) -> Self:
        """For a YCrCb picture with nothing to compare it with."""
        current = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)  # the added channel is 255, which is UNKNOWN
        return cls(current, cv2.insertChannel(cv2.extractChannel(current, 0), current.copy(), 3))

    @property
    def size(self) -> Size:
        return self.now.shape[1], self.now.shape[0]

    def resized(self, size: Size) -> Planes:
        if size == self.size:
            return self
        way = cv2.INTER_AREA if size[0] < 0.7 * self.size[0] else cv2.INTER_LINEAR
        return Planes(*(cv2.resize(planes, size, interpolation=way) for planes in self))

    def bgr(self) -> Array:
        return cv2.cvtColor(np.ascontiguousarray(self.now[..., :3]), cv2.COLOR_YCrCb2BGR)

    def encoded(self) -> Array:
        """(h, w, 8) uint8 around 128: RGB less the water's colour, the noise, and four differences in units of it."""
        mean, spread = (each[:3, 0] for each in cv2.meanStdDev(self.now[::4, ::4]))
        gain = 40 / (math.hypot(*spread) + _CONTRAST_FLOOR)
        to_rgb = np.c_[gain * _TO_RGB, 128 - gain * _TO_RGB @ mean].astype(np.float32)
        # OpenCV is many times faster at transforming three channels than four, and at dividing within one type.
        colour = cv2.transform(cv2.cvtColor(self.now, cv2.COLOR_BGRA2BGR), to_rgb)
        grey, red, blue, noise = cv2.split(self.now)
        unit, tint_unit = (cv2.convertScaleAbs(noise, None, share, share * _NOISE_FLOOR) for share in (1, _TINT_NOISE))
        difference = cv2.subtract(cv2.merge([grey, red, blue, grey]), self.usual, dtype=cv2.CV_16S)
        units = cv2.merge([unit, tint_unit, tint_unit, unit]).astype(np.int16)
        eighths = cv2.divide(difference, units, None, 8 * NOISE_STEPS, cv2.CV_8S).view(np.uint8)
        halves = with_fourth(colour, cv2.LUT(noise, _NOISE_CODE)), cv2.LUT(eighths, _SQUASH)
        return cv2.merge([half.view(np.int32) for half in halves]).view(np.uint8)


def with_fourth(three: Array, fourth: Array) -> Array:
    return cv2.insertChannel(fourth, cv2.cvtColor(three, cv2.COLOR_BGR2BGRA), 3)


def network_scale(size: Size, pixels: int) -> float:
    """What brings a picture to about `pixels`. A small one is hardly enlarged: that finds specks and loses big fish."""
    return min(math.sqrt(pixels / (size[0] * size[1])), _MAX_ENLARGEMENT)


def network_size(size: Size, pixels: int) -> Size:
    width, height = (max(2, round(side * network_scale(size, pixels) / STEP)) * STEP for side in size)
    return width, height
