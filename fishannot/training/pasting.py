"""Pasting fish and clutter into an example, with the traces that they would leave in its motion planes."""

import math

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.training.examples import Example, keeping_owners

Sprite = Array
"""(h, w, 4) uint8: YCrCb with 128 as the colour of the water around it, and how much of each pixel it covers."""
_MIN_VISIBLE, _MIN_INSIDE = 0.3, 0.2
_MAX_OWNER = 254
_CLEAR = (128, 128, 128, 0)
_MIN_SCALY = 100
_CAMOUFLAGED, _MIN_CAMOUFLAGED = 0.15, 35
_GHOST_MAX_SPEED = 0.3
_GHOST_PROBABILITY = 0.3


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def tinted(sprite: Sprite, water: Array, contrast: float, vividness: float = 1) -> Sprite:
    gains = contrast * np.array([1, vividness, vividness])
    change = np.zeros((4, 5), np.float32)
    change[range(4), range(4)], change[:3, 4] = (*gains, 1), water[:3] - 128 * gains
    return cv2.transform(sprite, change)


def lay(picture: Array, sprite: Sprite, x: int, y: int, channels: slice, opacity: float = 1) -> None:
    """Blend into some channels of a picture. A fourth channel takes the sprite's brightness."""
    there, part = _overlap(picture, sprite, x, y)
    if part.size:
        cover = cv2.extractChannel(part, 3) * np.float32(opacity / 255)
        paint = cv2.insertChannel(cv2.extractChannel(part, 0), part.copy(), 3)
        there[..., channels] = cv2.blendLinear(paint, there, cover, 1 - cover)[..., channels]


def _overlap(picture: Array, sprite: Array, x: int, y: int) -> tuple[Array, Array]:
    there = picture[max(y, 0) : max(y + len(sprite), 0), max(x, 0) : max(x + sprite.shape[1], 0)]
    return there, sprite[max(-y, 0) :, max(-x, 0) :][: there.shape[0], : there.shape[1]]


COLOUR, MOMENT, ALL = slice(3), slice(3, 4), slice(4)


