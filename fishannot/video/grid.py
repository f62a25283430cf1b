"""Which video frame each annotation frame is: one rule for detector, viewer and export."""

import math
from dataclasses import dataclass

import numpy as np

from fishannot.defaults import MIN_RATE_HZ
from fishannot.errors import FishannotError
from fishannot.model import Array

_SAME_RATE = 1e-4  # 29.97 in a file means 30000/1001, but does not mean 30
_TIME_SLACK_S = 1e-9  # above the rounding of a float, below the step of any time base


def check_rate(rate: float) -> float:
    if not MIN_RATE_HZ <= rate < math.inf:
        raise FishannotError(f"the rate must be a number of frames a second, {MIN_RATE_HZ} or more, not {rate:g}")
    return rate


def frames_around(frame: int, step: int, count: int) -> list[int]:
    """The five multiples of `step` nearest to it, within `count` frames. Neighbouring frames share most of them."""
    middle = round(frame / step)
    return [k * step for k in range(middle - 2, middle + 3) if 0 <= k * step < count]


@dataclass(frozen=True, eq=False)
class FrameGrid:
    """Annotation frame k is `indices[k]`: the first video frame whose time is at or after k / rate."""

    rate: float
    indices: Array

    @classmethod
    def over(cls, times_s: Array, native_rate: float, rate: float) -> FrameGrid:
        """A rate at or above the video's own means every frame."""
        if check_rate(rate) >= native_rate * (1 - _SAME_RATE):
            return cls(native_rate, np.arange(len(times_s)))
        count = math.floor((times_s[-1] + _TIME_SLACK_S) * rate) + 1
        indices = np.searchsorted(times_s, np.arange(count) / rate - _TIME_SLACK_S)
        return cls(rate, np.minimum(indices, len(times_s) - 1))

    def __len__(self) -> int:
        return len(self.indices)

    def video_frame(self, frame: int) -> int:
        """The video frame of an annotation frame. Frames beyond either end give that end."""
        return int(self.indices[min(max(frame, 0), len(self) - 1)])

    def position(self, video_frame: int) -> float:
        """Where a video frame lies in annotation frames: whole on one of them, fractional between two."""
        frame = int(np.searchsorted(self.indices, video_frame, side="right")) - 1
        before = self.video_frame(frame)
        after = self.video_frame(frame + 1)
        return frame + (video_frame - before) / max(after - before, 1) if after > before else float(frame)

    def frames_on(self, other: FrameGrid) -> Array:
        """For each of our frames, the frame of `other` that shows the same picture, or -1."""
        first = np.searchsorted(other.indices, self.indices)
        # Across a gap in the timestamps several frames show one picture. They keep their order.
        repeat = np.arange(len(self)) - np.searchsorted(self.indices, self.indices)
        found = np.minimum(first + repeat, len(other) - 1)
        return np.where((other.indices[found] == self.indices) & (found == first + repeat), found, -1)
