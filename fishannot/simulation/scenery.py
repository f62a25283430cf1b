"""Everything in the water that is not a fish."""

import math

import cv2
import numpy as np

from fishannot.model import Array
from fishannot.video.base import Size

WATERS_BGR = {
    "blue": ((215, 165, 55), (105, 68, 14)),
    "green": ((150, 190, 85), (58, 84, 28)),
    "grey": ((175, 175, 175), (70, 70, 70)),
}
"""At the surface, and at depth."""


def _clouds(rng: np.random.Generator, size: Size, cells: int, octaves: int) -> Array:
    """Smooth noise around 0."""
    layers = (
        cv2.resize(
            rng.normal(size=(cells << k, (cells << k) * 2)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC
        )
        * 0.62**k
        for k in range(octaves)
    )
    return sum(layers, np.zeros(size[::-1], np.float32))


def backdrop(rng: np.random.Generator, size: Size, water: str) -> Array:
    """Water with shafts of light, ridges fading into the distance, and sand."""
    width, height = size
    surface, deep = np.array(WATERS_BGR[water], np.float32)
    y, x = np.mgrid[0:height, 0:width].astype(np.float32) / np.array([height, width], np.float32)[:, None, None]
    picture = surface + (deep - surface) * y[..., None] ** 0.8
    shafts = np.interp(x - 0.22 * y, np.linspace(-0.3, 1, 26), rng.normal(size=26))
    picture = picture * (1 + 0.06 * cv2.GaussianBlur(shafts, (0, 0), width / 150) * (1 - y))[..., None]
    rock, sand = np.array([62, 66, 48]), np.array([150, 170, 150])
    for level, roughness, ground, clearness in (
        (0.56, 0.06, rock, 0.3),
        (0.69, 0.045, rock, 0.65),
        (0.84, 0.012, sand, 0.6),
    ):
        ridge = level + roughness * _clouds(rng, size, 3, 5)[0]
        relief = _clouds(rng, size, 10, 4)
        lit = 1 + 0.07 * relief + np.gradient(relief, axis=0) * height / 420
        cover = clearness * np.clip((y - ridge) * height / 2, 0, 1)[..., None]
        picture += cover * (ground * lit[..., None] - picture)
    return np.clip(picture, 0, 255).astype(np.uint8)


class Clutter:
    """What moves without being a fish: weed, marine snow and a bait bag."""

    def __init__(self, rng: np.random.Generator, size: Size, weed: int, snow: int, bait_bag: bool) -> None:
        self._size, self._bait_bag = np.array(size), bait_bag
        clumps = rng.choice([0.08, 0.2, 0.78, 0.92], weed) + rng.normal(0, 0.025, weed)
        self._blades = np.c_[clumps, rng.uniform(0.12, 0.3, weed), rng.uniform(0, 1.5, weed)]
        self._flakes = np.c_[rng.uniform(0, 1, (snow, 2)), rng.uniform(0.01, 0.04, (snow, 2))]

    def draw(self, picture: Array, time_s: float) -> None:
        unit = self._size[0] / 640

        def fixed(points: Array) -> Array:
            return np.round(points * self._size * 16).astype(np.int32)

        up = np.linspace(0, 1, 9)
        for root, tall, phase in self._blades:
            blade = np.c_[root + 0.02 * up**1.5 * np.sin(2.2 * time_s + phase - 1.5 * up), 1 - tall * up]
            colour = (50 + 14 * phase, 95 + 22 * phase, 35)
            cv2.polylines(picture, [fixed(blade)], False, colour, max(1, round(3 * unit)), cv2.LINE_AA, 4)
        for centre in fixed((self._flakes[:, :2] + self._flakes[:, 2:] * time_s) % 1).tolist():
            cv2.circle(picture, centre, round(12 * unit), (225, 220, 190), cv2.FILLED, cv2.LINE_AA, 4)
        if self._bait_bag:
            foot, bag = fixed(np.array([(0.5, 1.0), (0.5 + 0.035 * math.sin(2.6 * time_s), 0.8)])).tolist()
            cv2.line(picture, foot, bag, (200, 200, 200), max(1, round(2 * unit)), cv2.LINE_AA, 4)
            cv2.ellipse(
                picture, bag, (round(380 * unit), round(260 * unit)), 0, 0, 360, (90, 110, 215), -1, cv2.LINE_AA, 4
            )


def burn_in_clock(picture: Array, time_s: float) -> None:
    unit = picture.shape[1] / 640
    minutes, seconds = divmod(int(time_s) + 55, 60)
    text, corner = f"09:{minutes + 29:02}:{seconds:02}", (round(10 * unit), round(26 * unit))
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8 * unit, (255, 255, 255), max(1, round(2 * unit)))
