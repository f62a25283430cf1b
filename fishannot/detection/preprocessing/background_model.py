"""From a run of frames to each one's planes, with the camera's own movement taken out."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from fishannot.detection.preprocessing.camera_motion import between, shift, with_poses
from fishannot.detection.preprocessing.input_channels import NOISE_STEPS, UNKNOWN, Planes, with_fourth
from fishannot.model import Array, FrameDetections, Sight
from fishannot.pseudolabel.background import median
from fishannot.pseudolabel.light import Light
from fishannot.pseudolabel.shots import BLOCK, REACH, Frame, frames_with_context, prepared
from fishannot.video.base import Size
from fishannot.video.sampling import Sample

_SAMPLES, _MIN_SAMPLES, _MIN_STILLS = 21, 4, 10
_MOMENT_S = 0.2
_CONTEXT_S = 12
"""The background is taken from this long before and after a block. Those frames are most of a worker's memory."""
_STILL_PIXELS = 0.3
_MARGIN, _OVERLAP_SHIFT = 0.1, 0.5  # in picture widths
_MIN_FRAMES_SERVED = 8
_MAX_UNREST = 12
_RELATED = 0.55


class View(NamedTuple):
    sample: Sample
    """Its pixels are YCrCb."""
    planes: Callable[[], Planes]
    """Worked out when called, so that passing over a frame costs little. Call it before taking the next view."""
    after_cut: bool
    alone: bool
    """It is a still that looks like neither neighbour."""
    sight: Sight


def views(samples: Iterator[Sample], rate: float, stills: bool) -> Iterator[View]:
    """`stills` says that the samples are separate images, which need not follow from each other."""
    moment = max(1, round(_MOMENT_S * rate))
    reach = min(max(round(_CONTEXT_S * rate), BLOCK), REACH)
    frames = with_poses(prepared(sample, smooth=False) for sample in samples)
    for frame, context in frames_with_context(frames, reach):
        if context:
            shot = _Shot(context)
        neighbours = [shot.near(frame, step) for step in (-1, 1)]
        alone = stills and all(other is frame or other.pattern @ frame.pattern < _RELATED for other in neighbours)
        alone = alone and all(shift(between(frame, other), shot.size) < _STILL_PIXELS for other in neighbours)
        # A short burst of photographs has its fish in the background too.
        blind = alone or (stills and len(shot.frames) < _MIN_STILLS)
        planes = partial(Planes.of_still, frame.sample.pixels) if blind else partial(shot.planes, frame, moment)
        yield View(frame.sample, planes, frame.after_cut, alone, frame.sight)


def sighted(samples: Iterator[Sample], stills: bool = False) -> Iterator[FrameDetections]:
    """Each sample's sight and place among its neighbours, for detections that come from elsewhere."""
    return (
        FrameDetections(x.sample.frame, [], x.after_cut, alone=x.alone, sight=x.sight)
        for x in views(samples, 1, stills)
    )


class _Shot:
    """The frames around a block. A backdrop serves until the camera has left it."""

    def __init__(self, frames: list[Frame]) -> None:
        self.frames, self._places = frames, {frame.sample.frame: place for place, frame in enumerate(frames)}
        self.size: Size = frames[0].sample.pixels.shape[1::-1]
        self._backdrop: _Backdrop | None = None

    def near(self, frame: Frame, step: int) -> Frame:
        return self.frames[min(max(self._places[frame.sample.frame] + step, 0), len(self.frames) - 1)]

    def planes(self, frame: Frame, moment: int) -> Planes:
        if self._backdrop is None or not self._backdrop.serves(frame):
            self._backdrop = _Backdrop(frame, self.frames, self.size)
        other = self.near(frame, -moment if self._places[frame.sample.frame] >= moment else moment)
        return self._backdrop.planes(frame, other)


