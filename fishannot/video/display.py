"""Making fish easier to see. None of it changes what detectors or exports of annotations get."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.video.base import Picture, Size, Video
from fishannot.video.grid import frames_around

_MOTION_WIDTH = 640
_REFERENCE_STEP_S = 0.4
_GLOW_BGR = (40, 190, 255)
_GLOW_FROM, _GLOW_FULL = 1.5, 6.0
"""In units of the picture's noise."""
_MIN_NOISE, _MIN_RANGE = 0.7, 40


@dataclass(frozen=True)
class Look:
    contrast: float = 1.0
    gamma: float = 1.0
    """Above 1 brightens the shadows."""
    colour: bool = False
    """Take away the water's cast and haze."""
    motion: bool = False
    """Light up what differs from the frames around."""

    def references(self, video: Video, index: int) -> list[int]:
        """The video frames that `shown` compares this one with."""
        step = 1 if video.image_names else max(1, round(_REFERENCE_STEP_S * video.native_rate))
        return [other for other in frames_around(index, step, video.frame_count) if self.motion and other != index]

    def shown(self, picture: Picture, size: Size, references: Sequence[Array] = ()) -> Array:
        """BGR at this size. `references` are `thumbnail`s."""
        pixels = picture.pixels(size)
        if self.colour:
            pixels = _without_cast(pixels)
        if (self.contrast, self.gamma) != (1, 1):
            levels, middle = (np.arange(256) / 255) ** (1 / self.gamma), pixels[::16, ::16].mean() / 255
            middle **= 1 / self.gamma
            pixels = cv2.LUT(pixels, _bytes(middle + (levels - middle) * self.contrast))
        return _with_motion(pixels, thumbnail(picture), references) if references else pixels


def thumbnail(picture: Picture) -> Array:
    """Grey, small and smooth."""
    width = min(_MOTION_WIDTH, picture.size[0])
    small = picture.pixels((width, max(1, round(width * picture.size[1] / picture.size[0]))))
    return cv2.GaussianBlur(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32), (0, 0), 1.2)


def _bytes(levels: Array) -> Array:
    return np.clip(np.round(255 * levels), 0, 255).astype(np.uint8)


def _without_cast(pixels: Array) -> Array:
    """Water takes red first, so red borrows from green (after Ancuti et al. 2018). Then each channel is stretched."""
    sample = pixels[::8, ::8].reshape(-1, 3).astype(np.float32)
    _, green, red = sample.mean(axis=0)
    borrowed = max(0.0, 1 - red / max(green, 1)) / 2
    mix = np.array([[1, 0, 0], [0, 1, 0], [0, borrowed, 1 - borrowed]], np.float32)
    low, middle, high = np.percentile(sample @ mix.T, (0.3, 50, 99.7), axis=0)
    spare = np.maximum(_MIN_RANGE - (high - low), 0) / 2  # more gain would only show noise
    low, high = low - spare, high + spare
    middles = np.clip((middle - low) / (high - low), 0.1, 0.9)
    levels = np.clip((np.arange(256)[:, None] - low) / (high - low), 0, 1) ** (np.log(middles.mean()) / np.log(middles))
    return cv2.LUT(cv2.transform(pixels, mix), _bytes(levels).reshape(256, 1, 3))


def _with_motion(pixels: Array, now: Array, references: Sequence[Array]) -> Array:
    """A pixel glows by its difference from the second most like reference, so a fish leaves no ghost behind."""
    nearest = second = np.full_like(now, np.inf)
    for reference in references:
        change = now - cv2.resize(reference, now.shape[::-1])
        difference = np.abs(change - np.median(change[::8, ::8]))
        nearest, second = np.minimum(nearest, difference), np.minimum(second, np.maximum(nearest, difference))
    moved = second if len(references) > 2 else nearest
    noise = max(2 * float(np.median(moved[::4, ::4])), _MIN_NOISE)
    strength = _bytes((moved / noise - _GLOW_FROM) / (_GLOW_FULL - _GLOW_FROM))
    glow = cv2.applyColorMap(cv2.resize(strength, pixels.shape[1::-1]), _GLOW)
    return cv2.addWeighted(
        cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), 0.5, glow, 0.8, 0
    )


_GLOW = np.linspace((0, 0, 0), _GLOW_BGR, 256).astype(np.uint8).reshape(256, 1, 3)
