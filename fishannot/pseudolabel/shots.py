"""A sliding window over the frames, which knows where the picture jumps."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from fishannot.model import Array, Sight
from fishannot.video.sampling import Sample

BLOCK = 64
"""Frames that share one background."""
REACH = 128
"""Frames on either side of a block that its background draws on."""
_CUT_SIDE = 5
_THUMBNAIL, _JERK_CELLS = (96, 54), 10
_SAME_SCENE, _OTHER_SCENE = 0.6, 0.45


@dataclass(slots=True)
class Frame:
    sample: Sample
    """Its pixels are YCrCb."""
    pattern: Array
    """A thumbnail's detail with unit length, so that a dot product says how alike two frames are."""
    after_cut: bool = False
    pose: Array | None = None
    """Where the camera was followed: the 3 x 3 map from the first frame's pixels to this one's."""

    @property
    def sight(self) -> Sight:
        return Sight(self.sample.pixels, self.sample.source_size, self.pose)


def frames_with_context(frames: Iterator[Frame], reach: int = REACH) -> Iterator[tuple[Frame, list[Frame]]]:
    """Each frame. The first of a block or shot comes with the frames of its shot that lie within `reach` frames."""
    past: deque[Frame] = deque(maxlen=reach)
    ahead: deque[Frame] = deque()
    incoming = _with_cuts(frames)
    ahead.extend(islice(incoming, BLOCK + reach))
    block = -1
    while ahead:
        frame, context = ahead.popleft(), []
        if frame.after_cut:
            past.clear()
        if frame.after_cut or frame.sample.frame // BLOCK != block:
            block = frame.sample.frame // BLOCK
            until_cut = next((index for index, later in enumerate(ahead) if later.after_cut), len(ahead))
            context = [*past, frame, *islice(ahead, until_cut)]
        yield frame, context
        past.append(frame)
        ahead.extend(islice(incoming, 1))


def prepared(sample: Sample, smooth: bool) -> Frame:
    pixels = cv2.cvtColor(sample.pixels, cv2.COLOR_BGR2YCrCb)
    pixels = cv2.GaussianBlur(pixels, (5, 5), 0.8) if smooth else pixels
    small = cv2.resize(cv2.pyrDown(cv2.extractChannel(pixels, 0)), _THUMBNAIL).astype(np.float32)
    detail = (small - cv2.blur(small, (9, 9))).ravel()
    return Frame(sample._replace(pixels=pixels), detail / (np.linalg.norm(detail) + 1e-6))


def _with_cuts(frames: Iterator[Frame]) -> Iterator[Frame]:
    """A cut parts two runs of frames that are each alike, and unlike each other. A glitch, flash or jerk does not."""
    window: deque[Frame] = deque(maxlen=2 * _CUT_SIDE)
    waiting: deque[Frame] = deque()
    for frame in frames:
        is_resized = bool(window) and window[-1].sample.source_size != frame.sample.source_size
        frame.after_cut |= is_resized
        window.append(frame)
        waiting.append(frame)
        if len(window) == 2 * _CUT_SIDE and window[_CUT_SIDE - 1].pattern @ window[_CUT_SIDE].pattern < _OTHER_SCENE:
            patterns = np.array([each.pattern for each in window])
            alike = patterns @ patterns.T
            within = np.median(alike[:_CUT_SIDE, :_CUT_SIDE]), np.median(alike[_CUT_SIDE:, _CUT_SIDE:])
            across = alike[:_CUT_SIDE, _CUT_SIDE:].max()
            parted = max(within) > _SAME_SCENE and across < _OTHER_SCENE * max(within)
            window[_CUT_SIDE].after_cut |= bool(parted and not _shifted(*patterns[_CUT_SIDE - 1 : _CUT_SIDE + 1]))
        if len(waiting) == _CUT_SIDE:
            yield waiting.popleft()
    yield from waiting


def _shifted(before: Array, after: Array) -> bool:
    """Whether two patterns are one scene from a camera that has moved."""
    before, after = (each.reshape(_THUMBNAIL[::-1]) for each in (before, after))
    middle = after[_JERK_CELLS:-_JERK_CELLS, _JERK_CELLS:-_JERK_CELLS]
    return bool(cv2.matchTemplate(before, middle, cv2.TM_CCOEFF_NORMED).max() > _SAME_SCENE)