class _Backdrop:
    """The median of nearby frames, laid on a canvas around one of them, and how far each pixel strays from it."""

    def __init__(self, centre: Frame, frames: list[Frame], size: Size) -> None:
        self._centre, self._size = centre, size
        shifts = np.array([shift(between(frame, centre), size) for frame in frames])
        near = np.flatnonzero(shifts < _OVERLAP_SHIFT * size[0])
        picks = near[np.unique(np.linspace(0, len(near) - 1, _SAMPLES).round().astype(int))]
        margin = round(min(shifts.max(), _MARGIN * size[0]))
        self._offset = np.array([(1, 0, margin), (0, 1, margin), (0, 0, 1)], float)
        canvas, whole = (size[0] + 2 * margin, size[1] + 2 * margin), np.ones(size[::-1], np.uint8)
        maps = [self._to_canvas(frames[pick]) for pick in picks]
        seen = [_laid(whole, each, canvas) for each in maps]
        laid = [_laid(frames[pick].sample.pixels, each, canvas) for pick, each in zip(picks, maps, strict=True)]
        picture = _median_of_seen(laid, seen)
        light, strays = Light(picture), []
        for pixels, where in zip(laid[::2], seen[::2], strict=True):
            filled = cv2.copyTo(pixels, where, picture.copy())
            residual = cv2.subtract(filled[..., 0], picture[..., 0], dtype=cv2.CV_32F) - light.change(filled)[..., 0]
            strays.append(cv2.convertScaleAbs(residual, alpha=NOISE_STEPS))
        noise = cv2.blur(cv2.blur(_median_of_seen(strays, seen[::2]), (9, 9)), (9, 9))
        known = np.sum(seen, axis=0, dtype=np.uint8) >= _MIN_SAMPLES
        self._useless = not known.any() or np.median(noise[known][::16]) > _MAX_UNREST * NOISE_STEPS
        self._canvas = np.dstack([picture, np.where(known, np.minimum(noise, UNKNOWN - 1), UNKNOWN)])

    def _to_canvas(self, frame: Frame) -> Array:
        return self._offset @ between(frame, self._centre)

    def serves(self, frame: Frame) -> bool:
        lately_made = frame.sample.frame - self._centre.sample.frame < _MIN_FRAMES_SERVED
        return lately_made or shift(between(frame, self._centre), self._size) <= _MARGIN * self._size[0]

    def planes(self, frame: Frame, other: Frame) -> Planes:
        pixels = frame.sample.pixels
        if self._useless:
            return Planes.of_still(pixels)
        here = _laid(self._canvas, np.linalg.inv(self._to_canvas(frame)), self._size, UNKNOWN)
        noise, grey = cv2.extractChannel(here, 3), cv2.extractChannel(pixels, 0)
        unknown = cv2.dilate(cv2.compare(noise, UNKNOWN, cv2.CMP_EQ), np.ones((3, 3), np.uint8))  # type: ignore[call-overload]
        picture = cv2.copyTo(pixels, unknown, cv2.cvtColor(here, cv2.COLOR_BGRA2BGR))
        picture = cv2.add(picture, Light(picture).change(pixels), dtype=cv2.CV_8U)
        # When most of the picture is far from the background, it does not fit this frame; it is not full of fish.
        misfit = np.median(cv2.absdiff(grey[::8, ::8], picture[::8, ::8, 0]) / (noise[::8, ::8] / NOISE_STEPS + 1))
        if misfit > 1:
            noise = cv2.convertScaleAbs(noise, alpha=misfit, beta=NOISE_STEPS * (misfit - 1))
        before, motion = cv2.extractChannel(other.sample.pixels, 0), between(other, frame)
        if shift(motion, self._size) >= _STILL_PIXELS:
            before = cv2.warpAffine(before, motion[:2], self._size, grey.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        before = cv2.add(before, float(np.median(grey[::8, ::8].astype(np.int16) - before[::8, ::8])))
        return Planes(with_fourth(pixels, cv2.max(noise, unknown)), with_fourth(picture, before))


def _laid(picture: Array, motion: Array, size: Size, outside: int = 0) -> Array:
    if picture.shape[1::-1] == size and shift(motion, size) < _STILL_PIXELS:
        return picture
    if picture.ndim == 2:
        return cv2.warpAffine(picture, motion[:2], size, flags=cv2.INTER_NEAREST)
    border = cv2.BORDER_CONSTANT if outside else cv2.BORDER_REPLICATE
    return cv2.warpAffine(picture, motion[:2], size, borderMode=border, borderValue=(outside,) * 4)


def _median_of_seen(pictures: list[Array], seen: list[Array]) -> Array:
    """Unseen pixels count as black and white by turns, which leaves the median among those that were seen."""
    filler, filled = np.zeros_like(pictures[0]), []
    for picture, where in zip(pictures, seen, strict=True):
        if not where.all():
            picture = cv2.copyTo(picture, where, filler.copy())
            cv2.bitwise_not(filler, filler, 1 - where)
        filled.append(picture)
    return median(filled)
