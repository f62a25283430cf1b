"""What a chain says of the fish at one of its detections, looking back along it or on."""

import math
from typing import NamedTuple, Self

import numpy as np

from fishannot.model import Array
from fishannot.tracking.sightings import Chains
from fishannot.tracking.stretch import Stretch

_OFFSETS = np.array([0, 1, 2, 3, 4, 6, 8, 11, 15, 20])
MEMORY = int(_OFFSETS[-1]) + 1
"""No detection further along a chain than this counts."""
_QUICK, _SLOW = 0.8, 3.0  # in links at 5 Hz


class Ends(NamedTuple):
    """Values are as in `Stretch.values`, and slopes are per step."""

    rows: Array
    quick: Array
    """(n, 2, 4) the value and slope of a line through the nearest few."""
    slow: Array
    roughness: Array
    """(n, 2) how far places and sizes stray from the slow line."""
    support: Array
    """(n, 3) how many detections there are, their mean confidence, and the share of steps that have one."""
    looks: Array

    @classmethod
    def of(cls, stretch: Stretch, chains: Chains, rows: Array, direction: int) -> Self:
        others, there = chains.along(rows, direction * _OFFSETS)
        times = (stretch.seen.steps[others] - stretch.seen.steps[rows, None]).astype(float)
        values, pace = stretch.values[others], math.sqrt(max(stretch.rate / 5, 1))
        near, far = (there * np.exp(-_OFFSETS / (pace * each)) for each in (_QUICK, _SLOW))
        quick, slow = _line(times, values, near), _line(times, values, far)
        far /= far.sum(axis=1, keepdims=True)
        strays = _mean(np.abs(values - slow[:, :1] - slow[:, 1:] * times[..., None]), far)
        roughness = np.c_[strays[:, :2].sum(axis=1) / stretch.girth[rows], strays[:, 2:].sum(axis=1)]
        count = np.abs(chains.place[others[:, -1]] - chains.place[rows]) + 1
        sure = (stretch.seen.confidences[others] * far).sum(axis=1)
        support = np.c_[count, sure, count / (np.abs(times[:, -1]) + 1)]
        return cls(rows, quick, slow, roughness, support, _mean(stretch.metric.places[others], far))

    def take(self, which: Array) -> Ends:
        return Ends(*(column[which] for column in self))


def _mean(values: Array, weights: Array) -> Array:
    return (weights[:, None] @ values)[:, 0]


def _line(times: Array, values: Array, weights: Array) -> Array:
    weights = weights / weights.sum(axis=1, keepdims=True)
    middle, mean = (weights * times).sum(axis=1, keepdims=True), _mean(values, weights)
    lever = weights * (times - middle)
    slope = _mean(values - mean[:, None], lever) / ((lever * (times - middle)).sum(axis=1, keepdims=True) + 0.01)
    return np.stack([mean - slope * middle, slope], axis=1)
