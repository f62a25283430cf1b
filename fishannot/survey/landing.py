"""When the rig lay on the bottom: the longest stretch in which the camera holds still."""

from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.model.survey import Period
from fishannot.video import Video

_STEP_S, _MIN_LOOKS, _JOLT_S = 2.0, 60, 12.0
_SIZE, _CELLS = (192, 108), (8, 6)
_SAME_CELL, _STEADY_SHARE, _FAINTEST = 0.6, 0.6, 0.5


def moments_to_look_at(video: Video) -> list[int]:
    """Key frames where they come often enough, since those cost least to decode."""
    step_s = min(_STEP_S, video.length_s / _MIN_LOOKS)
    due = video.times_s.searchsorted(np.arange(0, video.times_s[-1] + step_s / 2, step_s)).clip(
        max=video.frame_count - 1
    )
    keys = np.array([video.key_frame_before(index) for index in due.tolist()])
    return np.unique(np.where(video.times_s[due] - video.times_s[keys] < step_s, keys, due)).tolist()


def stillness(video: Video, indices: list[int]) -> Iterator[tuple[int, float]]:
    """For each after the first, the share of the picture's parts that look as they did. Open water has none that do."""
    before = None
    with closing(video.reader()) as reader:
        for picture in reader.pictures(indices):
            grey = cv2.cvtColor(picture.pixels(_SIZE), cv2.COLOR_BGR2GRAY).astype(np.float32)
            detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 4)
            if before is not None:
                both, ours, theirs = (
                    cv2.resize(x, _CELLS, interpolation=cv2.INTER_AREA) for x in (detail * before, detail**2, before**2)
                )
                yield picture.index, float((both > _SAME_CELL * np.sqrt(ours * theirs).clip(_FAINTEST**2)).mean())
            before = detail


def steady_period(video: Video, indices: Array, shares: Array) -> Period | None:
    """A bait arm stays in view all the way down, so stillness is judged against the best that the video reaches.

    A shark that shakes the rig, or fills the picture, does not end the period.
    """
    if not len(shares) or (usual := np.percentile(shares, 80)) < 0.1:
        return None
    ends_s = video.times_s[indices]
    starts_s = np.concatenate(([0], ends_s[:-1]))
    steady = np.flatnonzero(shares >= _STEADY_SHARE * usual)
    steady = steady[np.isin(steady - 1, steady) | np.isin(steady + 1, steady)]
    if not len(steady):
        return None
    breaks = starts_s[steady[1:]] - ends_s[steady[:-1]] > min(_JOLT_S, video.length_s / 10)
    run = max(np.split(steady, np.flatnonzero(breaks) + 1), key=len)
    return Period(float(starts_s[run[0]]), float(video.times_s[-1] if run[-1] == len(shares) - 1 else ends_s[run[-1]]))
