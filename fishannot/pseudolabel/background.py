"""What the scene looks like without fish, and how much each pixel usually differs from that."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.pseudolabel.light import Light
from fishannot.pseudolabel.steadying import Steadier

_SAMPLES = 25
_STEADYING_PASSES = 2
_NOISE_FLOOR = np.array([1.0, 0.5, 0.5], np.float32)
_CHANNEL_WEIGHTS = np.array([1.0, 0.7, 0.7], np.float32)
_GREY_WEIGHTS = np.array([1.7, 0.7, 0.7], np.float32)
_PATCH = (7, 7)
_SHADOW_LIKENESS = 0.6
_BUSY_SURPRISE = 3.5
_USUAL_SURPRISE = 2.0
_SUM_CHANNELS = np.ones((1, 3), np.float32)


class Comparison(NamedTuple):
    """A frame against the background. All pictures are in the background's position."""

    grey: Array
    see_through: Array
    """(h, w) float32, up to 1: how closely the local texture is the background's."""
    difference: Array
    """(h, w, 3) uint8 YCrCb: how far the frame is from the background, less any change of light."""
    surprise: Array
    """(h, w) float32: the residual in units of each pixel's noise."""
    motion: Array | None
    """The 2 x 3 map to the frame's own position, if the camera moved."""


class Background:
    """Built from frames before and after the ones it serves, so it follows slow change with no warm-up."""

    def __init__(self, frames: list[Array]) -> None:
        picks = np.unique(np.linspace(0, len(frames) - 1, _SAMPLES).round().astype(int))
        samples = [frames[index] for index in picks]
        self._set_picture(median(samples))
        originals = samples
        for _ in range(_STEADYING_PASSES):  # shake blurs the median, and a sharper one steadies better
            steadied = [self._steadier.steadied(sample) for sample in originals]
            if all(motion is None for _, motion in steadied):
                break
            samples = [pixels for pixels, _ in steadied]
            self._set_picture(median(samples))
        residuals = [self._residual(sample) for sample in samples]
        # Quarter grey levels in bytes keep the median fast.
        usual = median([cv2.convertScaleAbs(residual, alpha=4) for residual in residuals]).astype(np.float32) / 4
        weights = _GREY_WEIGHTS if self._light.is_grey else _CHANNEL_WEIGHTS
        self._gain = np.sqrt(weights) / (cv2.GaussianBlur(usual, (0, 0), 4) + _NOISE_FLOOR)
        busy = np.array([self._surprise(residual) > _BUSY_SURPRISE for residual in residuals])
        self.busy = busy.sum(axis=0, dtype=np.uint8) / np.float32(len(busy))
        """The share of the time for which each pixel stands out: high where fish linger."""
        self.bouts = (busy[1:] > busy[:-1]).sum(axis=0, dtype=np.uint8) + busy[0]
        """How many separate times each pixel stands out: once for a passing fish, often for weed or a clock."""
        self.unrest = float(np.median(usual[::4, ::4, 0]))
        """The usual residual of the usual pixel, in grey levels. A camera on the move has no background to match."""
        self.detail = _fine_detail(cv2.extractChannel(self.picture, 0))
        self._power = _power(self.detail)

    def _set_picture(self, picture: Array) -> None:
        self.picture = picture
        self._steadier = Steadier(picture)
        self._light = Light(picture)

    def compare(self, pixels: Array) -> Comparison:
        pixels, motion = self._steadier.steadied(pixels)
        residual = self._residual(pixels)
        surprise = self._surprise(residual)
        # When most of the picture is surprising, the background does not fit this frame; it is not full of fish.
        misfit = float(np.median(surprise[::8, ::8])) / _USUAL_SURPRISE
        grey = cv2.extractChannel(pixels, 0)
        detail = _fine_detail(grey)
        see_through = cv2.blur(detail * self.detail, _PATCH) / cv2.sqrt(_power(detail) * self._power)
        # Shadows and patches of sun leave the ground's texture as it was; a fish hides it.
        surprise *= np.clip(1 - (see_through - _SHADOW_LIKENESS) * 2.5, 0.3, 1) / max(1.0, misfit)
        return Comparison(grey, see_through, cv2.convertScaleAbs(residual), surprise, motion)

    def _surprise(self, residual: Array) -> Array:
        scaled = residual * self._gain
        return cv2.GaussianBlur(cv2.sqrt(cv2.transform(scaled * scaled, _SUM_CHANNELS)), (5, 5), 1.0)

    def _residual(self, pixels: Array) -> Array:
        return cv2.subtract(pixels, self.picture, dtype=cv2.CV_32F) - self._light.change(pixels)


def _fine_detail(grey: Array) -> Array:
    return cv2.subtract(grey, cv2.boxFilter(grey, cv2.CV_32F, _PATCH), dtype=cv2.CV_32F)


def _power(detail: Array) -> Array:
    return cv2.blur(detail * detail, _PATCH) + 2


def median(pictures: list[Array]) -> Array:
    """Per pixel, by a sorting network of whole-picture minima and maxima: far faster on bytes than `np.median`."""
    pictures = list(pictures)
    for i, j in _sorting_network(len(pictures)):
        pictures[i], pictures[j] = np.minimum(pictures[i], pictures[j]), np.maximum(pictures[i], pictures[j])
    return pictures[len(pictures) // 2]


@cache
def _sorting_network(count: int) -> list[tuple[int, int]]:
    """Batcher's odd-even merge sort."""
    pairs, run = [], 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                firsts = range(start, min(start + gap, count - gap))
                pairs += [(i, i + gap) for i in firsts if i // (2 * run) == (i + gap) // (2 * run)]
            gap //= 2
        run *= 2
    return pairs
