"""A constant-velocity Kalman filter for every open track at once.

The state is a box's centre and size with their speeds. Noise is in proportion to the box, as in ByteTrack. The four
coordinates are independent, so each covariance is 2 x 2 and the whole filter is a few array operations.
"""

import numpy as np

from fishannot.model import Array

_MEASUREMENT = 0.05**2
_POSITION_STEP = 0.05**2
_SPEED_STEP = np.array([0.03, 0.03, 0.005, 0.005]) ** 2
_FIRST_SPEED = np.array([0.5, 0.5, 0.03, 0.03]) ** 2


def _centre_and_size(boxes: Array) -> Array:
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


class BoxFilters:
    def __init__(self) -> None:
        # Value, speed, and in units of the box's size squared: their variances and covariance.
        self._state = np.zeros((5, 0, 4))

    def add(self, boxes: Array) -> None:
        fresh = np.zeros((5, len(boxes), 4))
        fresh[0], fresh[2], fresh[3] = _centre_and_size(boxes), _MEASUREMENT, _FIRST_SPEED
        self._state = np.concatenate([self._state, fresh], axis=1)

    def keep(self, which: Array) -> None:
        self._state = self._state[:, which]

    def predict(self) -> Array:
        """Advance one frame, and return the expected (n, 4) boxes."""
        value, speed, value_variance, speed_variance, covariance = self._state
        value += speed
        value_variance += 2 * covariance + speed_variance + _POSITION_STEP
        covariance += speed_variance
        speed_variance += _SPEED_STEP
        half = np.maximum(value[:, 2:], 1) / 2
        return np.hstack([value[:, :2] - half, value[:, :2] + half])

    def correct(self, which: Array, boxes: Array) -> None:
        value, speed, value_variance, speed_variance, covariance = self._state[:, which]
        surprise = _centre_and_size(boxes) - value
        gain = value_variance / (value_variance + _MEASUREMENT)
        speed_gain = covariance / (value_variance + _MEASUREMENT)
        self._state[:, which] = (
            value + gain * surprise,
            speed + speed_gain * surprise,
            (1 - gain) * value_variance,
            speed_variance - speed_gain * covariance,
            (1 - gain) * covariance,
        )
