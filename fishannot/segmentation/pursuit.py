"""Keeping up with one fish. The follower says where it went, and the network corrects that and outlines it."""

import numpy as np

from fishannot.detection.tiling import Pass
from fishannot.model import Array, Box, Detection, Origin, box_iou
from fishannot.model.geometry import paired_overlap
from fishannot.tracking.appearance import PATTERN, describe
from fishannot.tracking.follower import Follower, Picture

_SURE, _FRESH, _MAX_CHANGE = 0.65, 0.8, 0.4
_FIT, _CLEAR_LEAD, _LOOKS = 0.5, 0.2, 0.3
_LEAST_SCORE = 0.05  # open water scores up to about 0.03
_CONFIRMED, _FOLLOWED = 0.9, 0.6  # confidences


def fish_at(seen: Pass, frame: int, target: Box | tuple[float, float]) -> Detection | None:
    """A person's box with a mask for it, or whatever the network finds under their click."""
    if isinstance(target, Box):
        return _outlined(seen, Detection(frame, target))
    boxes, point = seen.in_source(seen.found.boxes), np.array(target)
    astray = np.abs((2 * point - boxes[:, :2] - boxes[:, 2:]) / (boxes[:, 2:] - boxes[:, :2])).max(axis=1)
    worth = seen.found.scores * (1.3 - astray) * (astray <= 1)
    box, score = (boxes[worth.argmax()], worth.max()) if worth.any() else seen.guess_at(point)
    if score < _LEAST_SCORE or (box[2:] - box[:2]).min() < 2:
        return None
    return _outlined(seen, Detection(frame, Box(*box.tolist()), _CONFIRMED, Origin.MODEL))


def _outlined(seen: Pass, state: Detection) -> Detection:
    mask = seen.mask_of(state.box)
    return Detection(state.frame, state.box, state.confidence, state.origin, mask.rotated_box(), mask)


class Pursuit:
    def __init__(self, picture: Picture, box: Box) -> None:
        self._follower, self._picture = Follower(picture, box), picture
        self._steady = box  # where it would be if it had kept its course
        self._course, self._steps, self._last = np.zeros(2), 0, box
        self._sure = self._change = 0.0
        self.confirmed = True
        """The network saw it at the last look."""

    def step(self, picture: Picture, camera_step: tuple[float, float]) -> None:
        before, self._picture, self._steps = self._follower.box, picture, self._steps + 1
        self._sure, self._change = self._follower.step(picture, camera_step)
        self._steady, self._last = self._steady.moved(*(self._course + camera_step)), self._last.moved(*camera_step)
        if not self._recognised:
            self._follower.box = before.moved(*(self._course + camera_step))
            self._follower.velocity = float(self._course[0]), float(self._course[1])

    @property
    def _recognised(self) -> bool:
        return self._sure >= _SURE and self._change <= _MAX_CHANGE

    def look(self, seen: Pass, frame: int) -> Detection | None:
        """The fish on the latest picture, or None if that is in doubt."""
        boxes = seen.in_source(seen.found.boxes)
        fit = box_iou(np.array([self._follower.box, self._steady]), boxes).max(axis=0)
        near = np.flatnonzero(fit >= _FIT * 0.7)
        worth = fit[near] + _LOOKS * (self._alike(boxes[near]) - 0.7) + 0.15 * seen.found.scores[near]
        self.confirmed = bool(worth.max(initial=0) >= _FIT)
        if self.confirmed:
            best = boxes[near[worth.argmax()]]
            rivals = paired_overlap(best, boxes[near])[0] < 0.4
            if worth[rivals].max(initial=0) > worth.max() - _CLEAR_LEAD:
                return None
            box = Box(*best.tolist())
        elif self._recognised:
            picture = np.array([0, 0, *self._picture.sight.source_size])
            if paired_overlap(np.array(self._follower.box), picture)[1] < 0.6:
                return None
            box = Box(*np.clip(self._follower.box, 0, np.tile(picture[2:], 2)).tolist())
        else:
            return None
        self._course += 0.6 * (np.subtract(box.centre, self._last.centre) / self._steps - self._course)
        self._steady, self._last, self._steps = box, box, 0
        if self.confirmed or self._sure < _FRESH:
            self._follower = Follower(self._picture, box)
            self._follower.velocity = float(self._course[0]), float(self._course[1])
        return _outlined(seen, Detection(frame, box, _CONFIRMED if self.confirmed else _FOLLOWED, Origin.MODEL))

    def _alike(self, boxes: Array) -> Array:
        others = (Follower(self._picture, Box(*box)).likeness for box in boxes.tolist())
        patterns = describe(np.array([self._follower.likeness, *others]))[:, :PATTERN]
        return patterns[1:] @ patterns[0]
