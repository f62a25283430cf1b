"""What a fish looks like, and which differences in that tell two fish apart in this footage.

The second is learned from the footage with no labels, after KISSME (Koestinger et al. 2012): boxes along a
tracklet are one fish, and boxes side by side on a frame are two.
"""

from typing import NamedTuple

import numpy as np

from fishannot.model import Array

PATTERN = 36
"""A description starts with this many values of unit length, which are its light and shade."""
LENGTH = PATTERN + 17
_DIRECTIONS, _PRIOR_PAIRS = 12, 30


def describe(likenesses: Array) -> Array:
    """From (n, 12, 12, 3) YCrCb to (n, LENGTH)."""
    count, cells = len(likenesses), likenesses.astype(np.float32)
    shade = cells[..., 0].reshape(count, 6, 2, 6, 2).mean(axis=(2, 4)).reshape(count, PATTERN)
    shade -= shade.mean(axis=1, keepdims=True)
    contrast = np.linalg.norm(shade, axis=1, keepdims=True) + 1
    body = cells[:, 3:9, 2:10]
    colour = body.mean(axis=(1, 2))
    against_water = colour - cells[:, ::11, ::11].mean(axis=(1, 2))
    mottling = np.log1p(body.std(axis=(1, 2)))
    grain = np.log1p(np.stack([np.abs(np.diff(body[..., 0], axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)], axis=1))
    back_to_belly = (body[:, :3] - body[:, 3:]).mean(axis=(1, 2))
    extremes = np.stack([body[..., 0].min(axis=(1, 2)), body[..., 0].max(axis=(1, 2))], axis=1)
    parts = shade / contrast, np.log(contrast) / 3, mottling / 3, grain / 3, extremes / 80
    scale = np.array([40, 15, 15], np.float32)
    return np.hstack([*parts, colour / scale, against_water / scale, back_to_belly / scale])


class Metric(NamedTuple):
    """Coordinates in which one fish's looks differ by about 1 in each direction, and two fish's by `spreads`."""

    places: Array
    """(n, directions)"""
    spreads: Array
    """(directions,) variances."""

    @classmethod
    def learn(cls, looks: Array, same: Array, different: Array) -> Metric:
        """`same` and `different` are (pairs, 2) rows of `looks`. With few pairs, it leans on the looks' own spread."""
        spread = np.diag(looks.var(axis=0) + 1e-3) if len(looks) else np.eye(LENGTH)

        def scatter(pairs: Array, prior: float) -> Array:
            steps = (looks[pairs[:, 0]] - looks[pairs[:, 1]]).astype(float)
            return (steps.T @ steps + _PRIOR_PAIRS * prior * spread) / (len(pairs) + _PRIOR_PAIRS) + 0.03 * spread

        whiten = np.linalg.inv(np.linalg.cholesky(scatter(same, 1)))
        spreads, directions = np.linalg.eigh(whiten @ scatter(different, 2) @ whiten.T)
        return cls((looks @ (whiten.T @ directions[:, -_DIRECTIONS:])), np.maximum(spreads[-_DIRECTIONS:], 1))

    def log_odds(self, steps: Array) -> Array:
        """That looks which differ by (pairs, directions) are of one fish. Heavy tails allow for its turning."""
        one, two = np.log1p(steps**2 / 4), np.log1p(steps**2 / (4 * self.spreads))
        return 2.5 * (two - one).sum(axis=1) + 0.5 * np.log(self.spreads).sum()
