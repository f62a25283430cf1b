"""Following a camera that pans or shakes, from one key frame to the next."""

from collections.abc import Iterator

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.pseudolabel.shots import Frame
from fishannot.pseudolabel.steadying import Steadier
from fishannot.video.base import Size

_FULL_SIZE_PIXELS = 130_000
_KEY_SHIFT_PIXELS = 14
_KEY_FRAMES = 24


def with_poses(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Where a move cannot be measured, the camera is taken to have stayed."""
    key, key_pose, age = None, np.eye(3), 0
    for frame in frames:
        grey = cv2.extractChannel(frame.sample.pixels, 0)
        shrink = 2 if grey.size > _FULL_SIZE_PIXELS else 1
        picture = (cv2.pyrDown(grey) if shrink == 2 else cv2.GaussianBlur(grey, (3, 3), 0))[..., None]
        motion = key.steadied(picture)[1] if key else None
        step = np.eye(3) if motion is None else np.r_[motion * (1, 1, shrink), [(0, 0, 1)]]
        frame.pose, age = step @ key_pose, age + 1
        if key is None or age >= _KEY_FRAMES or shift(step, grey.shape[::-1]) > _KEY_SHIFT_PIXELS * shrink:
            key, key_pose, age = Steadier(picture), frame.pose, 0
        yield frame


def between(source: Frame, target: Frame) -> Array:
    """The 3 x 3 map from one frame's pixels to another's."""
    assert source.pose is not None and target.pose is not None
    return target.pose @ np.linalg.inv(source.pose)


def shift(motion: Array, size: Size) -> float:
    """How far the corner that moves most goes, in pixels."""
    corners = np.array([(0, size[0], 0, size[0]), (0, 0, size[1], size[1]), (1, 1, 1, 1)])
    return float(np.abs(motion @ corners - corners).max())
