"""Reading what the tracker needs from each picture as it goes by, so that no picture has to be kept."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fishannot.model import Array, Cues, FrameDetections, box_iou
from fishannot.tracking.appearance import describe
from fishannot.tracking.follower import SIDE, Follower, Picture

FOLLOWED = 5
"""A fish that the detector has lost is followed until the detector has looked this many more times."""
_SURE, _WORTH_FOLLOWING = 0.5, 0.2
_PLAIN_IOU, _RIVAL_IOU, _ARRIVED_IOU = 0.6, 0.3, 0.5


class _Target(NamedTuple):
    follower: Follower
    frame: int
    start: tuple[float, float]
    path: Array
    """Its row in its frame's cues."""


def with_cues(frames: Iterable[FrameDetections], every: int = 1) -> Iterator[FrameDetections]:
    """Each frame with cues for its sight, a few frames late. The detector looks at the multiples of `every`.

    Where a detection has no plain successor, the follower takes it on: FishTrack23's multi-target mode.
    """
    waiting: deque[FrameDetections] = deque()
    targets: list[_Target] = []
    before: Picture | None = None
    for found in frames:
        if found.sight is None:
            targets, before = [], None
        else:
            picture = Picture(found.sight)
            if found.after_cut or found.alone:
                targets, before = [], None
            step = picture.camera_step(before) if before else (0.0, 0.0)
            boxes = np.array([each.box for each in found.detections], float).reshape(-1, 4)
            targets = _followed(targets, picture, step, found.frame, boxes)
            followers = [Follower(picture, each.box) for each in found.detections]
            looks = describe(np.array([each.likeness for each in followers]).reshape(-1, SIDE, SIDE, 3))
            paths = np.full((len(boxes), FOLLOWED * every, 4), np.nan, np.float32)
            targets += [
                _Target(follower, found.frame, each.box.centre, path)
                for follower, each, path in zip(followers, found.detections, paths, strict=True)
                if each.confidence >= _WORTH_FOLLOWING
            ]
            found, before = found._replace(sight=None, cues=Cues(looks, paths, step)), picture
        waiting.append(found)
        if len(waiting) > FOLLOWED * every:
            yield waiting.popleft()
    yield from waiting


def without_sights(frames: Iterable[FrameDetections]) -> Iterator[FrameDetections]:
    return (found._replace(sight=None) for found in frames)


def _followed(
    targets: list[_Target], picture: Picture, step: tuple[float, float], frame: int, boxes: Array
) -> list[_Target]:
    """Take each a frame on, and return those that have neither been lost nor met a detection."""
    targets = [target for target in targets if 0 < frame - target.frame <= len(target.path)]
    overlap = box_iou(_boxes(targets) + step * 2, boxes)
    plain = (overlap > _PLAIN_IOU).any(axis=1) & ((overlap > _RIVAL_IOU).sum(axis=1) == 1)
    going = []
    for (follower, first, start, path), easy in zip(targets, plain.tolist(), strict=True):
        if not easy or frame > first + 1:
            (sure, change), (x, y) = follower.step(picture, step), follower.box.centre
            path[frame - first - 1] = x - start[0], y - start[1], sure, change
            going += [_Target(follower, first, start, path)] * (sure >= _SURE)
    arrived = box_iou(_boxes(going), boxes).max(axis=1, initial=0) > _ARRIVED_IOU
    return [target for target, there in zip(going, arrived.tolist(), strict=True) if not there]


def _boxes(targets: list[_Target]) -> Array:
    return np.array([target.follower.box for target in targets], float).reshape(-1, 4)