class Paster:
    """Adds to an example in place. `finish` brings its labels up to date."""

    def __init__(self, example: Example, rng: np.random.Generator, box_margin: float = 1) -> None:
        """`box_margin` scales the margin that labelers leave between a fish and its box."""
        self._box_margin = box_margin
        self._example, self._rng = example, rng
        self._water = cv2.blur(cv2.resize(example.planes.usual, (12, 12), interpolation=cv2.INTER_AREA), (5, 5))
        self._boxes = list(example.boxes)
        # A box without a mask holds its place with an ellipse, so that it is known how much of it gets hidden.
        for number, box in enumerate(example.boxes, 1):
            if not example.outlined[number - 1]:
                shape = ((box[:2] + box[2:]) / 2).tolist(), (0.9 * (box[2:] - box[:2])).tolist(), 0
                cv2.ellipse(example.owners, shape, (number,), cv2.FILLED)
        self._areas = list(self._visible())

    def _visible(self) -> Array:
        return cv2.calcHist([self._example.owners], [0], None, [256], [0, 256]).ravel()[1 : len(self._boxes) + 1]

    def _water_at(self, centre: Array) -> Array:
        column, row = np.clip(centre / self._example.planes.size * 12, 0, 11).astype(int)
        return self._water[row, column]

    def fish(
        self,
        sprite: Sprite,
        centre: Array,
        length: float,
        angle: float,
        contrast: float,
        pace: float,
        is_fish: bool = True,
    ) -> None:
        """`angle` is in degrees, and `pace` in lengths a moment. A fish with no pace is part of the background.

        With `is_fish` false, the sprite is a hard negative: it is drawn in the same way, and gets no box.
        """
        rng, (now, usual) = self._rng, self._example.planes
        sprite = _turned(sprite, length, angle)
        if rng.random() < 0.6:
            sprite = cv2.GaussianBlur(sprite, (5, 5), rng.uniform(0.4, 0.7 + min(length, 80) / 70))
        if length > _MIN_SCALY and rng.random() < 0.6:
            _add_scales(sprite, length / log_uniform(rng, 18, 45), log_uniform(rng, 5, 28))
        x, y = (centre - np.array(sprite.shape[1::-1]) / 2).astype(int).tolist()
        water, behind = self._water_at(centre), _overlap(now, sprite, x, y)[0]
        if behind.size and length > _MIN_CAMOUFLAGED and rng.random() < _CAMOUFLAGED:
            own = np.array(cv2.mean(sprite, cv2.extractChannel(sprite, 3))) - 128
            water = np.array(cv2.mean(behind)) - rng.uniform(0.5, 0.9) * contrast * own
        sprite = tinted(sprite, water, contrast, log_uniform(rng, 0.7, 1.4))
        solid = cv2.extractChannel(sprite, 3) > 100
        owners, inside = _overlap(self._example.owners, solid, x, y)
        if len(self._boxes) >= _MAX_OWNER or np.count_nonzero(inside) < max(6, _MIN_INSIDE * np.count_nonzero(solid)):
            return
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
        left, top = left + max(x, 0), top + max(y, 0)
        if is_fish:
            margin = self._box_margin * (0.5 + 0.025 * (width + height) / 2) * np.array([-1, -1, 1, 1])
            box = np.add((left, top, left + width, top + height), margin)
            self._boxes.append(np.clip(box, 0, self._example.planes.size * 2))
            self._areas.append(np.count_nonzero(inside))
        owners[inside] = len(self._boxes) if is_fish else 0
        lay(now, sprite, x, y, COLOUR)
        heading = math.radians(rng.normal(-angle, 20)) + math.pi * (rng.random() < 0.5)
        step = max(pace, 0.02) * length * np.array([math.cos(heading), math.sin(heading)])
        lay(usual, sprite, x + round(step[0]), y + round(step[1]), MOMENT)
        if pace == 0:
            drift = rng.normal(0, (0.07 * length, 0.03 * length)).round().astype(int)
            lay(usual, cv2.blur(sprite, (5, 3)), x + drift[0], y + drift[1], COLOUR, rng.uniform(0.5, 1))
        elif pace < _GHOST_MAX_SPEED and rng.random() < _GHOST_PROBABILITY:
            # In a short clip, the median background holds a slow fish at another point of its path.
            offset_x, offset_y = (step * rng.uniform(-4, 4)).round().astype(int)
            lay(usual, cv2.blur(sprite, (5, 3)), x + offset_x, y + offset_y, COLOUR, rng.uniform(0.4, 1))

    def ghost(self, sprite: Sprite, centre: Array, length: float, contrast: float) -> None:
        """What a fish that lingered, and has left, leaves in the background."""
        sprite = cv2.blur(_turned(sprite, length, self._rng.normal(0, 15)), (7, 5))
        x, y = (centre - np.array(sprite.shape[1::-1]) / 2).astype(int).tolist()
        sprite = tinted(sprite, self._water_at(centre), contrast)
        lay(self._example.planes.usual, sprite, x, y, COLOUR, self._rng.uniform(0.3, 1))

    def shadow(self, sprite: Sprite, centre: Array, length: float) -> None:
        """A fish's shadow, which darkens the ground and leaves its texture."""
        rng = self._rng
        shape = cv2.extractChannel(_turned(sprite, length, rng.normal(0, 10)), 3)
        shape = cv2.GaussianBlur(np.pad(shape, 6), (0, 0), 1 + length * rng.uniform(0.02, 0.06))
        light = 1 - shape * np.float32(rng.uniform(0.08, 0.35) / 255)
        for picture, channel in zip(self._example.planes, (0, 3), strict=True):
            x, y = (rng.normal(centre, (length / 4, 2)) - np.array(shape.shape[::-1]) / 2).astype(int).tolist()
            there, part = _overlap(picture, light, x, y)
            there[..., channel] = there[..., channel] * part

    def clutter(self, sprite: Sprite, sway: float = 0, contrast_range: tuple[float, float] = (0.35, 1.6)) -> None:
        """Scenery in front of all that is there so far. Its top swings by about `sway` pixels."""
        (now, usual), rng = self._example.planes, self._rng
        water = (self._water.mean(axis=(0, 1)) + 128) / 2 if rng.random() < 0.5 else self._water[6, 6]
        x, y = (int(rng.integers(min(now.shape[k] - sprite.shape[k], 0), 1)) for k in (1, 0))
        sprite = tinted(_overlap(now, sprite, x, y)[1], water, log_uniform(rng, *contrast_range))
        x = y = 0
        lay(now, sprite, x, y, COLOUR)
        if sway:
            size, lean = sprite.shape[1::-1], rng.normal(0, sway, 2) * (1, 0.5)
            rest, before = (
                cv2.warpAffine(sprite, np.array([(1, -by / size[1], by), (0, 1, 0)]), size, borderValue=_CLEAR)
                for by in lean
            )
            before_laying = usual.copy()
            lay(usual, cv2.blur(rest, (1 + int(sway), 1)), x, y, COLOUR, rng.uniform(0.5, 1))
            lay(usual, before, x, y, MOMENT)
            stirred = cv2.blur(cv2.absdiff(usual, before_laying)[..., 0], (15, 15))
            now[..., 3] = np.minimum(now[..., 3] + stirred * rng.uniform(0.3, 3), 255)
        else:
            lay(usual, sprite, x, y, ALL)
        owners, cover = _overlap(self._example.owners, sprite[..., 3], x, y)
        owners[cover > 128] = 0

    def finish(self) -> None:
        """A fish keeps its whole box while enough of it shows, and its mask is the part that shows."""
        example, boxes = self._example, np.array(self._boxes, np.float32).reshape(-1, 4)
        shows = self._visible() >= _MIN_VISIBLE * np.array(self._areas)
        outlined = np.r_[example.outlined, np.ones(len(boxes) - len(example.boxes), bool)]
        example.owners = keeping_owners(example.owners, shows)
        example.unsure = np.r_[example.unsure, boxes[~shows]]
        example.boxes, example.outlined = boxes[shows], outlined[shows]


def _add_scales(sprite: Sprite, spacing: float, depth: float) -> None:
    """Enlarged, a sprite lacks the fine detail of a fish that is close by."""
    down, across = (np.cos(np.arange(side, dtype=np.float32) * math.tau / spacing) for side in sprite.shape[:2])
    mesh = (0.8 - np.abs(down[:, None] + across)) * -depth
    cv2.insertChannel(cv2.add(cv2.extractChannel(sprite, 0), mesh, dtype=cv2.CV_8U), sprite, 0)


def _turned(sprite: Sprite, length: float, angle: float) -> Sprite:
    """Scaled so that its longer side is `length`."""
    while max(sprite.shape[:2]) > 1.7 * length and min(sprite.shape[:2]) > 4:
        sprite = cv2.pyrDown(sprite)
    height, width = sprite.shape[:2]
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, length / max(width, height))
    size = np.abs(turn[:, :2]) @ (width, height) + 4
    turn[:, 2] += (size - (width, height)) / 2
    return cv2.warpAffine(sprite, turn, size.astype(int).tolist(), borderValue=_CLEAR)
