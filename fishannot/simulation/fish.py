"""A fish that swims along a wavy line, and how it is drawn."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.video.base import Size

_ALONG = np.array([0, 0.03, 0.1, 0.22, 0.36, 0.5, 0.64, 0.76, 0.82, 0.9, 1.0])
_HALF_DEPTH = np.array([0.02, 0.3, 0.62, 0.92, 1.0, 0.88, 0.56, 0.22, 0.2, 0.52, 0.9])
_FINS = np.array([[(0.28, -0.9), (0.42, -1.4), (0.62, -0.55)], [(0.48, 0.85), (0.62, 1.15), (0.68, 0.4)]])
_COLOURS_BGR = ((40, 200, 245), (45, 115, 240), (205, 205, 215), (75, 55, 50), (120, 110, 225))
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Fish:
    length: float
    depth: float
    colour: tuple[int, int, int]
    stripes: int
    middle: tuple[float, float]
    """Where it is at `middle_s`."""
    middle_s: float
    velocity: tuple[float, float]
    wave: float
    phase: float

    @classmethod
    def random(cls, rng: np.random.Generator, size: Size, seconds: float, lane: float, number: int) -> Self:
        """`lane` is its height in the picture, from 0 at the top to 1."""
        width, height = size
        length = width * rng.uniform(0.075, 0.135)
        velocity = length * rng.uniform(0.6, 1.0) * (-1) ** number, length * rng.uniform(-0.08, 0.08)
        middle = width * rng.uniform(0.3, 0.7), height * lane
        colour = _COLOURS_BGR[number % len(_COLOURS_BGR)]
        depth, stripes = length * rng.uniform(0.16, 0.23), int(rng.choice([0, 3, 4]))
        when, wave = seconds * rng.uniform(0.25, 0.75), length * rng.uniform(0.1, 0.3)
        return cls(length, depth, colour, stripes, middle, when, velocity, wave, rng.uniform(0, math.tau))

    def _placed(self, along: Array, across: Array, time_s: float) -> Array:
        """From places on the body (along: 0 at the snout to 1; across: -1 on the back to 1) to pixels."""
        swing = 0.9 * time_s + self.phase
        centre = np.add(self.middle, np.multiply(self.velocity, time_s - self.middle_s))
        centre[1] += self.wave * math.sin(swing)
        forward = np.array([self.velocity[0], self.velocity[1] + 0.9 * self.wave * math.cos(swing)])
        forward /= np.hypot(*forward)
        down = np.array([-forward[1], forward[0]]) * np.sign(forward[0])
        beat = 0.05 * self.length * along**2 * np.sin(9 * time_s + self.phase - 4 * along)
        return centre + np.outer((0.5 - along) * self.length, forward) + np.outer(across * self.depth + beat, down)

    def draw(self, picture: Array, labels: Array, label: int, time_s: float) -> None:
        """Paint it on a BGR picture, and `label` on its pixels in `labels`."""

        def fill(along: Array, across: Array, shade: float, outline: bool = False) -> None:
            points = [np.round((self._placed(along, across, time_s) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)]
            colour = tuple(min(255.0, channel * shade) for channel in self.colour)
            cv2.fillPoly(picture, points, colour, cv2.LINE_AA, _SUBPIXEL_BITS)
            if outline:
                cv2.fillPoly(labels, points, (label,), cv2.LINE_8, _SUBPIXEL_BITS)

        def band(along: Array, top: float, bottom: float, shade: float) -> None:
            half = np.interp(along, _ALONG, _HALF_DEPTH)
            fill(np.r_[along, along[::-1]], np.r_[half * top, half[::-1] * bottom], shade)

        for fin in _FINS:
            fill(fin[:, 0], fin[:, 1], 0.7, outline=True)
        fill(np.r_[_ALONG, 0.93, _ALONG[::-1]], np.r_[-_HALF_DEPTH, 0, _HALF_DEPTH[::-1]], 0.72, outline=True)
        for top, shade in ((-0.75, 0.82), (-0.45, 0.92), (-0.1, 1.0), (0.4, 1.1)):
            band(_ALONG[:9], top, 1, shade)
        for stripe in range(self.stripes):
            band(0.24 + 0.14 * stripe + np.array([0, 0.045]), -1, 0.7, 0.5)
        circle = np.linspace(0, math.tau, 10)
        for radius, shade in ((0.028, 1.6), (0.018, 0.1)):
            fill(0.1 + radius * np.cos(circle), radius * self.length / self.depth * np.sin(circle) - 0.15, shade)
