"""How a school moves in three dimensions. Distances are in body lengths, with the camera looking along z."""

import math
from typing import NamedTuple

import numpy as np

from fishannot.model import Array

_STEP_S, _WARM_UP_S = 1 / 15, 4.0
_NEIGHBOURHOOD = 3.0


class Habits(NamedTuple):
    speed: float
    """Body lengths a second, when cruising."""
    turning: float
    """Radians a second, when wandering."""
    climbing: float
    darts: float
    """Sudden bursts and turns, each second."""
    schooling: float
    """How strongly a fish takes its neighbours' heading."""
    hovering: float
    """The share of fish that go almost nowhere."""
    surge: float
    """How far the water carries them all to and fro."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Habits:
        def between(low: float, high: float, chance: float = 1) -> float:
            return math.exp(rng.uniform(math.log(low), math.log(high))) * (rng.random() < chance)

        return cls(
            *(between(0.15, 2.5), between(0.15, 1.5), between(0.05, 0.5), between(0.005, 0.4)),
            *(between(0.3, 4, 0.5), between(0.1, 0.7, 0.5), between(0.05, 0.6, 0.2)),
        )


def swim(rng: np.random.Generator, habits: Habits, count: int, room: Array, times_s: Array) -> Array:
    """(times, count, 5): x, y, z, yaw and pitch. `room` holds the lowest and highest corner that fish stay near."""
    place = rng.uniform(room[0], room[1], (count, 3))
    yaw = rng.uniform(0, math.tau) + rng.normal(0, 3 / (1 + 2 * habits.schooling), count)
    cruise = habits.speed * rng.lognormal(0, 0.35 / (1 + habits.schooling), count)
    cruise *= np.where(rng.random(count) < habits.hovering, 0.12, 1)
    pitch, turn, effort, burst, swerve = np.zeros((5, count))
    drift, phase = np.zeros((count, 3)), rng.uniform(0, math.tau)
    states = []
    for step in range(math.ceil((_WARM_UP_S + times_s[-1]) / _STEP_S) + 2):
        heading = np.stack([np.cos(yaw) * np.cos(pitch), np.sin(pitch), np.sin(yaw) * np.cos(pitch)], axis=1)
        apart = np.maximum((place**2).sum(1)[:, None] + (place**2).sum(1) - 2 * place @ place.T, 0)
        near, close = np.exp(-apart / _NEIGHBOURHOOD**2), np.exp(-apart / 0.3)
        wanted = habits.schooling * near @ heading / near.sum(axis=1, keepdims=True)
        wanted += 3 * (close.sum(axis=1, keepdims=True) * place - close @ place)
        wanted += np.clip(2 * (np.clip(place, room[0], room[1]) - place), -2, 2)
        darting = rng.random(count) < habits.darts * _STEP_S
        burst = burst * 0.87 + darting * rng.uniform(0.5, 3, count) * math.sqrt(habits.speed)
        swerve = swerve * 0.7 + darting * rng.normal(0, 5, count)
        turn = turn * 0.93 + rng.normal(0, 0.37 * habits.turning, count)
        effort = effort * 0.95 + rng.normal(0, 0.13, count)
        drift = drift * 0.9 + rng.normal(0, 0.02, (count, 3))
        yaw = yaw + (turn + swerve + wanted[:, 2] * np.cos(yaw) - wanted[:, 0] * np.sin(yaw)) * _STEP_S
        pitch = np.clip(pitch * 0.96 + rng.normal(0, 0.28 * habits.climbing, count) + 0.02 * wanted[:, 1], -1.2, 1.2)
        place = place + (heading * (cruise * np.exp(effort) + burst)[:, None] + drift) * _STEP_S
        carried = habits.surge * math.sin(1.3 * step * _STEP_S + phase) * np.array([1, 0.3, 0])
        states.append(np.c_[place + carried, yaw, pitch])
    whole, part = np.divmod((times_s + _WARM_UP_S) / _STEP_S, 1)
    track, before = np.array(states), whole.astype(int)
    return track[before] + part[:, None, None] * (track[before + 1] - track[before])
